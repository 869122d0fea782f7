"""A few giant baskets cost little and displace nothing, and every count that is listed is exact."""

import random

import pandas
import pytest

from rulestream import AssociationLearner
from rulestream.models import combining
from rulestream.models.association.tables import ItemsetTable
from rulestream.models.executors import LocalExecutor
from tests.transactions.oracle import count_itemsets, drifting_baskets, listed, sides
from tests.transactions.test_batching import counts, feed

USUAL = drifting_baskets(0, 1000)


def giants_of(number, size, pool):
    """They hold some of the usual items too."""
    rng, items = random.Random(0), [f"i{item}" for item in range(50, 50 + pool)]
    return [rng.sample(items, size) for _ in range(number)]


def expected(giants, usual=USUAL):
    sets = list(map(set, giants))
    frequent = {items: n + sum(map(set(items).issubset, sets)) for items, n in count_itemsets(usual, 5, 3).items()}
    return frequent | count_itemsets(usual + giants, 5, 1)


@pytest.mark.parametrize("shape", [(5, 300, 300), (70, 10_000, 10_000), (70, 10_000, 40_000), (200, 500, 1000)])
def test_giants_count_only_in_what_is_frequent_without_them(shape):
    giants = giants_of(*shape)
    learner = AssociationLearner().update(giants[:3]).update(USUAL)
    learner.baskets.itemsets_later()()
    learner.update(giants[3:])
    found = listed(learner.itemsets())
    assert found == listed(ItemsetTable(learner.baskets.itemsets_later()())) == expected(giants)
    assert (learner.counts.records, learner.counts.min_count) == (1000 + len(giants), 5)


@pytest.mark.parametrize(("number", "first"), [(5, 900), (200, 0)])
def test_the_rules_in_view_and_the_recommendations_stay(number, first):
    giant = [f"i{item}" for item in range(first, first + 300)]
    before, after = AssociationLearner().update(USUAL), AssociationLearner().update(USUAL + [giant] * number)
    assert sorted(sides(after.rules())) == sorted(sides(before.rules())) != []
    assert [row["item"] for row in after.recommend(["i20"])] == [row["item"] for row in before.recommend(["i20"])]


def test_giants_that_share_little_are_mined_like_the_others():
    baskets = USUAL + giants_of(12, 110, 400)
    assert listed(AssociationLearner().update(baskets).itemsets()) == count_itemsets(baskets, 5, 3)


def test_giants_never_raise_the_threshold():
    giants = [[f"i{item}" for item in range(300)]] * 4
    assert listed(AssociationLearner(max_itemsets=1000).update(USUAL + giants).itemsets()) == expected(giants)


def test_the_rows_of_a_wide_table_are_no_giants():
    table = pandas.DataFrame({f"c{column}": ["a"] * 6 + [None] for column in range(110)})
    assert (
        len(AssociationLearner(min_count=6).update(pandas.concat([table.head(6)] * 3 + [table])).itemsets()) > 200_000
    )


def test_a_hierarchy_can_make_a_giant():
    hierarchy = [["item", "a", "b", "c"], *([f"g{n}", f"a{n}", f"b{n}", f"c{n}"] for n in range(80))]
    learner = AssociationLearner(hierarchy=hierarchy).update(USUAL + [[f"g{n}" for n in range(80)]] * 5)
    assert len(learner.itemsets()) == len(count_itemsets(USUAL, 5, 3)) + 320


def test_events_can_make_a_giant(tmp_path):
    giants, usual = giants_of(5, 300, 300), list(filter(None, USUAL))
    events = [{"key": str(key), "event": item} for key, items in enumerate(usual + giants) for item in items]
    assert counts(feed(tmp_path / "m.db", [events[:-700], events[-700:]], format="long")) == expected(giants, usual)


@pytest.mark.parametrize("shape", [(5, 300, 300), (12, 110, 400)])
def test_shards_judge_giants_as_one_model_does(tmp_path, shape):
    baskets = USUAL + giants_of(*shape)
    shards = [feed(tmp_path / f"{n}.db", [baskets[n::3]], format="baskets") for n in range(3)]
    combining.combine(tmp_path / "whole.db", shards, LocalExecutor())
    assert counts(tmp_path / "whole.db") == listed(AssociationLearner().update(baskets).itemsets())


def test_real_invoices_with_hundreds_of_items_are_mined_in_full(shared):
    invoices = pandas.read_csv(
        shared / "data/baskets/online_retail.csv.gz", usecols=["InvoiceNo", "StockCode"], dtype=str
    )
    counts = AssociationLearner(0.002).update(invoices, key="InvoiceNo", item="StockCode").counts
    assert (counts.records, len(counts), counts.giants) == (25_900, 193_053, 0)
