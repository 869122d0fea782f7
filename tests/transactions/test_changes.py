"""`changes` keeps its error rate, and gives each cause one row."""

import random

import numpy as np
import pandas
import pytest

from rulestream import AssociationLearner
from tests.transactions.shops import shop

BASKETS, (PAIR, TRIO) = shop(0, "geometric", baskets=6000, items=60, bundles=2, rate=0.08)
(A, B), BEFORE, NOW = sorted(PAIR), BASKETS[:3000], BASKETS[3000:]


def changes(before, now, **options):
    return AssociationLearner().update(now).changes(AssociationLearner().update(before), **options)


def each(change):
    chance = random.Random(0).random
    return [change(basket, chance()) for basket in NOW]


def without(basket, *items):
    return [item for item in basket if item not in items]


@pytest.mark.parametrize(
    ("now", "kind", "left", "items"),
    [
        (each(lambda basket, _: without(basket, "i1")), "faded", 0, {"i1"}),
        (each(lambda basket, _: without(basket, A)), "faded", 0, {A}),
        (each(lambda basket, _: without(basket, *TRIO)), "faded", 0, TRIO),
        (each(lambda basket, draw: without(basket, "i0") if draw < 0.5 else basket), "shifted", 0, {"i0"}),
        (each(lambda basket, draw: basket + ["i30"] * (draw < 0.2)), "shifted", 0, {"i30"}),
        (each(lambda basket, draw: basket + ["new"] * (draw < 0.1)), "emerged", 0, {"new"}),
        (each(lambda basket, _: without(basket, B) if A in basket else basket), "faded", 1, PAIR),
        (each(lambda basket, _: without(basket, "i0") if "i3" in basket else basket), "faded", 1, {"i0", "i3"}),
        (each(lambda basket, draw: basket + ["i40"] * ("i9" in basket and draw < 0.7)), "emerged", 1, {"i9", "i40"}),
        (each(lambda basket, draw: basket + ["x", "y", "z"] * (draw < 0.05)), "emerged", 1, {"x", "y", "z"}),
    ],
)
def test_one_cause_is_one_row(now, kind, left, items):
    (row,) = changes(BEFORE, now)
    assert (row["change"], len(row["if"]), {*row["if"], *row["then"], *row["also"]}) == (kind, left, items)
    shares = [np.mean([{*row["if"], *row["then"]} <= set(basket) for basket in part]) for part in (BEFORE, now)]
    assert [row["support_before"], row["support_now"]] == pytest.approx(shares)
    assert len(changes(BEFORE, now, open=row["then"])) == row["similar"] + 1


def test_two_causes_are_two_rows_and_filters_choose_among_them():
    now = each(lambda basket, _: without(basket, "i1", *[B] * (A in basket)))
    assert len(changes(BEFORE, now)) == 2 < len(changes(BEFORE, now, all=True, max_size=2))
    assert [(row["if"], row["then"]) for row in changes(BEFORE, now, then="i1")] == [([], ["i1"])]
    assert [(row["if"], row["then"]) for row in changes(BEFORE, now, if_=B, then=A)] == [([B], [A])]


def test_larger_baskets_change_no_item():
    found = changes(BEFORE, [one + other for one, other in zip(NOW[::2], NOW[1::2], strict=True)])
    assert not found
    assert "mean record went from" in found.notes[-1]


def test_many_new_items_of_a_few_orders_are_one_row_and_giants_are_no_growth():
    assert len(changes(BEFORE, NOW + [[f"new{n}" for n in range(40)]] * 25)) == 1
    assert len(changes(BEFORE, NOW + [[f"new{n}" for n in range(3000)]] * 4).notes) == 1


def test_a_year_or_a_month_starts_the_later_period_and_the_note_has_the_dates():
    days = pandas.date_range("2024-12-02", periods=3000, freq="h")
    learner = AssociationLearner().update(BEFORE, time=days)
    assert [len(learner.split(since)[1].baskets) for since in ("2025", "2025-02", "2000", 2025)] == [
        2280,
        1536,
        2000,
        2025,
    ]
    before, now = learner.split("2025")
    assert "720 earlier records (2024-12-02 to 2024-12-31) and 2,280 since (2025-01-01" in now.changes(before).notes[0]


def test_the_values_of_a_column_change_together():
    rng = np.random.default_rng(0)
    before, now = (
        pandas.DataFrame({"plan": rng.choice(["a", "b"], 2000), "churn": rng.choice(["y", "n"], 2000, p=[p, 1 - p])})
        for p in (0.1, 0.3)
    )
    (row,) = changes(before, now)
    assert {*row["then"], *row["also"]} == {"churn=y", "churn=n"}


def test_shuffled_baskets_change_no_more_often_than_the_level_says():
    def alarms(seed):
        baskets = random.Random(seed).sample(BASKETS, 800)
        return bool(changes(baskets[:600], baskets[600:], significance=0.3))

    assert sum(map(alarms, range(30))) <= 9
