"""What changed between two sets of baskets: the rules that emerged, faded or shifted by more than chance explains."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.models.association.window import BasketWindow
from rulestream.models.results import ListTable, plural
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.association.filtering import RuleFilter
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.fisher import fisher_p

Sides = tuple[tuple[str, ...], tuple[str, ...]]

COLUMNS = ("change", "if", "then", "confidence_before", "confidence_now", "support_before", "support_now", "p_value")


class Period(NamedTuple):
    itemsets: Itemsets
    holders: Callable[[Sequence[Collection[str]]], Ints]
    """How many of its records hold each of some itemsets, frequent or not."""

    @property
    def size(self) -> int:
        return self.itemsets.records


def compare(before: BasketWindow, now: BasketWindow, wanted: RuleFilter) -> ListTable:
    earlier, later = (Period(window.itemsets(), window.count) for window in (before, now))
    return compare_periods(earlier, later, wanted, frozenset)


def compare_periods(
    before: Period, now: Period, wanted: RuleFilter, side_type: Callable[..., Collection[str]]
) -> ListTable:
    """A rule in view at either time is counted exactly at both, so merely crossing a threshold is no change."""
    if not before.size or not now.size:
        raise RulestreamError(f"there is nothing to compare: {before.size:,} records before and {now.size:,} since")
    seen_before, seen_now = _in_view(before, wanted), _in_view(now, wanted)
    rules = sorted(seen_before | seen_now)
    sets: dict[Collection[str], int] = {}  # rules share most of their sides, which are counted once
    places = np.array([sets.setdefault(side_type(side), len(sets)) for a, b in rules for side in (a + b, a)], np.int64)
    counts = [period.holders(list(sets))[places].reshape(-1, 2).T for period in (before, now)]
    (both_0, left_0), (both_1, left_1) = counts
    level = wanted.significance / max(2 * len(rules), 1)
    confidence_p, confidence_rose = _differs(both_0, left_0, both_1, left_1)
    support_p, support_rose = _differs(both_0, np.full(len(rules), before.size), both_1, np.full(len(rules), now.size))

    changes: list[dict[str, Any]] = []
    for row in np.flatnonzero(np.minimum(confidence_p, support_p) <= level).tolist():
        tests = (confidence_p[row], confidence_rose[row]), (support_p[row], support_rose[row])
        rises = [rose for p, rose in tests if p <= level]
        if rules[row] not in seen_before and any(rises):
            change = "emerged"
        elif rules[row] not in seen_now and not all(rises):
            change = "faded"
        elif confidence_p[row] <= level:
            change = "shifted"
        else:
            continue
        confidences = [float(both[row] / left[row]) if left[row] else None for both, left in counts]
        supports = float(both_0[row] / before.size), float(both_1[row] / now.size)
        values = change, *map(list, rules[row]), *confidences, *supports, float(min(confidence_p[row], support_p[row]))
        changes.append(dict(zip(COLUMNS, values, strict=True)))
    changes.sort(key=lambda row: (row["p_value"], -abs(row["support_now"] - row["support_before"])))
    sizes = f"{plural(before.size, 'earlier record')} and {now.size:,} since"
    note = f"Compared {sizes}." if changes else f"No rule differs by more than chance (`significance`) between {sizes}."
    return ListTable(changes, COLUMNS, "change").noting(note)


def _in_view(period: Period, wanted: RuleFilter) -> set[Sides]:
    rules, _ = wanted.select(period.itemsets)
    names_of = rules.itemsets.names_of
    return set(zip(map(tuple, names_of(rules.left)), map(tuple, names_of(rules.right)), strict=True))


def _differs(hits_0: Ints, trials_0: Ints, hits_1: Ints, trials_1: Ints) -> tuple[Floats, Any]:
    """The two-sided p-value of a change in a proportion, as twice the smaller tail, and whether it rose."""
    a, b, c, d = (cell.astype(np.float64) for cell in (hits_1, trials_1 - hits_1, hits_0, trials_0 - hits_0))
    return np.minimum(1, 2 * np.minimum(fisher_p(a, b, c, d), fisher_p(c, d, a, b))), a * d > b * c
