"""The items and rules that emerged, faded or shifted between two sets of records, with a row for each cause."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulestream.errors import RulestreamError, UsageError
from rulestream.models.association.bundle_table import ALSO_SHARE, MOST_ALSO, refuse_open
from rulestream.models.association.causes import Causes
from rulestream.models.association.differences import Differences, Period, Sides
from rulestream.models.association.window import BasketWindow
from rulestream.models.results import ListTable, Row, plural
from rulestream.rules.arrays import Ints
from rulestream.rules.association.bundles import Bundles
from rulestream.rules.association.counter import ItemsetCounter
from rulestream.rules.association.filtering import RuleFilter
from rulestream.rules.association.giants import frequent_itemsets, giant_size, log_of
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.naming import find_items
from rulestream.rules.association.rules import Rules
from rulestream.stream.values.times import NO_TIME, format_time, parse_span

COLUMNS = ("change", "if", "then", "confidence_before", "confidence_now", "support_before", "support_now", "p_value")

MOST_ITEMSETS = 500_000
"""In each period. Half of a window has half its threshold, at which it may have many times its itemsets."""
MOST_RULES = 200_000
MOST_PAIRS = 5000
"""Beside the rules in view, so many of a period's commonest pairs are compared, whatever explains them."""
NOTABLE_GROWTH = 1.2


class Candidates(NamedTuple):
    """The rules of one period that are to be compared."""

    view: dict[Sides, int]
    """Those in view, each with its bundle."""
    wanted: dict[Sides, bool]
    """All of them, each with whether it meets the user's thresholds."""


def compare(before: BasketWindow, now: BasketWindow, wanted: RuleFilter) -> ListTable:
    return compare_periods(_period(before), _period(now), wanted, ordered=False)


def compare_periods(before: Period, now: Period, wanted: RuleFilter, ordered: bool) -> ListTable:
    """What is frequent at either time is counted exactly at both, so merely crossing a threshold is no change."""
    periods, earlier = (before, now), plural(before.itemsets.records, "earlier record")
    sizes = f"{earlier}{_dates(before.times)} and {now.itemsets.records:,} since{_dates(now.times)}"
    if not before.itemsets.records or not now.itemsets.records:
        raise RulestreamError(f"there is nothing to compare: {sizes}")
    if wanted.negative:
        raise UsageError("`negative` does not apply to changes")
    refuse_open(wanted)
    columns = (*COLUMNS, *(["under"] if wanted.open else ["similar", "also"] if wanted.folds else []))
    table = ListTable([], columns, "change")
    table.plotted = "support_before", "support_now"
    notes = list[str]()
    if len(before.itemsets) or len(now.itemsets):
        choose = _from_bundles if wanted.folds and not ordered else _from_list
        changes = Changes(periods, [choose(period.itemsets, wanted) for period in periods], wanted, ordered)
        table += changes.rows()
        notes += changes.notes()
    verdict = "Compared" if table else "No item or rule differs by more than chance (`significance`) between"
    return table.noting(f"{verdict} {sizes}.", *notes)


