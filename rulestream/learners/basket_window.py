"""The baskets in a window: their names, their expiry, and the items that hierarchies and ranges add to them."""

from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from rulestream.rules.arrays import Floats, Ints, offsets_of
from rulestream.rules.association.counter import ItemsetCounter
from rulestream.rules.association.follower import Follower
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.limits import Limits
from rulestream.stream.batches import Baskets
from rulestream.stream.hierarchy import Hierarchy
from rulestream.stream.names import Vocabulary, clean
from rulestream.stream.ranges import Ranges
from rulestream.stream.windows import Clock, Window

SERIAL, TIME = "Serial", "Time"  # a table's own columns are in lower case


class BasketWindow:
    """Each basket has a serial number, which rises with arrival and stays the same while the log is renumbered."""

    def __init__(
        self, limits: Limits, window: Window, ranges: Ranges, hierarchy: Hierarchy | None, ignore_case: bool
    ) -> None:
        self.limits, self.window, self.ranges, self.hierarchy = limits, window, ranges, hierarchy
        self.ignore_case = ignore_case
        self.clock = Clock(window.span)
        self.unfitted = 0
        """Table rows that have come since the cut points were last checked."""
        self._reset()

    def _reset(self) -> None:
        self.names, self.counter = Vocabulary(self.ignore_case), ItemsetCounter(self.limits)
        self.log = self.counter.log
        self._follower: Follower | None = None
        self._derived: set[int] = set()
        self._names_when_reset = 0

    def __len__(self) -> int:
        return self.log.live

    def add(self, batch: Baskets, serials: Ints, replaced: list[int]) -> Ints:
        """Count a batch in, and out what it replaces or pushes from the window. Returns the serials that expired."""
        if unseen := batch.numbers.keys() - self.ranges.cuts.keys():
            self.ranges.refit({column: batch.numbers[column] for column in unseen})
        added = self._append(batch, serials)
        gone = np.searchsorted(self.log.column(SERIAL), replaced)
        expired = self._expired(gone)
        expired_serials = self.log.column(SERIAL)[expired]
        removed = np.concatenate([gone, expired])
        if self._follower and not self._follower.keeps_up(self.log, added, removed):
            self._follower = None
        self.counter.update(added, removed)
        self.unfitted += len(batch) if batch.numbers else 0
        return expired_serials

    def keep_values(self, columns: Iterable[str]) -> None:
        """Stop cutting these columns into ranges: their numbers have turned out to be codes."""
        codes = dict.fromkeys(set(columns) - self.ranges.fixed.keys())
        moved = not codes.keys().isdisjoint(self.ranges.cuts)
        self.ranges.fixed |= codes
        self.ranges.cuts |= codes
        if moved:
            self._recount()

    def tidy(self) -> None:
        """Recount if cut points have drifted, or if most of the names have left the window."""
        moved = False
        if self.unfitted > len(self) / 10:
            self.unfitted, moved = 0, self.ranges.refit(self._numbers(self.log.oldest(len(self))))
        if moved or len(self.names) > 2 * np.count_nonzero(self.log.item_counts) + self._names_when_reset + 10_000:
            self._recount()

    def _recount(self) -> None:
        live = self.log.oldest(len(self))
        contents, serials = self.contents(live), self.log.column(SERIAL)[live]
        self._reset()
        self.counter.update(self._append(contents, serials), serials[:0])
        self._names_when_reset = len(self.names) - int(np.count_nonzero(self.log.item_counts))

    def contents(self, baskets: Ints | None = None) -> Baskets:
        """Baskets as they came, without the items that were derived from them; by default, the whole window."""
        baskets = self.log.oldest(len(self)) if baskets is None else baskets
        items, offsets = self.log.take(baskets)
        items[np.isin(items, list(self._derived))] = -1
        times = self.log.column(TIME)[baskets] if len(baskets) else baskets
        return Baskets(self.names.names, items, offsets, times, self._numbers(baskets)).with_used_names()

    def as_lists(self) -> list[list[str]]:
        """Each basket's items and ranges, without its groups."""
        live, groups = self.log.oldest(len(self)), self.hierarchy.groups if self.hierarchy else set()
        baskets = Baskets(self.names.names, *self.log.take(live), times=live).as_lists()
        return [[name for name in basket if name not in groups] for basket in baskets]

    def itemsets(self) -> Itemsets:
        return self.informative(self.counter.itemsets(self.names.names))

    def itemsets_later(self) -> Callable[[], Itemsets]:
        """A job that gives the itemsets of this moment, on any thread. Each must end before the next is run."""
        if not self._follower:
            self._follower = Follower(self.limits, self.log)
            self.counter.forget()
        job, names = self._follower.job(), self.names.names
        return lambda: self.informative(job(names))

    def drop_follower(self) -> None:
        self._follower = None

    def informative(self, itemsets: Itemsets) -> Itemsets:
        return itemsets.keep(self.hierarchy.informative(itemsets)) if self.hierarchy else itemsets

    def count(self, sets: Sequence[Collection[str]]) -> Ints:
        """How many baskets hold each set of names."""
        known, offsets = len(self.log.item_counts), offsets_of(np.array([len(names) for names in sets], np.int64))
        items = np.array([self.names.get(name, known) for names in sets for name in names], np.int32)
        if not sets or not known:
            return np.zeros(len(sets), np.int64)
        possible = np.logical_and.reduceat(items < known, offsets[:-1])
        return self.log.count(np.minimum(items, known - 1), offsets) * possible

    def is_range(self, name: str) -> bool:
        return self.names.get(name) in self._derived and not (self.hierarchy and name in self.hierarchy.groups)

    def oldest_serial(self) -> int | None:
        return int(self.log.column(SERIAL)[self.log.head]) if len(self) else None

    def _numbers(self, baskets: Ints) -> dict[str, Floats]:
        return {name: values[baskets] for name, values in self.log.columns.items() if name not in (SERIAL, TIME)}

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
        items, offsets = self._with_groups(batch) if self.hierarchy else (batch.encoded_in(self.names), batch.offsets)
        if batch.numbers:
            ranges = np.column_stack([self.ranges.encode(*column, self.names) for column in batch.numbers.items()])
            cut = [bool(self.ranges.cuts[column]) or column not in self.ranges.fixed for column in batch.numbers]
            self._derived.update(np.unique(ranges[:, cut]).tolist())
            items = np.insert(items, np.repeat(offsets[1:], ranges.shape[1]), ranges.ravel())
            offsets = offsets + ranges.shape[1] * np.arange(len(offsets))
        return self.log.append(items, offsets, {SERIAL: serials, TIME: batch.times} | batch.numbers)

    def _with_groups(self, batch: Baskets) -> tuple[Ints, Ints]:
        assert self.hierarchy
        own = [self.hierarchy.item_name(clean(name, self.ignore_case)) for name in batch.names]
        families = Baskets.of([*([name, *self.hierarchy.above(name)] for name in own), []], names=self.names)
        self._derived.update(np.delete(families.items, families.offsets[:-2]).tolist())
        expanded = families[np.where(batch.items < 0, len(own), batch.items)]
        return expanded.items, expanded.offsets[batch.offsets]
