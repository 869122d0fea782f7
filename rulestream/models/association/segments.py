"""The segments of a window, such as its stores, and how the baskets of one differ from the rest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulestream.errors import RulestreamError, UsageError
from rulestream.models.association.changes import compare
from rulestream.models.association.differences import Shift
from rulestream.models.association.tables import RuleTable
from rulestream.models.association.window import BasketWindow
from rulestream.models.results import ListTable, Row, plural
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.association.filtering import RuleFilter
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.levels import level_for
from rulestream.rules.association.naming import find_items
from rulestream.rules.association.rules import Rules
from rulestream.rules.suggestions import did_you_mean, nearest
from rulestream.stream.batches import Baskets
from rulestream.stream.values.money import MILLIONTHS

NO_SEGMENTS = "the window has no segments; name their column with `by=COLUMN` when the records are learned"
_DIRECTIONS = {1: "higher", 0: "", -1: "lower"}


def members(baskets: Baskets, typed: str) -> Bools:
    """Whether each basket is in the segment of this name."""
    if not (names := set(baskets.segments or ()) - {""}):
        raise RulestreamError(NO_SEGMENTS)
    if not (found := set(find_items(typed, names, patterns=False))):
        raise UsageError(f"no segment is called {typed!r}{did_you_mean(nearest(typed, sorted(names)))}")
    return np.fromiter(map(found.__contains__, baskets.segments or ()), np.bool_)


def overview(baskets: Baskets) -> ListTable:
    """A row for each segment, the largest first. The baskets in none share a row with no name."""
    if not baskets.segments or not any(baskets.segments):
        raise RulestreamError(NO_SEGMENTS)
    names, numbers = np.unique(np.array(baskets.segments, object), return_inverse=True)
    held, sizes = baskets.items >= 0, np.bincount(numbers)
    owners = np.repeat(numbers, np.diff(baskets.offsets))[held]
    cells = np.bincount(numbers[baskets.numbers.rows], minlength=len(names)) if baskets.numbers else 0
    columns = {"segment": names, "baskets": sizes, "share": sizes / len(baskets)}
    columns["mean_items"] = (np.bincount(owners, minlength=len(names)) + cells) / sizes
    if baskets.amounts is not None:
        columns["revenue"] = np.bincount(owners, np.nan_to_num(baskets.amounts[held]), len(names)) / MILLIONTHS
    order = np.argsort(-sizes, kind="stable")
    rows = zip(*(values[order].tolist() for values in columns.values()), strict=True)
    return ListTable((dict(zip(columns, row, strict=True)) for row in rows), list(columns), "segment")


def differences(segment: BasketWindow, rest: BasketWindow, wanted: RuleFilter) -> ListTable:
    """The items and rules whose share in the segment differs significantly from that in the rest, a row for a cause."""
    if not len(rest):
        raise RulestreamError("every basket is in this segment, so there is nothing to compare it with")
    changes = compare(rest, segment, wanted)
    names = {"change": "differs"}
    for measure in ("confidence", "support"):
        names |= {f"{measure}_now": measure, f"{measure}_before": f"rest_{measure}"}

    def renamed(row: Row) -> Row:
        row = {names.get(name, name): value for name, value in row.items()}
        is_higher = {"emerged": True, "faded": False}.get(row["differs"])
        is_higher = row["confidence"] > row["rest_confidence"] if is_higher is None else is_higher
        return row | {"differs": "higher" if is_higher else "lower"}

    first = ["differs", "if", "then", *list(names.values())[1:]]
    columns = list(dict.fromkeys([*first, *(names.get(name, name) for name in changes.columns)]))
    rows = ({name: row[name] for name in columns} for row in map(renamed, changes))
    sizes = f"the segment's {plural(len(segment), 'record')} and the other {len(rest):,}"
    verdict = "Compared" if changes else "No item or rule differs by more than chance (`significance`) between"
    folded = [note for note in changes.notes if note.startswith("Folded")]
    return ListTable(rows, columns, "difference").noting(f"{verdict} {sizes}.", *folded)


class Rest:
    """The columns that set a segment's rules beside the other baskets. Only the rows that are read are counted."""

    columns = ("rest_count", "rest_confidence", "rest_lift", "differs")

    def __init__(self, segment: BasketWindow, rest: BasketWindow, itemsets: Itemsets, significance: float) -> None:
        self._size, self._rest, self._significance = len(segment), rest, significance
        self._items = int(np.count_nonzero(segment.log.item_counts))
        self._candidates = max(int(itemsets.sizes.sum()), 1)
        sizes = [window.log.item_counts.sum() / max(len(window), 1) for window in (segment, rest)]
        self._growth = float(sizes[0] / sizes[1]) if all(sizes) else 1.0

    def add_to(self, table: RuleTable) -> RuleTable:
        for_room = {"support", "importance"} - {table.sort}
        shown = [name for name in table.main_columns or table.columns if name not in for_room]
        table.more_columns, table.columns = self, (*table.columns, *self.columns)
        table.main_columns = _before(shown, "similar", ["rest_confidence", "differs"])
        return table.noting(f"The segment has {plural(self._size, 'record')}, beside the other {len(self._rest):,}.")

    def __call__(self, name: str, rules: Rules) -> Any:
        records, names_of = len(self._rest), rules.itemsets.names_of
        both, left, right = (self._rest.count(names_of(side)) for side in (rules.both, rules.left, rules.right))
        both, right = np.where(rules.negated, left - both, both), np.where(rules.negated, records - right, right)
        if name == "differs":
            hits, trials = np.stack([both, rules.table.both]), np.stack([left, rules.table.left])
            signs = Shift.of(hits, trials, self._growth).sign_at(self._levels(rules, hits, trials))
            return list(map(_DIRECTIONS.__getitem__, signs.tolist()))
        with np.errstate(divide="ignore", invalid="ignore"):
            confidence = both / left
            return {"rest_count": both, "rest_confidence": confidence, "rest_lift": confidence * records / right}[name]

    def _levels(self, rules: Rules, hits: Ints, trials: Ints) -> Floats:
        """Half of `significance` is shared among the segment's rules, for those that any such sample would have.

        The others may be frequent only because they differ, so they share a half with all that the items could form.
        """
        itemsets, half = rules.itemsets, self._significance / 2
        strict = [level_for(size, self._items, half) for size in itemsets.sizes[rules.both].tolist()]
        is_expected = trials[1] * (hits.sum(axis=0) / trials.sum(axis=0)) >= itemsets.min_count
        return np.where(is_expected, np.maximum(half / self._candidates, strict), strict)


def _before(columns: Sequence[str], place: str, more: Sequence[str]) -> list[str]:
    at = columns.index(place) if place in columns else len(columns)
    return [*columns[:at], *more, *columns[at:]]