class Changes:
    def __init__(
        self, periods: Sequence[Period], candidates: Sequence[Candidates], wanted: RuleFilter, ordered: bool
    ) -> None:
        self._periods, self._candidates, self._wanted, self._ordered = periods, candidates, wanted, ordered
        rules = candidates[0].wanted.keys() | candidates[1].wanted.keys()
        self._found = found = Differences(periods, rules, wanted.significance, ordered)
        self._kinds = self._classify(found.confidence.sign_at(found.level), found.support.sign_at(found.level))
        self._folded, self._own = 0, set[int]()

    def rows(self) -> list[Row]:
        """The surest first."""
        found, wanted, changed = self._found, self._wanted, np.array(list(self._kinds), np.int64)
        if wanted.folds:
            causes = Causes(found, changed, [some.view for some in self._candidates], self._ordered)
            groups, self._own = causes.groups(), causes.own
        else:
            groups = [[number] for number in self._kinds]
        asked_for = self._asked_for()
        groups = [kept for group in groups if (kept := [number for number in group if number in asked_for])]
        for typed in wanted.open:
            names = set(find_items(typed, found.items))
            groups = [group for group in groups if not names.isdisjoint(self._names(group[:1]) + self._also(group))]
        if wanted.open:
            rows = [self._row(number) | {"under": self._spelt(group[0])} for group in groups for number in group]
        elif wanted.folds:
            rows = [self._row(group[0]) | {"similar": len(group) - 1, "also": self._also(group)} for group in groups]
            self._folded = sum(map(len, groups)) - len(groups)
        else:
            rows = [self._row(number) for (number,) in groups]
        return sorted(rows, key=lambda row: (row["p_value"], -abs(row["support_now"] - row["support_before"])))

    def notes(self) -> Iterator[str]:
        found = self._found
        if self._folded:
            folded = plural(self._folded, "change")
            yield f"Folded {folded} under the row of the same cause; `open=ITEM` lists those of a row."
        if max(found.growth, 1 / found.growth) >= NOTABLE_GROWTH:
            sizes = " to ".join(f"{period.mean_size:.1f}" for period in self._periods)
            yield f"The mean record went from {sizes} items. What only follows from that is left out."
        if limited := [period.itemsets.min_count for period in self._periods if period.itemsets.limited]:
            yield f"To fit the itemsets, a period's minimum count was raised to {max(limited):,}."

    def _classify(self, confidence: Ints, support: Ints) -> dict[int, str]:
        kinds, found = {}, self._found
        views = [some.view for some in self._candidates]
        for number in np.flatnonzero(confidence | support).tolist():
            left, right = rule = found.rules[number]
            was, remains = (
                rule in view if left else right[0] in period.itemsets.singles
                for view, period in zip(views, self._periods, strict=True)
            )
            signs = confidence[number], support[number]
            if remains and not was and 1 in signs:
                kinds[number] = "emerged"
            elif not remains and -1 in signs and (was or not found.both[1, number]):
                kinds[number] = "faded"
            elif confidence[number]:
                kinds[number] = "shifted"
        return kinds

    def _asked_for(self) -> set[int]:
        """An item is left out where the user's thresholds speak of rules, unless they only name items."""
        found, wanted = self._found, self._wanted
        typed = [*wanted.if_, *wanted.then]
        items = {name for text in typed for name in find_items(text, found.items)} if typed else found.items
        numbers = set() if wanted.bounds_rules else {found.items[name] for name in items}
        rules = {number for number in self._kinds if any(c.wanted.get(found.rules[number]) for c in self._candidates)}
        return numbers | rules

    def _row(self, number: int) -> Row:
        found = self._found
        both, left, records = (counts[:, number].tolist() for counts in (found.both, found.left, found.records))
        confidences = [hits / trials if trials else None for hits, trials in zip(both, left, strict=True)]
        supports = both[0] / records[0], both[1] / records[1]
        p_value = float(min(found.confidence.p_value[number], found.support.p_value[number]))
        values: tuple[Any, ...] = self._kinds[number], *map(list, found.rules[number]), *confidences, *supports, p_value
        return dict(zip(COLUMNS, values, strict=True))

    def _names(self, numbers: Iterable[int]) -> list[str]:
        return list(dict.fromkeys(name for n in numbers for side in self._found.rules[n] for name in side))

    def _also(self, group: list[int]) -> list[str]:
        """The other items that changed in the same way, or whose rules did, leaving out the rules of a changed item."""
        found, (first, *others) = self._found, group
        least = ALSO_SHARE * found.both[:, first].max()
        near = [n for n in others if (n < len(found.items) or n in self._own) and found.both[:, n].max() >= least]
        own = len(self._names([first]))
        return self._names([first, *near])[own : own + MOST_ALSO]

    def _spelt(self, number: int) -> str:
        return " → ".join(", ".join(side) for side in self._found.rules[number] if side)


def _period(window: BasketWindow) -> Period:
    limits = replace(window.limits, max_itemsets=min(window.limits.max_itemsets, MOST_ITEMSETS))
    log, live = window.log, window.log.oldest(len(window))
    counter = ItemsetCounter(limits, log_of(*log.take(live)))
    itemsets = window.informative(frequent_itemsets(counter, window.names.names))
    sizes = log.sizes(live)
    ordinary = sizes[sizes <= giant_size(sizes)]
    mean_size = ordinary.sum() / max(len(ordinary), 1)
    return Period(itemsets, window.count, int(np.count_nonzero(log.item_counts)), mean_size, window.times(live))


def _dates(times: Ints) -> str:
    """The days that the records span, or their times if those lie within a few days."""
    if not len(times) or times.min() == NO_TIME:
        return ""
    first, last = (format_time(int(time)) for time in (times.min(), times.max()))
    return f" ({first[:10]} to {last[:10]})" if np.ptp(times) > parse_span("3d") else f" ({first} to {last})"


def _from_list(itemsets: Itemsets, wanted: RuleFilter) -> Candidates:
    rules = _sides(_commonest(wanted.select(itemsets)[0], MOST_RULES))
    return Candidates({rule: number for number, rule in enumerate(rules)}, dict.fromkeys(rules, True))


def _from_bundles(itemsets: Itemsets, wanted: RuleFilter) -> Candidates:
    bundles, pairs = Bundles.of(itemsets, wanted), np.flatnonzero(itemsets.sizes == 2)
    pairs = np.repeat(pairs, 2)
    ends = np.arange(len(pairs)) % 2
    of_pairs = Rules.positive(itemsets, pairs, itemsets.member(pairs, ends), itemsets.without(pairs, ends))
    in_view = bundles.rules[:MOST_RULES]
    rules = Rules.join(itemsets, [in_view, _commonest(of_pairs, 2 * MOST_PAIRS)])
    sides, passing = _sides(rules), np.zeros(len(rules), np.bool_)
    passing[wanted.within_bounds(rules)[0]] = True
    view = dict(zip(sides[: len(in_view)], bundles.numbers[:MOST_RULES].tolist(), strict=True))
    return Candidates(view, dict(zip(sides, passing.tolist(), strict=True)))


def _commonest(rules: Rules, most: int) -> Rules:
    """At most so many. Rules with equal counts stay or go together, so their order makes no difference."""
    counts = rules.table.both
    return rules if len(rules) <= most else rules[counts > np.partition(counts, -most - 1)[-most - 1]]


def _sides(rules: Rules) -> list[Sides]:
    names_of = rules.itemsets.names_of
    return list(zip(map(tuple, names_of(rules.left)), map(tuple, names_of(rules.right)), strict=True))
