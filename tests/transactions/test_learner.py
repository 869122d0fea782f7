"""`AssociationLearner` as a Python user meets it: inputs, events, tables, hierarchies, recommendations and changes."""

import random
from datetime import date, datetime

import numpy as np
import pandas
import polars
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from rulestream import AssociationLearner, RulestreamError
from tests.transactions.oracle import count_itemsets, listed, repeat, sides

BASKETS = [["milk", "tea"], ["tea"], ["milk", "rum", "tea"]]
NAMES = ["milk", "rum", "tea"]
MATRIX = [[int(name in basket) for name in NAMES] for basket in BASKETS]

frames = pytest.mark.parametrize("frame", [pandas.DataFrame, polars.DataFrame, pyarrow.table])


def counts(data, settings=None, **options):
    return listed(AssociationLearner(min_count=1, **settings or {}).update(data, **options).itemsets())


@frames
def test_a_frame_may_hold_lists_or_flags_or_a_row_an_item(frame):
    expected = count_itemsets(BASKETS)
    assert counts(frame({"items": BASKETS})) == expected
    assert counts(frame({name: [name in basket for basket in BASKETS] for name in NAMES})) == expected
    long = {"Order": [3, 1, 2, 3, 1, 3], "Product": ["rum", "milk", "tea", "tea", "tea", "milk"]}
    assert counts(frame(long), key="order", item="product") == expected


@frames
def test_a_frame_of_records_becomes_values_and_ranges(frame):
    table = frame({"Age": [20.0, 40.0, None, 70.0], "plan": ["basic", None, "basic", "gold"]})
    found = counts(table, {"cuts": {"age": [30, 65]}, "max_length": 1})
    assert found == {("age<30",): 1, ("30<=age<65",): 1, ("age>=65",): 1, ("plan=basic",): 2, ("plan=gold",): 1}


@frames
def test_a_frame_may_have_times(frame):
    table = frame({"items": BASKETS, "at": [datetime(2026, 1, day) for day in (1, 5, 6)]})
    assert counts(table, {"window": "2d"}, time="at") == count_itemsets(BASKETS[1:])


@pytest.mark.parametrize("matrix", [sparse.csr_array, sparse.coo_matrix, sparse.csc_array, np.array])
def test_a_matrix_has_a_column_an_item(matrix):
    assert counts(matrix(MATRIX), names=NAMES) == count_itemsets(BASKETS)


def test_names_are_text():
    found = counts(iter([["007", 7, " tea ", "tea", "", None], ("caf\u00e9", "cafe\u0301", "Tea")]), {"max_length": 1})
    assert found == {("007",): 1, ("7",): 1, ("tea",): 1, ("caf\u00e9",): 1, ("Tea",): 1}
    assert counts([["Tea", "tea"], ["TEA"]], {"ignore_case": True}) == {("tea",): 2}


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({}, ["milk", "tea"], "a basket is a list of items"),
        ({"window": "1d"}, BASKETS, "needs a time"),
        ({"window": "soon"}, BASKETS, "a window is"),
        ({"min_support": 5}, BASKETS, "share from 0 to 1"),
    ],
)
def test_wrong_use_is_named(settings, data, message):
    with pytest.raises(RulestreamError, match=message):
        AssociationLearner(**settings).update(data)


def test_rules_are_a_table():
    rules = AssociationLearner(min_count=2).update(repeat(["<b>", "tea"], 2, ["tea"], 1)).rules(all=True)
    assert rules.to_pandas().to_dict("records") == list(rules)
    assert list(rules["conviction"]) == pytest.approx([np.nan, 1], nan_ok=True)
    assert "<td>&lt;b&gt;</td>" in rules._repr_html_()
    assert list(AssociationLearner().rules().to_pandas().columns)[:3] == ["if", "then", "count"]


@given(
    st.lists(
        st.lists(st.tuples(st.sampled_from("kl"), st.integers(0, 60), st.sampled_from("abcd")), min_size=1), max_size=6
    )
)
def test_events_give_the_same_baskets_in_any_order_and_batches(batches):
    learner, baskets, previous = AssociationLearner(min_count=1, gap="5s"), [], None
    for batch in batches:
        learner.update(
            polars.DataFrame(batch, ["key", "time", "event"], orient="row"), key="key", item="event", time="time"
        )
    for key, time, event in sorted(event for batch in batches for event in batch):
        if previous is None or previous[0] != key or time - previous[1] > 5:
            baskets.append([])
        baskets[-1].append(event)
        previous = key, time
    assert listed(learner.itemsets()) == count_itemsets(baskets, 1, 3)
    assert learner.records == learner.counts.records == len(baskets)


@pytest.mark.parametrize(
    ("values", "settings", "expected"),
    [
        (range(1000), {}, {"x<250": 250, "250<=x<500": 250, "500<=x<750": 250, "x>=750": 250}),
        ([0] * 90 + list(range(10, 101, 10)), {}, {"x<10": 90, "x>=10": 10}),
        ([1, 2, 3, 4, 100], {"binning": "width", "bins": 2}, {"x<50": 4, "x>=50": 1}),
        ([0, 1, 1], {}, {"x=0": 1, "x=1": 2}),
        ([1.5, 2, 3, 4, 5], {"cuts": {"X": None}}, {"x=1.5": 1, "x=2": 1, "x=3": 1, "x=4": 1, "x=5": 1}),
    ],
)
def test_numbers_fall_in_readable_ranges(values, settings, expected):
    assert counts(polars.DataFrame({"x": list(values)}), settings) == {(name,): n for name, n in expected.items()}


