"""The baskets in the window, in order of arrival, with the list of baskets that holds each item."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulestream.rules.arrays import Ints, offsets_of, spans, with_room
from rulestream.rules.jit import borrowing_kernel, natural
from rulestream.rules.memory import STRIDE, prefetch

FIRST, END, LIMIT = range(3)


class Rows(NamedTuple):
    """Basket `b` is `items[bounds[b, FIRST]:bounds[b, END]]`. One that has been removed is empty."""

    items: Any
    bounds: Any


class ItemIndex(NamedTuple):
    """Item `i` is in `baskets[bounds[i, FIRST]:bounds[i, END]]`, some since removed, with room up to `LIMIT`."""

    baskets: Any
    bounds: Any
    counts: Any


class Search(NamedTuple):
    """What `find_holders` needs: the log with its signatures, a zero for each item, and room for its answer."""

    rows: Rows
    by_item: ItemIndex
    signatures: Any
    marks: Any
    holders: Any


class BasketLog:
    def __init__(self) -> None:
        self.rows = Rows(np.empty(0, np.int32), np.empty((0, 2), np.int64))
        self.alive = np.empty(0, np.bool_)
        self.columns: dict[str, NDArray[Any]] = {}
        """What else is known of each basket. A column that a batch lacks is zero there."""
        self.item_counts = np.empty(0, np.int32)
        self._signatures = np.empty(0, np.int64)  # a bit for each item of a basket, which rules most searches out
        self._holders = np.empty(0, np.int32)
        self.head = self.size = self.live = self.occurrences = 0
        self._last_seen = np.empty(0, np.int64)
        self._appended = 0
        self._index: ItemIndex | None = None
        self._index_used = 0

    def append(self, items: Ints, offsets: Ints, columns: Mapping[str, NDArray[Any]]) -> Ints:
        """Add baskets and return their numbers. A repeated item counts once, and a negative one is left out."""
        first, size = self.size, self.size + len(offsets) - 1
        vocabulary = int(items.max(initial=-1)) + 1
        self.rows = Rows(
            with_room(self.rows.items, self.occurrences + len(items) + STRIDE), with_room(self.rows.bounds, size)
        )
        self.item_counts = with_room(self.item_counts, vocabulary)
        self._last_seen = with_room(self._last_seen, vocabulary)
        self._signatures = with_room(self._signatures, size)
        self.occurrences = _append(
            self.rows,
            self._signatures,
            first,
            self.occurrences,
            items,
            offsets,
            self.item_counts,
            self._last_seen,
            self._appended,
        )
        self.alive = with_room(self.alive, size)
        self.alive[first:size] = True
        for name in columns.keys() | self.columns.keys():
            if name not in self.columns:
                self.columns[name] = columns[name][:0]
            self.columns[name] = with_room(self.columns[name], size)
            self.columns[name][first:size] = columns.get(name, 0)
        self.size, self.live, self._appended = size, self.live + size - first, self._appended + size - first
        self._extend_index(first)
        return np.arange(first, size)

    def remove(self, baskets: Ints) -> None:
        _remove(self.rows, baskets, self.item_counts)
        self.alive[baskets] = False
        self.live -= len(baskets)
        self.head = next(iter(self.oldest(1)), self.size)

    def oldest(self, count: int) -> Ints:
        """The first `count` baskets that have not been removed."""
        reach = max(count, 1024)
        while True:
            found = np.flatnonzero(self.alive[self.head : min(self.head + reach, self.size)])
            if len(found) >= count or self.head + reach >= self.size:
                return self.head + found[:count]
            reach *= 4

    def column(self, name: str) -> NDArray[Any]:
        return self.columns[name][: self.size]

    def sizes(self, baskets: Ints) -> Ints:
        first, end = self.rows.bounds.take(baskets, axis=0).T
        return np.asarray(end - first)

    def take(self, baskets: Ints) -> tuple[Ints, Ints]:
        """The items of some baskets, and their offsets."""
        first, end = self.rows.bounds[baskets].T
        return self.rows.items[spans(first, end - first)], offsets_of(end - first)

    def compact(self) -> None:
        """Reclaim the memory of removed baskets once they are a fifth of all. This renumbers the others."""
        if self.size > self.live + self.live // 4 + 1000:
            kept = self.oldest(self.live)
            self.occurrences = _compact(self.rows, kept)
            for column in (self.alive, self._signatures, *self.columns.values()):
                column[: self.live] = column[kept]
            self.head, self.size, self._index = 0, self.live, None

    def index(self) -> ItemIndex:
        if self._index is None:
            starts = offsets_of(self.item_counts + self.item_counts // 3)
            bounds = np.column_stack([starts[:-1], starts[:-1], starts[1:]])
            # Untouched memory costs nothing, so lists that outgrow their place get ample room to move to.
            self._index = ItemIndex(np.empty(3 * starts[-1] + 1024, np.int32), bounds, self.item_counts)
            self._index_used = int(starts[-1])
            self._extend_index(self.head)
        assert self._index is not None
        return self._index

    def search(self) -> Search:
        marks = np.zeros(len(self.item_counts), np.uint8)
        self._holders = with_room(self._holders, self.size + 1)
        return Search(self.rows, self.index(), self._signatures, marks, self._holders)

    def count(self, items: Ints, offsets: Ints) -> Ints:
        """How many baskets hold each of some sets of items, frequent or not. No set may be empty."""
        counts = np.empty(len(offsets) - 1, np.int64)
        _count_holders(self.search(), items.astype(np.int32), offsets, counts)
        return counts

    def drop_index(self) -> None:
        self._index = None

    def _extend_index(self, first: int) -> None:
        if self._index is not None:
            index = ItemIndex(
                self._index.baskets, with_room(self._index.bounds, len(self.item_counts)), self.item_counts
            )
            self._index_used = _extend_index(index, self._index_used, self.rows, first, self.size, self.head)
            self._index = index if self._index_used >= 0 else None


@borrowing_kernel
def _append(
    rows: Rows, signatures: Any, first: int, used: int, items: Any, offsets: Any, counts: Any, last_seen: Any, seen: int
) -> int:
    for basket in range(len(offsets) - 1):
        rows.bounds[first + basket, FIRST], signature, seen = used, 0, seen + 1
        for at in range(offsets[basket], offsets[basket + 1]):
            item = items[natural(at)]
            if item >= 0 and last_seen[item] != seen:
                last_seen[item] = seen
                counts[item] += 1
                rows.items[natural(used)] = item
                used, signature = used + 1, signature | _bit(item)
        rows.bounds[first + basket, END], signatures[first + basket] = used, signature
    return used


@borrowing_kernel
def _bit(item: int) -> int:
    return 1 << (item & 63)


@borrowing_kernel
def look_ahead(rows: Rows, baskets: Any, at: int, end: int) -> None:
    """While visiting `baskets[at]`, start loading the later ones: first their bounds, and then their items."""
    prefetch(rows.bounds, 2 * baskets[natural(min(at + 24, end - 1))])
    prefetch(rows.items, rows.bounds[natural(baskets[natural(min(at + 12, end - 1))]), FIRST])


@borrowing_kernel
def _remove(rows: Rows, baskets: Any, counts: Any) -> None:
    for basket in baskets:
        for at in range(rows.bounds[basket, FIRST], rows.bounds[basket, END]):
            counts[rows.items[at]] -= 1
        rows.bounds[basket, END] = rows.bounds[basket, FIRST]


@borrowing_kernel
def _compact(rows: Rows, kept: Any) -> int:
    used = 0
    for basket in range(len(kept)):
        first, end = rows.bounds[kept[basket], FIRST], rows.bounds[kept[basket], END]
        for step in range(end - first):
            rows.items[used + step] = rows.items[first + step]
        rows.bounds[basket, FIRST] = used
        used += end - first
        rows.bounds[basket, END] = used
    return used


@borrowing_kernel
def _extend_index(index: ItemIndex, used: int, rows: Rows, first: int, end: int, head: int) -> int:
    """Enter baskets in their items' lists, moving a full list to the free end. Returns -1 when room runs out."""
    baskets, bounds = index.baskets, index.bounds
    for basket in range(first, end):
        for at in range(rows.bounds[basket, FIRST], rows.bounds[basket, END]):
            item = natural(rows.items[natural(at)])
            if bounds[item, END] == bounds[item, LIMIT]:
                start, stop = bounds[item, FIRST], bounds[item, END]
                while start < stop and baskets[start] < head:
                    start += 1
                length = stop - start
                if used + 2 * length + 4 > len(baskets):
                    return -1
                for step in range(length):
                    baskets[used + step] = baskets[start + step]
                bounds[item, FIRST], bounds[item, END] = used, used + length
                used += 2 * length + 4
                bounds[item, LIMIT] = used
            baskets[natural(bounds[item, END])] = basket
            bounds[item, END] += 1
    return used


