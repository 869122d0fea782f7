"""Association rules as columns of itemset numbers, and how they derive from the itemsets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.association.itemsets import EMPTY, Itemsets
from rulestream.rules.fisher import significant
from rulestream.rules.measures import Contingency, measure_named

CHUNK_ITEMSETS = 1 << 15


@dataclass(frozen=True, eq=False)
class Rules:
    """Each rule says: a record with the itemset `left` has the itemset `right` or, if `negated`, lacks it."""

    itemsets: Itemsets
    both: Ints
    left: Ints
    right: Ints
    negated: Bools

    @classmethod
    def positive(cls, itemsets: Itemsets, both: Ints, left: Ints, right: Ints) -> Self:
        return cls(itemsets, both, left, right, np.zeros(len(both), np.bool_))

    @classmethod
    def join(cls, itemsets: Itemsets, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = zip(*((part.both, part.left, part.right, part.negated) for part in parts), strict=True)
        return cls(itemsets, *map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.both)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        if isinstance(rows, np.ndarray) and rows.dtype == np.bool_:
            rows = np.flatnonzero(rows)
        return type(self)(self.itemsets, self.both[rows], self.left[rows], self.right[rows], self.negated[rows])

    def without_giants(self) -> "Rules":
        """The same rules, counted without any giant baskets that were set aside."""
        return replace(self, itemsets=self.itemsets.without_giants) if self.itemsets.giants else self

    def spelt(self) -> list[str]:
        """Each rule as text."""
        sides = zip(*map(self.itemsets.names_of, (self.left, self.right)), self.negated.tolist(), strict=True)
        return [f"{', '.join(left)} → {'not ' * negated}{', '.join(right)}" for left, right, negated in sides]

    def negation(self) -> "Rules":
        return Rules(self.itemsets, self.both, self.left, self.right, ~self.negated)

    @cached_property
    def table(self) -> Contingency:
        both, left, right = map(self.itemsets.counts.take, (self.both, self.left, self.right))
        records = self.itemsets.records
        if self.negated.any():
            both, right = np.where(self.negated, left - both, both), np.where(self.negated, records - right, right)
        return Contingency(both, left, right, records)

    @property
    def confidence(self) -> Floats:
        """Equal fractions give equal floats, and unequal ones differ while the counts are below 94 million."""
        return np.asarray(self.table.both / self.table.left)

    def measure(self, name: str) -> Floats:
        match measure_named(name, "improvement", "value"):
            case "improvement":
                return self.confidence - self._best_general_confidence()
            case "value":  # what the sales of the right side beyond chance bring in; below chance, what they lose
                extra = self.table.measure("leverage") * self.itemsets.records
                return np.where(self.negated, -extra, extra) * self.itemsets.spent_on(self.right)
        return self.table.measure(name)

    def productive(self) -> Bools:
        """Whether each rule is more confident than every rule with a subset of its left side."""
        # Nearly all the redundant ones fail against a rule with one item fewer, which is far cheaper to find out.
        passing, confidence = np.ones(len(self), np.bool_), self.confidence
        for rows, general in self._generalisations(passing):
            passing[rows] = confidence[rows] > general.confidence
        passing[passing] = self[passing].measure("improvement") > 0
        return passing

    def significant(self, level: float) -> Bools:
        """Whether each item on the left matters, by a Fisher test among the records that hold the other items."""
        passing = np.ones(len(self), np.bool_)
        for rows, general in self._generalisations(passing):
            within = Contingency(self.table.both[rows], self.table.left[rows], general.table.both, general.table.left)
            passing[rows] = significant(*within.cells(), level)
        return passing

    def _best_general_confidence(self) -> Floats:
        best = np.full(len(self), -np.inf)
        if steps := list(self._generalisations(np.ones(len(self), np.bool_))):
            general = self.join(self.itemsets, [rules for _, rules in steps])
            keys = (general.left.astype(np.int64) << 32 | general.right) << 1 | general.negated
            _, first, places = np.unique(keys, return_index=True, return_inverse=True)
            distinct = general[first]
            theirs = np.maximum(distinct.confidence, distinct._best_general_confidence())
            np.maximum.at(best, np.concatenate([rows for rows, _ in steps]), theirs[places])
        return best

    def _generalisations(self, wanted: Bools) -> Iterator[tuple[Ints, "Rules"]]:
        """For each position on the left: the rows that are still `wanted`, and their rules without that item."""
        itemsets, rows = self.itemsets, np.arange(len(self))
        left_sizes = itemsets.sizes[self.left]
        for position in range(left_sizes.max(initial=0)):
            rows = rows[wanted[rows] & (left_sizes[rows] > position)]
            rules = self[rows]
            # The item comes later in the whole itemset, by as many places as there are earlier items on the right.
            dropped, within_both = itemsets.member(rules.left, position), np.full(len(rows), position)
            while (behind := itemsets.member(rules.both, within_both) != dropped).any():
                within_both += behind
            both, left = itemsets.without(rules.both, within_both), itemsets.without(rules.left, position)
            yield rows, Rules(itemsets, both, left, rules.right, rules.negated)


def derive(itemsets: Itemsets, most_right: int = 1) -> Iterator[Rules]:
    """Every way to split an itemset into two sides, a chunk at a time, since rules can far outnumber itemsets."""
    offsets, members, subsets = itemsets.lattice
    for first in range(0, len(itemsets.counts), CHUNK_ITEMSETS):
        sizes = itemsets.sizes[first : first + CHUNK_ITEMSETS]
        numbers = np.arange(first, first + len(sizes), dtype=np.int32)
        entries = slice(offsets[first], offsets[first + len(sizes)])
        split = subsets[entries] != EMPTY
        both = np.repeat(numbers, np.where(sizes > 1, sizes, 0))
        yield Rules.positive(itemsets, both, subsets[entries][split], members[entries][split])
        for size in range(3, sizes.max() + 1 if most_right > 1 else 0):
            yield from _split_wider(itemsets, numbers[sizes == size], size, most_right)


def _split_wider(itemsets: Itemsets, both: Ints, size: int, most_right: int) -> Iterator[Rules]:
    for right_size in range(2, min(most_right, size - 1) + 1):
        for moved in combinations(range(size), right_size):
            left = right = both
            for position in reversed(range(size)):
                if position in moved:
                    left = itemsets.without(left, position)
                else:
                    right = itemsets.without(right, position)
            yield Rules.positive(itemsets, both, left, right)
