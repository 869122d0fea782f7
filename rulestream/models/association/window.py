"""The baskets in a window: their names, their expiry, and the items that hierarchies and ranges add to them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rulestream.models.association.cell_log import CellLog
from rulestream.models.association.takings import Takings, mean_spend, settled
from rulestream.rules.arrays import Floats, Ints, offsets_of, spans, with_room
from rulestream.rules.association.counter import ItemsetCounter
from rulestream.rules.association.giants import frequent_itemsets
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.limits import Limits
from rulestream.rules.association.replica import CounterReplica
from rulestream.stream.batches import Baskets
from rulestream.stream.values.cells import Numbers
from rulestream.stream.values.hierarchy import Hierarchy
from rulestream.stream.values.names import Vocabulary, clean
from rulestream.stream.values.ranges import Cuts, Ranges
from rulestream.stream.windows import Clock, Window

SERIAL, TIME, FIRST_CELL, CELLS = "serial", "time", "first cell", "cells"
FIRST_AMOUNT, SEGMENT = "first amount", "segment"

FIRST_CHECK = 10_000
"""Cut points are first checked so many rows after the first number, and then whenever a tenth of the window is new."""
FEWEST_BETWEEN_CHECKS = 500


class BasketWindow:
    """Each basket has a serial number, which rises with arrival and stays the same while the log is renumbered.

    Checks of the cut points fall on set serials, so that batches and restarts make no difference. A column with a cell
    from before the last check keeps its cut points until the next. The others are cut afresh by `update_cuts`.
    """

    def __init__(
        self, limits: Limits, window: Window, ranges: Ranges, hierarchy: Hierarchy | None, ignore_case: bool
    ) -> None:
        self.limits, self.window, self.ranges, self.hierarchy = limits, window, ranges, hierarchy
        self.ignore_case = ignore_case
        self.clock = Clock(window.span)
        self.checked = 0
        """The first serial after the last check."""
        self.check_due: int | None = None
        self._reset()

    def _reset(self) -> None:
        self.names, self.counter = Vocabulary(self.ignore_case), ItemsetCounter(self.limits)
        self.log, self.cells = self.counter.log, CellLog()
        self.takings: Takings | None = None
        self.segments = Vocabulary(self.ignore_case)
        """In the log they are numbered from 1, and 0 is none."""
        self._replica: CounterReplica | None = None
        self._groups: set[int] = set()
        self._ranges: set[int] = set()
        self._names_when_reset = 0

    def __len__(self) -> int:
        return self.log.live

    def extend(self, batch: Baskets, serial: int) -> Iterator[tuple[int, Ints]]:
        """Learn baskets from this serial on. For each step, how many came late, and the serials that expired."""
        if self.check_due is None and len(batch.numbers.data):
            self.check_due = serial + int(batch.numbers.rows[0]) + FIRST_CHECK
        done = 0
        while done < len(batch):
            end = len(batch) if self.check_due is None else min(len(batch), max(self.check_due - serial, done + 1))
            part = batch if end - done == len(batch) else batch.only(np.arange(done, end))
            late = int(np.count_nonzero(part.times < self.clock.advance(part.times)))
            self.guess_cuts(part.numbers, self.ranges)
            yield late, self.add(part, serial + np.arange(done, end))
            done = end
            if self.check_due is not None and serial + done >= self.check_due:
                self._check_cuts(serial + done)

    def add(self, batch: Baskets, serials: Ints, replaced: Sequence[int] = (), expire: bool = True) -> Ints:
        """Count a batch in, and out what it replaces or pushes from the window. Returns the serials that expired."""
        added, gone = self._append(batch, serials), self._find(replaced)
        expired = self._expired(gone) if expire else gone[:0]
        expired_serials = self.log.column(SERIAL)[expired]
        removed = np.concatenate([gone, expired])
        if self._replica and not self._replica.keeps_up(self.log, added, removed):
            self._replica = None
        if self.cells.live:
            self.cells.remove(*self._cells_of(removed), self.log.column(SERIAL)[removed] < self.checked)
        if self.takings:
            self.takings.remove(*self.log.take(removed), self.log.column(FIRST_AMOUNT)[removed])
        self.counter.update(added, removed)
        self._reclaim()
        return expired_serials

    def guess_cuts(self, numbers: Numbers, ranges: Ranges) -> None:
        """Give `ranges` cut points for the columns that are new here, which spares making an item of each value."""
        sizes = numbers.sizes.items()
        new = (c for c, size in sizes if size > ranges.bins and c not in ranges.cuts and not self.cells.size_of(c))
        ranges.cuts |= ranges.fit(numbers, new)

    def keep_values(self, columns: Iterable[str]) -> None:
        """Stop cutting these columns into ranges: their numbers have turned out to be codes."""
        codes = dict.fromkeys(set(columns) - self.ranges.fixed.keys())
        self.ranges.fixed |= codes
        self._cut_at(self.ranges.cuts)

    def update_cuts(self) -> bool:
        """Cut the unchecked columns afresh, and drop the cuts of those that have left. Says whether any changed."""
        cuts = {column: points for column, points in self.ranges.cuts.items() if self.cells.is_checked(column)}
        if fresh := self.cells.unchecked(self.ranges.bins) - self.ranges.fixed.keys():
            cuts |= self.ranges.fit(self._numbers(self.log.oldest(len(self))), fresh)
        return self._cut_at(cuts)

    def _check_cuts(self, serial: int) -> None:
        columns, numbers = self.cells.columns(self.ranges.bins), self._numbers(self.log.oldest(len(self)))
        cuts = self.ranges.fit(numbers, columns, steady=set(filter(self.cells.is_checked, columns)))
        self.checked, self.check_due = serial, serial + max(len(self) // 10, FEWEST_BETWEEN_CHECKS)
        self.cells.mark_checked()
        self._cut_at(cuts)

    def _cut_at(self, cuts: dict[str, Cuts]) -> bool:
        before, cuts = self.ranges.cuts, cuts | self.ranges.fixed
        self.ranges.cuts = cuts
        moved = [column for column in before.keys() | cuts.keys() if before.get(column) != cuts.get(column)]
        if any(map(self.cells.size_of, moved)):
            self._recount()
        return bool(moved)

    def _reclaim(self) -> None:
        """Free the names and the cells that have left the window, once they are the majority."""
        most_names = 2 * np.count_nonzero(self.log.item_counts) + self._names_when_reset + 10_000
        if len(self.names) > most_names or len(self.segments) > 4 * len(self) + 10_000:
            self._recount()
        elif self.takings and self.takings.is_mostly_removed:
            live = self.log.oldest(len(self))
            (items, offsets), firsts = self.log.take(live), self.log.column(FIRST_AMOUNT)
            amounts, self.takings = self.takings.take(offsets, firsts[live]), Takings()
            firsts[live] = self.takings.append(items, offsets, amounts)
        elif self.cells.used > 2 * self.cells.live + 10_000:
            live = self.log.oldest(len(self))
            numbers, self.cells = self._numbers(live), CellLog()
            if numbers:
                checked = self.log.column(SERIAL)[live] < self.checked
                self.log.column(FIRST_CELL)[live] = self.cells.append(numbers, checked)

    def _recount(self) -> None:
        contents, serials = self.contents(), self.serials()
        self._reset()
        self.counter.update(self._append(contents, serials), serials[:0])
        self._names_when_reset = len(self.names) - int(np.count_nonzero(self.log.item_counts))

    def contents(self) -> Baskets:
        """The baskets as they came, without the items that were derived from them."""
        baskets = self.log.oldest(len(self))
        (items, offsets), numbers = self.log.take(baskets), self._numbers(baskets)
        if numbers:  # by place, since the text "1" and the number 1 are the same item
            from_cells = spans(offsets[:-1], np.minimum(np.diff(numbers.offsets), np.diff(offsets)))
            items[from_cells] = -1
        items[np.isin(items, list(self._groups))] = -1
        contents = Baskets(self.names.names, items, offsets, self.times(baskets), numbers).with_used_names()
        if self.takings:
            contents = replace(contents, amounts=self.takings.take(offsets, self.log.column(FIRST_AMOUNT)[baskets]))
        if SEGMENT in self.log.columns:
            names = ["", *self.segments.names]
            contents = replace(contents, segments=[names[n] for n in self.log.column(SEGMENT)[baskets].tolist()])
        return contents

    def plain(self, baskets: Ints | None = None) -> Baskets:
        """The items and ranges of these baskets, or of all, without their groups."""
        baskets = self.log.oldest(len(self)) if baskets is None else baskets
        items, offsets = self.log.take(baskets)
        if self._groups:
            kept = ~np.isin(items, list(self._groups))
            items, offsets = items[kept], offsets_of(kept.view(np.int8))[offsets]
        return Baskets(self.names.names, items, offsets, self.times(baskets))

    def item_counts(self) -> Ints:
        """For each name that is not a group's, how many baskets hold it."""
        counts = with_room(self.log.item_counts, len(self.names.names)).copy()
        counts[list(self._groups)] = 0
        return counts

    def itemsets(self) -> Itemsets:
        return _with_spend(self.informative(frequent_itemsets(self.counter, self.names.names)), self.sales())

    def itemsets_later(self) -> Callable[[], Itemsets]:
        """A job that gives the itemsets of this moment, on any thread. Each must end before the next is run."""
        if not self._replica:
            self._replica = CounterReplica(self.limits, self.log)
            self.counter.forget()
        job, names, sales = self._replica.job(), self.names.names, self.sales()
        return lambda: _with_spend(self.informative(job(names)), sales)

    def sales(self) -> Floats | None:
        """A copy of the totals of the takings, if the baskets have had prices."""
        return with_room(self.takings.totals, len(self.names.names)).copy() if self.takings else None

    def unpriced(self) -> tuple[int, int]:
        """How many of the items in the baskets have no price, where others may have, and how many there are in all."""
        counts, sales = self.item_counts()[: len(self.names.names)], self.sales()
        missing = 0 if sales is None else (counts - sales[: len(counts), 1])[counts > 0].sum()
        return int(missing), int(counts.sum())

    def drop_replica(self) -> None:
        self._replica = None

    def informative(self, itemsets: Itemsets) -> Itemsets:
        if not self.hierarchy:
            return itemsets
        nested = [(name, group) for name in itemsets.singles for group in self.hierarchy.above(name)]
        return replace(itemsets, nested=nested).keep(self.hierarchy.informative(itemsets))

    def count(self, sets: Sequence[Collection[str]]) -> Ints:
        """How many baskets hold each set of names."""
        known, offsets = len(self.log.item_counts), offsets_of(np.array([len(names) for names in sets], np.int64))
        items = np.array([self.names.get(name, known) for names in sets for name in names], np.int32)
        if not sets or not known:
            return np.zeros(len(sets), np.int64)
        possible = np.logical_and.reduceat(items < known, offsets[:-1])
        return self.log.count(np.minimum(items, known - 1), offsets) * possible

    def columns(self) -> set[str]:
        """The columns of a table that have a cell in the window."""
        return {self.names.names[item].partition("=")[0] for item in np.flatnonzero(self.log.item_counts).tolist()}

    def is_range(self, name: str) -> bool:
        return self.names.get(name) in self._ranges and self.ranges.fixed.get(name.partition("=")[0], ()) is not None

    def serials(self, most: int | None = None) -> Ints:
        """The serials of the oldest so many baskets; by default, of all."""
        baskets = self.log.oldest(len(self) if most is None else most)
        return self.log.column(SERIAL)[baskets] if len(baskets) else baskets

    def times(self, baskets: Ints) -> Ints:
        return self.log.column(TIME)[baskets] if len(baskets) else baskets

    def oldest_first(self) -> Iterator[int]:
        """The serials of the baskets, fetched only as far as they are read."""
        done = 0
        while done < len(self):
            serials = self.serials(2 * done + 256)
            yield from serials[done:].tolist()
            done = len(serials)

    def _find(self, serials: Sequence[int]) -> Ints:
        """The baskets with these serials, of those that are in the window."""
        known, wanted = self.log.column(SERIAL), np.array(serials, np.int64)
        baskets = np.searchsorted(known, wanted)
        baskets, wanted = baskets[baskets < len(known)], wanted[baskets < len(known)]
        return np.compress((known[baskets] == wanted) & self.log.alive[baskets], baskets)

    def _cells_of(self, baskets: Ints) -> tuple[Ints, Ints]:
        return self.log.column(FIRST_CELL)[baskets], self.log.column(CELLS)[baskets]

    def _numbers(self, baskets: Ints) -> Numbers:
        return self.cells.take(*self._cells_of(baskets)) if self.cells.live else Numbers()

    def _expired(self, gone: Ints) -> Ints:
        log = self.log
        if self.window.records is not None:
            oldest = log.oldest(max(0, log.live - self.window.records))
            return oldest[~np.isin(oldest, gone)][: max(0, len(oldest) - len(gone))] if len(gone) else oldest
        if self.window.span is None:
            return gone[:0]
        old = log.alive[log.head : log.size] & (log.column(TIME)[log.head :] < self.clock.cutoff)
        return np.setdiff1d(log.head + np.flatnonzero(old), gone, assume_unique=True)

    def _append(self, batch: Baskets, serials: Ints) -> Ints:
        columns = {SERIAL: serials, TIME: batch.times}
        if batch.segments:
            columns[SEGMENT] = self.segments.encode(batch.segments) + 1
        if batch.amounts is None:
            items, offsets, _ = self._encoded(batch)
        else:
            items, offsets, amounts = self._priced(batch)
            self.takings = self.takings or Takings()
            columns[FIRST_AMOUNT] = self.takings.append(items, offsets, amounts)
        if numbers := batch.numbers:  # a row's ranges come before its other items
            ranges = self.ranges.encode(numbers, self.names)
            self._ranges.update(np.unique(ranges).tolist())
            items, offsets = np.insert(items, offsets[numbers.rows], ranges), offsets + numbers.offsets
            columns |= {FIRST_CELL: self.cells.append(numbers, serials < self.checked), CELLS: np.diff(numbers.offsets)}
        return self.log.append(items, offsets, columns)

    def _priced(self, batch: Baskets) -> tuple[Ints, Ints, Floats]:
        """The items with their amounts, of which a group has those of its items."""
        items, offsets, amounts = settled(batch.items, batch.offsets, batch.amounts_or_nan())
        items, offsets, lengths = self._encoded(replace(batch, items=items, offsets=offsets))
        return settled(items, offsets, np.repeat(amounts, lengths))

    def _encoded(self, batch: Baskets) -> tuple[Ints, Ints, Ints | int]:
        """The items in our numbers, each followed by its groups; their offsets; and how many each item has become."""
        if not self.hierarchy:
            return batch.encoded_in(self.names), batch.offsets, 1
        own = [self.hierarchy.item_name(clean(name, self.ignore_case)) for name in batch.names]
        families = Baskets.of([*([name, *self.hierarchy.above(name)] for name in own), []], names=self.names)
        self._groups.update(np.delete(families.items, families.offsets[:-2]).tolist())
        expanded = families[np.where(batch.items < 0, len(own), batch.items)]
        return expanded.items, expanded.offsets[batch.offsets], np.diff(expanded.offsets)


def _with_spend(itemsets: Itemsets, sales: Floats | None) -> Itemsets:
    if sales is None:
        return itemsets
    return replace(itemsets, spend=mean_spend(itemsets.singles, sales[itemsets.items[list(itemsets.singles.values())]]))