@borrowing_kernel
def find_holders(search: Search, items: Any, size: int) -> tuple[int, int]:
    """List the baskets that hold all of `items[:size]`. Returns their number, and the number of baskets looked at."""
    rows, index, signatures, marks, holders = search
    rarest, wanted, likely, found = items[0], 0, 0, 0
    for at in range(size):
        marks[items[at]], wanted = 1, wanted | _bit(items[at])
        if index.counts[items[at]] < index.counts[rarest]:
            rarest = items[at]
    for entry in range(index.bounds[rarest, FIRST], index.bounds[rarest, END]):
        basket = holders[natural(likely)] = index.baskets[natural(entry)]
        likely += signatures[natural(basket)] & wanted == wanted
    for entry in range(likely):
        look_ahead(rows, holders, entry, likely)
        basket, matches = holders[entry], 0
        for at in range(rows.bounds[basket, FIRST], rows.bounds[basket, END]):
            matches += marks[natural(rows.items[natural(at)])]
        holders[found] = basket
        found += matches == size
    for at in range(size):
        marks[items[at]] = 0
    return found, index.counts[rarest]


@borrowing_kernel
def _count_holders(search: Search, items: Any, offsets: Any, counts: Any) -> None:
    for at in range(len(counts)):
        counts[at] = find_holders(search, items[offsets[at] :], offsets[at + 1] - offsets[at])[0]