def test_the_window_is_recounted_when_drift_moves_the_cut_points():
    learner, values = AssociationLearner(min_count=1, window=1000, bins=2), np.arange(5000)
    for first in range(0, 5000, 50):
        learner.update(polars.DataFrame({"x": values[first : first + 50]}))
    (cut,) = learner.baskets.ranges.cuts["x"]
    assert 4300 < cut <= 4510
    assert listed(learner.itemsets()) == {(f"x<{cut:g}",): cut - 4000, (f"x>={cut:g}",): 5000 - cut}


HIERARCHY = [["item", "aisle", "floor"], ["ham", "meat", "food"], ["meat", "meat", "food"], ["ale", "beer", "drink"]]


def test_groups_are_counted_without_their_trivial_rules():
    baskets = [["ham", "ale"], ["meat", "ale"], ["ham", "meat"], ["meat (aisle)"]]
    above = {row[0]: [f"{row[1]} (aisle)", f"{row[2]} (floor)"] for row in HIERARCHY[1:]}
    extended = [[name for item in basket for name in (item, *above[item])] for basket in baskets[:3]]
    chains = [{item, *groups} for item, groups in above.items()]
    expected = {s: n for s, n in count_itemsets(extended).items() if all(len(chain & set(s)) < 2 for chain in chains)}
    found = counts(baskets, {"hierarchy": HIERARCHY, "max_length": 0})
    assert found == expected | {("meat (aisle) (item)",): 1}
    assert (found["meat",], found["meat (aisle)",]) == (2, 3)


def test_a_recommendation_comes_with_its_best_rule():
    learner = AssociationLearner().update(repeat("abxg", 90, "abg", 10, "ag", 50, "ayg", 100, "acg", 5, "g", 745))
    assert [(row["item"], row["if"], row["confidence"]) for row in learner.recommend(["A", "b", "unknown"])] == [
        ("g", [], 1),
        ("x", ["b"], 0.9),
        ("y", ["a"], 100 / 255),
        ("c", ["a"], 5 / 255),
    ]
    assert learner.recommend(["b", "g"])[1]["because"] == "b → x (90 of 100 baskets, lift 10.00)"


def test_a_rare_item_is_recommended_from_by_its_group():
    learner = AssociationLearner(hierarchy=HIERARCHY).update(repeat(["ham", "ale"], 20, ["meat"], 1, [], 50))
    assert [(row["item"], row["if"]) for row in learner.recommend(["meat"])] == [("ale", ["food (floor)"]), ("ham", [])]


def test_evaluation_compares_rules_with_popularity():
    learner = AssociationLearner().update(repeat("ab", 10, "cd", 10, "p", 100))
    scores = learner.evaluate(repeat("ab", 3, "xy", 1, "a", 9), top=1)
    assert (scores["method"], scores["hit_rate"], scores["coverage"][1]) == (["rules", "most popular"], [0.75, 0], 0.2)


def test_changes_are_told_from_noise():
    rng = random.Random(0)

    def period(**confidences):
        pairs = (rng.choice(list(confidences)) for _ in range(4000))
        return [list(pair if rng.random() < confidences[pair] else pair[0]) for pair in pairs]

    baskets = period(ab=0.7, cd=0.8, ef=0.0, gh=0.5) + period(ab=0.7, cd=0.0, ef=0.8, gh=0.9)
    earlier, now = AssociationLearner().update(baskets).split()
    changes = now.changes(earlier, if_=["[aceg]"])
    assert dict(zip(sides(changes), (row["change"] for row in changes), strict=True)) == {
        (("c",), ("d",)): "faded",
        (("e",), ("f",)): "emerged",
        (("g",), ("h",)): "shifted",
    }
    assert {row["confidence_before"] for row in changes if row["change"] == "emerged"} == {0}


def test_frames_as_other_libraries_leave_them():
    expected = count_itemsets(BASKETS)
    assert counts(pandas.DataFrame(MATRIX, columns=NAMES).astype(bool).astype(pandas.SparseDtype(bool))) == expected
    assert counts(pandas.DataFrame({"id": [1, 2, 3], "items": BASKETS})) == expected
    assert counts(pandas.DataFrame({"k": [1, 1], "i": [7, None]}), key="k", item="i") == {("7",): 1}
    days = polars.DataFrame({"items": BASKETS, "at": [date(2026, 1, day) for day in (1, 5, 6)]})
    assert counts(days, {"window": "2d"}, time="at") == count_itemsets(BASKETS[1:])
    with pytest.raises(RulestreamError, match="in the future"):
        counts([["a"]], {"window": "2d"}, time=[np.int64(10**10)])


def test_one_name_needs_no_list():
    learner = AssociationLearner(min_count=1).update([*BASKETS, []])
    assert list(learner.rules(all=True, if_="milk")) == list(learner.rules(all=True, if_=["milk"])) != []
    assert learner.recommend("rum") == learner.recommend(["rum"]) != []
