"""Counting any number of documents in bounded memory, and knowing beforehand how large their counts will be."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple, Self

import numpy as np

from rulestream.models.facts.spelling import case_remark
from rulestream.rules.arrays import Ints
from rulestream.rules.relational.counts import RuleCounts, TooDenseError, size_of_name
from rulestream.rules.relational.facts import NONE, Graph
from rulestream.rules.relational.keys import find
from rulestream.rules.relational.paths import PATHS_PER_DOCUMENT, hubs
from rulestream.stream.facts import Document, graph_of, in_batches

MAX_COUNTS = 4_000_000
FREE_SPACE_PARTS = 10
"""A document may take one of this many parts of the free space, so large ones leave some for small ones."""

_PATHS_PER_BATCH = 700_000
_MOST_NEW_ROWS = 200_000


@dataclass
class CountingResult:
    counts: RuleCounts = field(default_factory=RuleCounts)
    largest: int = 0
    """No one document's counts have a greater size."""
    problem: str | None = None
    """Why some documents were not counted."""
    remarks: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, documents: Iterable[Document], ignore_case: bool, largest: float = inf) -> Self:
        """Counting stops where the counts of one batch are larger than `largest`, or all are ten times that."""
        counted, sums = cls(), list[RuleCounts]()
        for batch in in_batches(documents, _PATHS_PER_BATCH):
            for counts in counted._parts(batch, ignore_case):
                counted.largest = max(counted.largest, size := counts.size)
                if size > largest or sum(len(some.count) for some in sums) > FREE_SPACE_PARTS * largest:
                    counted.problem = f"it has {size:,} counts, and a document may have {largest:,}"
                    return counted
                while sums and len(sums[-1].count) < 4 * len(counts.count):  # a large sum is seldom sorted again
                    counts += sums.pop()
                sums.append(counts)
        counted.counts = sum(reversed(sums), RuleCounts())
        return counted

    def _parts(self, batch: list[Document], ignore_case: bool) -> Iterator[RuleCounts]:
        graph = graph_of([document.facts for document in batch], ignore_case)
        try:
            counts = RuleCounts.of(graph)
        except TooDenseError as error:
            problem = str(error)
        else:
            self._remark_on(graph)
            yield counts
            return
        if len(batch) == 1:
            self.problem = problem
            self.remarks["dense"] = f"The document {batch[0].id!r:.100} is not counted: {problem}."
            return
        for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
            yield from self._parts(half, ignore_case)

    def _remark_on(self, graph: Graph) -> None:
        if (is_hub := hubs(graph)).any():
            hub = int(is_hub.argmax())
            self.remarks["hub"] = (
                f"No path goes through {graph.name[hub]!r:.100}, nor any other entity with so many neighbours that "
                f"its document could have over {PATHS_PER_DOCUMENT:,} paths."
            )
        for remark in case_remark({*graph.name, *graph.schema.predicates}) if "case" not in self.remarks else ():
            self.remarks["case"] = remark


class SizeTracker:
    """The size of some counts as single documents come and go, without a pass over all of them for each."""

    def __init__(self, counts: RuleCounts) -> None:
        self.size, self._uses = counts.size, [Counter(some) for some in counts.uses()]
        names = counts.schema.predicates, counts.schema.types
        self._numbers = [{name: number for number, name in enumerate(some)} for some in names]
        self._old = _SortedCounts(_keys(counts.rows), counts.count.copy())
        self._new = _SortedCounts(self._old.keys[:0], self._old.totals[:0])

    def add(self, counts: RuleCounts, limit: float = inf) -> int:
        """Returns what the counts add to the size. If that is more than `limit`, they are not added."""
        keys, uses = self._keys(counts), counts.uses()
        order = np.argsort(keys)
        keys, count = keys[order], counts.count[order]
        old, new = find(self._old.keys, keys), find(self._new.keys, keys)
        held = np.zeros(len(keys), np.int64)
        held[old >= 0], held[new >= 0] = self._old.totals[old[old >= 0]], self._new.totals[new[new >= 0]]
        growth = int(np.count_nonzero(held + count) - np.count_nonzero(held))
        for own, more in zip(self._uses, uses, strict=True):
            growth += sum(size_of_name(name) * (bool(own[name] + n) - bool(own[name])) for name, n in more.items())
        if growth > limit:
            return growth
        self.size += growth
        for own, more in zip(self._uses, uses, strict=True):
            own.update(more)
        for table, place in ((self._old, old), (self._new, new)):
            table.totals[place[place >= 0]] += count[place >= 0]
        fresh = (old < 0) & (new < 0)
        self._new = self._new.merged(_SortedCounts(keys[fresh], count[fresh]))
        if len(self._new.keys) > _MOST_NEW_ROWS:
            self._old, self._new = self._old.merged(self._new), _SortedCounts(keys[:0], count[:0])
        return growth

    def _keys(self, counts: RuleCounts) -> Any:
        """New names are numbered after the known ones."""
        predicates, types = (
            np.array([*(numbers.setdefault(name, len(numbers)) for name in names), NONE])
            for numbers, names in zip(self._numbers, (counts.schema.predicates, counts.schema.types), strict=True)
        )
        return _keys(counts.renumbered(predicates, types))


class _SortedCounts(NamedTuple):
    keys: Any
    """Sorted."""
    totals: Ints

    def merged(self, other: "_SortedCounts") -> "_SortedCounts":
        """Both tables, without the rows that have fallen to 0."""
        keys, count = self if self.totals.all() else (column[self.totals != 0] for column in self)
        places = np.searchsorted(keys, other.keys)
        return _SortedCounts(np.insert(keys, places, other.keys), np.insert(count, places, other.totals))


def _keys(rows: Ints) -> Any:
    """Each row as bytes that sort as it does."""
    return (rows + 1).astype(">u4", order="C").view("S24").ravel()
