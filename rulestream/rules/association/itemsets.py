"""Itemsets with their counts, as plain arrays. Reading them needs numpy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints, offsets_of, spans

EMPTY = 0
"""The number of the empty itemset, which every record holds."""
MANY = 1000
"""For so many itemsets it is faster to sort all the names once than to sort those of each."""


class Lattice(NamedTuple):
    """Itemset `x` has the entries `offsets[x]:offsets[x + 1]`, one for each of its items, ordered by `members`."""

    offsets: Ints
    members: Ints
    """The itemset that is just the entry's item."""
    subsets: Ints
    """The itemset that is `x` without the entry's item."""


@dataclass(frozen=True, eq=False)
class Itemsets:
    """Itemset `x` is the earlier itemset `parents[x]` with one more item. Every subset of an itemset is here too."""

    parents: Ints
    items: Ints
    counts: Ints
    names: Sequence[str] = field(repr=False)
    min_count: int
    limited: bool = False
    """Whether the itemset limit raised `min_count` above the threshold asked for."""
    ordinary: Ints | None = None
    """Where giant baskets had no say in which itemsets are frequent, the counts without them."""
    by_size: Ints | None = None
    """A row for the empty itemset and each single, in order: its count in each stratum of size, without giants."""
    nested: Sequence[Sequence[str]] = ()
    """Each name with each of its groups in a hierarchy. No itemset holds both."""
    spend: Mapping[str, float | None] | None = None
    """Where baskets have prices, what one with each frequent item spends on it on average."""

    def __len__(self) -> int:
        return len(self.counts) - 1

    @property
    def records(self) -> int:
        return int(self.counts[EMPTY])

    @property
    def giants(self) -> int:
        return 0 if self.ordinary is None else self.records - int(self.ordinary[EMPTY])

    @cached_property
    def without_giants(self) -> Self:
        assert self.ordinary is not None
        others = replace(self, counts=self.ordinary, ordinary=None)
        vars(others)["lattice"] = self.lattice
        return others

    @cached_property
    def lattice(self) -> Lattice:
        from rulestream.rules.association.linking import link  # loads numba

        return Lattice(*link(*map(np.ascontiguousarray, (self.parents, self.items))))

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.lattice.offsets)

    @cached_property
    def singles(self) -> dict[str, int]:
        """The one-item itemsets, by name."""
        singles = np.flatnonzero(self.parents == EMPTY)[1:]
        return dict(zip(map(self.names.__getitem__, self.items[singles].tolist()), singles.tolist(), strict=True))

    @cached_property
    def ranks(self) -> Ints:
        """A roughly alphabetical key for ties, which does not depend on the order in which records came."""
        weights = np.zeros(len(self.counts), np.int64)
        singles = self._alphabet[0]
        weights[singles] = 2**56 / (np.arange(len(singles)) + np.pi)
        return -self.total(weights)

    @cached_property
    def _alphabet(self) -> tuple[Ints, Any]:
        """The singles in order of name, and those names."""
        singles = np.flatnonzero(self.parents == EMPTY)[1:]
        names = list(map(self.names.__getitem__, self.items[singles].tolist()))
        order = np.fromiter(sorted(range(len(names)), key=names.__getitem__), np.intp, len(names))
        return singles[order], np.fromiter(names, object, len(names))[order]

    def total(self, by_single: Ints | Bools) -> Ints:
        """For each itemset, the sum of a value over its members."""
        totals = np.zeros(len(self.counts), np.int64)
        if len(self):
            totals[1:] = np.add.reduceat(by_single[self.lattice.members], self.lattice.offsets[1:-1], dtype=np.int64)
        return totals

    def how_many(self, singles: Sequence[int]) -> Ints:
        """For each itemset, how many of these it holds."""
        wanted = np.zeros(len(self.counts), np.bool_)
        wanted[list(singles)] = True
        return self.total(wanted)

    def without(self, itemsets: Ints, positions: Ints | int) -> Ints:
        return np.asarray(self.lattice.subsets[self.lattice.offsets[itemsets] + positions])

    def member(self, itemsets: Ints, positions: Ints | int) -> Ints:
        return np.asarray(self.lattice.members[self.lattice.offsets[itemsets] + positions])

    def contents(self, itemsets: Ints) -> tuple[Ints, Ints]:
        """The items of some itemsets, and their offsets."""
        sizes = self.sizes[itemsets]
        return self.items[self.lattice.members[spans(self.lattice.offsets[itemsets], sizes)]], offsets_of(sizes)

    def spent_on(self, itemsets: Ints) -> Floats:
        """The sum of the mean spend on each of their items, which is NaN where one is unknown."""
        by_item = np.full(self.items.max() + 1, np.nan)
        by_item[self.items[list(self.singles.values())]] = [(self.spend or {}).get(name) for name in self.singles]
        items, offsets = self.contents(itemsets)
        return np.add.reduceat(by_item[items], offsets[:-1]) if len(itemsets) else np.zeros(0)

    def names_of(self, itemsets: Ints) -> list[list[str]]:
        """The sorted names in each."""
        if len(itemsets) < MANY:
            items, offsets = self.contents(itemsets)
            names, ends = list(map(self.names.__getitem__, items.tolist())), offsets.tolist()
            return [sorted(names[first:end]) for first, end in pairwise(ends)]
        (singles, alphabet), sizes, lists = self._alphabet, self.sizes[itemsets], np.empty(len(itemsets), object)
        place_of = np.empty(singles.max(initial=0) + 1, np.int32)
        place_of[singles] = np.arange(len(singles))
        for size in np.flatnonzero(np.bincount(sizes)).tolist():
            rows = np.flatnonzero(sizes == size)
            entries = self.lattice.offsets.take(itemsets[rows])[:, None] + np.arange(size)
            places = np.sort(place_of.take(self.lattice.members.take(entries)))
            lists[rows] = np.fromiter(alphabet.take(places).tolist(), object, len(rows))
        return list(lists.tolist())

    def closed(self) -> Bools:
        """Whether no listed itemset with one more item has the same count."""
        absorbed = self.counts[self.lattice.subsets] == np.repeat(self.counts, self.sizes)
        return self._all_but(self.lattice.subsets[absorbed])

    def maximal(self) -> Bools:
        """Whether no listed itemset has one more item."""
        return self._all_but(self.lattice.subsets)

    def _all_but(self, itemsets: Ints) -> Bools:
        kept = np.ones(len(self.counts), np.bool_)
        kept[itemsets] = False
        return kept

    def keep(self, kept: Bools) -> Self:
        """Only these itemsets, which must include all their own subsets."""
        places = (np.cumsum(kept) - 1).astype(np.int32)
        parents, ordinary = places[self.parents[kept]], None if self.ordinary is None else self.ordinary[kept]
        by_size = None if self.by_size is None else self.by_size[kept[self.parents == EMPTY]]
        items, counts = self.items[kept], self.counts[kept]
        return replace(self, parents=parents, items=items, counts=counts, ordinary=ordinary, by_size=by_size)

    def to_arrays(self, with_lattice: bool) -> dict[str, Any]:
        """Plain values for storing, with only the names that are in use."""
        renumbered = np.zeros(self.items.max() + 1, np.int32)
        renumbered[self.items[list(self.singles.values())]] = np.arange(len(self.singles))
        arrays: dict[str, Any] = {"parents": self.parents, "items": renumbered[self.items], "counts": self.counts}
        arrays |= {"ordinary": self.ordinary, "by_size": self.by_size, "names": list(self.singles)}
        arrays |= {"min_count": self.min_count, "limited": self.limited, "nested": self.nested, "spend": self.spend}
        return arrays | (self.lattice._asdict() if with_lattice else {})

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Self:
        itemsets = cls(**{name: value for name, value in arrays.items() if name not in Lattice._fields})
        if "offsets" in arrays:
            vars(itemsets)["lattice"] = Lattice(*map(arrays.__getitem__, Lattice._fields))
        return itemsets
