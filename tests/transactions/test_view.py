"""The default view shows what was planted, once, and nothing that basket size explains."""

import csv
from collections import Counter

import numpy as np
import pandas
import pytest

import rulestream
from rulestream import AssociationLearner, RulestreamError
from tests.conftest import read_lines
from tests.transactions.oracle import drifting_baskets, listed, repeat, sides
from tests.transactions.shops import SIZES, rows_of, shop


def view(baskets, **options):
    return AssociationLearner().update(baskets).rules(**options)


@pytest.mark.parametrize("sizes", SIZES)
def test_the_view_has_the_planted_bundles_and_no_noise(sizes):
    baskets, bundles = shop(0, sizes, baskets=5000, items=200, bundles=8, rate=0.02)
    rows = rows_of(view(baskets), bundles)
    assert set(rows) == set(range(8))
    assert len(rows) <= 10  # a bundle that holds both of the best sellers may have three
    assert not len(view(shop(1, sizes, baskets=5000, items=200)[0]))


def test_size_alone_fills_the_plain_list():
    learner = AssociationLearner().update(shop(2, baskets=3000, items=100)[0])
    assert len(learner.rules(keep="explained")) > 1000
    assert not len(learner.rules())
    assert "explained by basket size" in learner.rules().notes[-1]


@pytest.mark.parametrize(
    ("baskets", "bundles"),
    [
        (repeat("ab", 40, "c", 60), ["ab"]),
        (repeat("abcde", 30, "", 70), ["abcde"]),
        (repeat("ab", 400, "a", 100, "b", 100, "c", 400), ["ab"]),
        (repeat("ab", 20, "a", 80, "b", 30, "", 870), ["ab"]),
        (repeat("abcd", 300, "a", 50, "b", 50, "c", 50, "d", 50, "z", 400), ["abcd"]),
        (repeat("abc", 60, "cde", 50, "f", 200), ["abc", "cde"]),
    ],
)
def test_items_that_make_up_the_size_of_their_baskets_are_not_explained_by_it(baskets, bundles):
    assert sorted("".join(sorted(row["if"] + row["then"] + row["also"])) for row in view(baskets)) == bundles


def test_a_pair_shows_at_a_till_although_its_items_are_seldom_bought_alone():
    rng, baskets, treats = np.random.default_rng(0), [], [[], ["juice"], ["cake"], ["juice", "cake"]]
    for size in rng.choice([1, 2, 3, 4], 3000, p=[0.5, 0.3, 0.15, 0.05]):
        treat = treats[rng.choice(4, p=[0.5, 0.19, 0.19, 0.12])] if size > 2 else []
        baskets.append(treat + rng.choice(8, size - len(treat), replace=False).tolist())
    assert [{*row["if"], *row["then"]} for row in view(baskets)] == [{"juice", "cake"}]


def test_an_empty_view_says_why_and_what_to_try():
    assert "`keep=insignificant`" in view(repeat("ab", 6, "a", 6, "b", 6, "", 6)).notes[0]
    assert "add `all`" in view(repeat("ab", 40, "cd", 5, "c", 30, "d", 30), if_="c").notes[0]


def test_many_rows_are_spelt_and_ordered_like_a_few():
    rules = view(drifting_baskets(0, 2000, most=9), all=True)
    assert len(rules) > 5000
    assert rules.to_pandas().to_dict("records")[::50] == [rules[row] for row in range(0, len(rules), 50)]
    assert list(rules.head(30)) == rules[:30]


@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_table_shows_its_planted_rules_and_no_other(missing):
    rng = np.random.default_rng(0)
    table = pandas.DataFrame({column: rng.choice(list("xyz"), 4000) for column in "abcde"})
    table["f"] = np.where(rng.random(4000) < np.where(table.a == "x", 0.6, 0.1), "yes", "no")
    table["g"] = np.where(rng.random(4000) < np.where((table.b == "x") & (table.c == "y"), 0.9, 0.1), "yes", "no")
    rules = view(table.mask(rng.random(table.shape) < missing))
    found = [{*row["if"], *row["then"]} for row in rules]
    assert {"a=x", "f=yes"} in found
    assert {"b=x", "c=y", "g=yes"} in found
    assert all(any({item[0] for item in row} <= set(columns) for columns in ("af", "bcg")) for row in found)


def test_a_grocer_gets_cross_sells_and_not_the_best_sellers(shared):
    rules = view(list(csv.reader(read_lines(shared / "data/baskets/groceries.csv"))))
    pairs = {(*left, *right) for left, right in sides(rules)}
    assert pairs >= {("beef", "root vegetables"), ("berries", "whipped/sour cream"), ("flour", "sugar")}
    assert len(set(map(frozenset, pairs))) == len(rules) < 40
    assert max(Counter(row["then"][0] for row in rules[:20]).values()) <= 3


