"""Sequential patterns with their counts, as plain arrays. Reading them needs numpy alone."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from rulestream.rules.arrays import Floats, Index, Ints, offsets_of
from rulestream.rules.association.itemsets import EMPTY, Itemsets, Lattice


@dataclass(frozen=True, eq=False)
class Patterns(Itemsets):
    """Itemsets whose items are in order and may repeat. The optional arrays describe the rule that each pattern makes.

    Under a limit on steps, a pattern without one of its inner events may not be frequent. It is then `EMPTY`.
    """

    within: int | None = None
    """The limit on steps, in microseconds."""
    delays: Floats | None = None
    """The median seconds that the last step takes."""
    p_values: Floats | None = None
    """The chance of so many holders, were the order random."""
    outcome: str | None = None
    """The name of the only right side, where the sequences were cut at an outcome."""
    occasions: Ints | None = None
    """With an outcome, counts in which a sequence may count again once a left side's reach has passed."""
    probabilities: Floats | None = None
    """With an outcome, the chance that it follows an occasion, allowing for those too recent to tell."""

    @cached_property
    def sizes(self) -> Ints:
        sizes, above = np.ones(len(self.counts), np.int64), self.parents
        sizes[EMPTY] = 0
        while above.any():
            sizes, above = sizes + (above != EMPTY), self.parents[above]
        return sizes

    @cached_property
    def lattice(self) -> Lattice:
        offsets = offsets_of(self.sizes)
        members, subsets = np.zeros((2, offsets[-1]), np.int32)
        for size, level in enumerate(self._levels, 1):
            parents, items = self.parents[level], self.items[level]
            own, theirs = (offsets[patterns, None] + np.arange(size - 1) for patterns in (level, parents))
            shorter = subsets[theirs]
            extended = self._extended(shorter, items[:, None])
            members[own], subsets[own] = members[theirs], np.where((shorter == EMPTY) & (size > 2), EMPTY, extended)
            members[offsets[level] + size - 1] = self.singles_of(level)
            subsets[offsets[level] + size - 1] = parents
        return Lattice(offsets, members, subsets)

    @cached_property
    def ranks(self) -> Ints:
        """The shorter patterns first, and then alphabetically."""
        by_name, ranks = np.zeros(len(self.names), np.int64), np.zeros(len(self.counts), np.int64)
        by_name[self.items[[self.singles[name] for name in sorted(self.singles)]]] = np.arange(len(self.singles))
        done = 1
        for level in self._levels:
            order = np.argsort(ranks[self.parents[level]] << 32 | by_name[self.items[level]])
            ranks[level[order]] = done + np.arange(len(level))
            done += len(level)
        return ranks

    def contents(self, itemsets: Ints) -> tuple[Ints, Ints]:
        return paths(self.parents, self.items, itemsets, self.sizes[itemsets])

    def names_of(self, itemsets: Ints) -> list[list[str]]:
        items, offsets = self.contents(itemsets)
        names = list(map(self.names.__getitem__, items.tolist()))
        return [names[first:end] for first, end in pairwise(offsets.tolist())]

    def rule_ends(self) -> Ints:
        """The patterns that make rules."""
        ends = self.parents != EMPTY
        if self.outcome is not None:
            ends &= self.items == (self.items[self.singles[self.outcome]] if self.outcome in self.singles else -1)
        return np.flatnonzero(ends)

    def singles_of(self, patterns: Ints) -> Ints:
        """The pattern that is just the last event of each."""
        return self._extended(np.zeros_like(patterns), self.items[patterns])

    def last_steps(self, patterns: Ints) -> Ints:
        """For patterns of two or more events, the pattern of just the last two."""
        return self._extended(self.singles_of(self.parents[patterns]), self.items[patterns])

    def to_arrays(self, with_lattice: bool = False) -> dict[str, Any]:
        arrays = super().to_arrays(with_lattice)
        described = {name: getattr(self, name) for name in ("delays", "p_values", "occasions", "probabilities")}
        return arrays | described | {"outcome": self.outcome, "within": self.within}

    @cached_property
    def _levels(self) -> list[Ints]:
        """The patterns of each size, from 1."""
        longest = int(self.sizes.max())
        by_size = Index(self.sizes.astype(np.min_scalar_type(longest)), longest + 1)
        return [by_size[size] for size in range(1, longest + 1)]

    @cached_property
    def _by_key(self) -> tuple[Ints, Ints]:
        keys = self.parents.astype(np.int64) << 32 | self.items
        keys[EMPTY] = -1
        order = np.argsort(keys)
        return keys[order], order

    def _extended(self, patterns: Ints, items: Ints) -> Ints:
        """Each pattern with one more item at its end, or `EMPTY` if that is not frequent."""
        (keys, order), wanted = self._by_key, patterns.astype(np.int64) << 32 | items
        places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[places] == wanted, order[places], EMPTY)


def paths(parents: Ints, events: Ints, nodes: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """The events from the root of a trie to each of some nodes, and their offsets."""
    offsets = offsets_of(lengths)
    found, places = np.empty(offsets[-1], np.int32), offsets[1:]
    while nodes.any():
        places, nodes = places[nodes != EMPTY] - 1, nodes[nodes != EMPTY]
        found[places], nodes = events[nodes], parents[nodes]
    return found, offsets