def test_opening_every_row_gives_each_rule_once_with_its_true_measures():
    learner = AssociationLearner().update(shop(3, baskets=4000, items=100, bundles=4, rate=0.03)[0])
    rows, opened, plain = learner.rules(), learner.rules(open="*"), learner.rules(all=True, min_count=40)
    spelt = [f"{', '.join(row['if'])} → {row['then'][0]}" for row in rows]
    assert Counter(opened["under"]) == {text: row["similar"] + 1 for text, row in zip(spelt, rows, strict=True)}
    true = dict(zip(sides(plain), plain, strict=True))
    assert all(true[key].items() <= row.items() for key, row in zip(sides(opened), opened, strict=True))
    assert set(learner.rules(open=rows[0]["then"])["under"]) == {spelt[0]}
    assert sorted(sides(learner.rules(sort="lift"))) == sorted(sides(rows))
    with pytest.raises(RulestreamError, match="no row to `open`"):
        learner.rules(all=True, open="*")


def test_open_prefers_the_rows_that_name_the_item():
    baskets = repeat("abc", 60, "cd", 50, "ef", 40, "efg", 30, "z", 300)
    assert view(baskets, open="g")["under"][0] == "e → f"
    assert set(view(baskets, open="c")["under"]) == {"d → c"} < set(view(baskets, open="*")["under"])


def test_a_filter_finds_a_rule_that_is_otherwise_folded():
    baskets = repeat("ab", 60, "b", 40, "c", 200)
    assert (sides(view(baskets)), sides(view(baskets, if_="b"))) == ([(("a",), ("b",))], [(("b",), ("a",))])


def test_the_rules_of_an_item_and_of_its_group_share_a_row():
    hierarchy = [["item", "aisle"], ["ham", "meat"], ["beef", "meat"], ["bun", "bakery"], ["pie", "bakery"]]
    baskets = repeat(["ham", "bun"], 80, ["beef"], 20, ["pie"], 20, ["tea", "rum"], 5, ["tea"], 150, ["rum"], 150)
    assert len(AssociationLearner(hierarchy=hierarchy).update(baskets).rules()) == 1


def test_the_view_depends_only_on_the_baskets_in_the_window(tmp_path):
    baskets = shop(4, baskets=3000, items=80, bundles=4, rate=0.03)[0] + repeat("xyz", 30)
    expected, learner = view(baskets[::-1], open="*"), AssociationLearner(window=len(baskets))
    learner.update(drifting_baskets(0, 500)).rules()
    for first in range(0, len(baskets), 101):
        learner.update(baskets[first : first + 101]).rules()
    assert learner.rules(open="*") == expected != []

    learner.save(tmp_path / "m.db")
    shards = [tmp_path / f"{number}.db" for number in range(2)]
    for path, part in zip(shards, np.split(np.argsort(list(map(len, baskets))), [2000]), strict=True):
        rulestream.open(path).learn([baskets[number] for number in part], format="baskets")
    rulestream.open(tmp_path / "whole.db").combine(shards)
    for model in map(rulestream.open, (tmp_path / "m.db", tmp_path / "whole.db")):
        assert model.rules(open="*") == expected
        for options in ({}, {"significance": 1e-30}, {"then": "x", "measures": "improvement"}, {"max_then": 2}):
            assert model.rules(**options) == learner.rules(**options) != []


def test_itemsets_sort():
    learner = AssociationLearner().update(repeat("ab", 10, "cd", 30, "c", 10, "e", 50))
    assert [(row["items"], row["lift"]) for row in learner.itemsets(sort="lift")[:2]] == [
        (["a", "b"], pytest.approx(10)),
        (["c", "d"], pytest.approx(2.5)),
    ]
    assert learner.itemsets(sort="leverage")["leverage"][:2] == pytest.approx([0.18, 0.09])
    assert learner.itemsets(sort="All-Confidence")["all_confidence"][:2] == pytest.approx([1, 0.75])
    assert learner.itemsets(sort="size")["items"][:3] == [["c", "d"], ["a", "b"], ["e"]]
    with pytest.raises(RulestreamError, match="sort by count"):
        learner.itemsets(sort="confidence")


def test_closed_and_maximal_itemsets_reach_past_the_default_length_or_name_it(tmp_path):
    model = rulestream.open(tmp_path / "m.db")
    model.learn(repeat("abcdef", 10, "xy", 5, "z", 5), format="baskets")
    textbook = {tuple("abcdef"): 10, ("x", "y"): 5, ("z",): 5}
    assert listed(model.itemsets(maximal=True)) == listed(model.itemsets(closed=True)) == textbook
    assert len(model.itemsets(min_size=4)) == 15 + 6 + 1
    assert "`max_length`" in model.rules(min_size=4).notes[-1]
    model.learn(max_length=2)
    assert "longer than 2 items" in model.itemsets(maximal=True).notes[-1]
    too_many = AssociationLearner(max_itemsets=10_000).update([range(30)] * 5)
    assert "`max_length=0`" in too_many.itemsets(closed=True).notes[-1]
