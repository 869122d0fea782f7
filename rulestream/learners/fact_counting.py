"""Counting any number of documents in bounded memory, and knowing beforehand how much room their counts take."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import inf
from typing import Self

import numpy as np

from rulestream.learners.fact_spelling import case_remark
from rulestream.rules.arrays import Ints
from rulestream.rules.relational.counts import Counts, TooDenseError, size_of_name
from rulestream.rules.relational.graph import NONE, Graph, Schema
from rulestream.rules.relational.paths import PATHS_PER_DOCUMENT, hubs
from rulestream.stream.facts import Document, graph_of, in_batches

MAX_COUNTS = 4_000_000
SHARE = 10
"""A document may take one part in so many of the room that is left, so large ones leave room for small ones."""

_PATHS_PER_BATCH = 700_000
_MOST_CHANGES = 200_000
_ROW = np.dtype([("", np.int32)] * 6)


@dataclass
class Counting:
    counts: Counts = field(default_factory=Counts)
    largest: int = 0
    """No one document's counts have a greater size."""
    problem: str | None = None
    """Why some were not counted."""
    remarks: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, documents: Iterable[Document], ignore_case: bool, largest: float = inf) -> Self:
        """It gives up where the counts of one batch are larger than `largest`, or all are ten times that."""
        counting, sums = cls(), list[Counts]()
        for batch in in_batches(documents, _PATHS_PER_BATCH):
            for counts in counting._parts(batch, ignore_case):
                counting.largest = max(counting.largest, size := counts.size)
                if size > largest or sum(len(some.count) for some in sums) > SHARE * largest:
                    counting.problem = f"it has {size:,} counts, and a document may have {largest:,}"
                    return counting
                while sums and len(sums[-1].count) < 4 * len(counts.count):  # a large sum is seldom sorted again
                    counts += sums.pop()
                sums.append(counts)
        counting.counts = sum(reversed(sums), Counts())
        return counting

    def _parts(self, batch: list[Document], ignore_case: bool) -> Iterator[Counts]:
        graph = graph_of([document.facts for document in batch], ignore_case)
        try:
            counts = Counts.of(graph)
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
        for hub in hubs(graph).nonzero()[0][:1]:
            self.remarks["hub"] = (
                f"No path goes through {graph.name[hub]!r:.100}, nor any other entity with so many neighbours that "
                f"its document could have over {PATHS_PER_DOCUMENT:,} paths."
            )
        for remark in case_remark({*graph.name, *graph.schema.predicates}) if "case" not in self.remarks else ():
            self.remarks["case"] = remark


class Quota:
    """The size of some counts as single documents come and go, without a pass over all of them for each."""

    def __init__(self, counts: Counts) -> None:
        self.size = counts.size
        self._start_from(counts)

    def growth(self, counts: Counts) -> int:
        """What adding these would add to the size."""
        return self._growth(counts, self._rows(counts))

    def add(self, counts: Counts) -> None:
        rows = self._rows(counts)
        self.size += self._growth(counts, rows)
        self._changes.update(dict(zip(_keys(rows), counts.count.tolist(), strict=True)))
        for uses, more in zip(self._uses, counts.uses(), strict=True):
            uses.update(more)
        if len(self._changes) > _MOST_CHANGES:
            rows = np.frombuffer(b"".join(self._changes), np.int32).reshape(-1, 6)
            schema, count = Schema(*map(tuple, self._numbers)), np.array(list(self._changes.values()))
            self._start_from(self._base + Counts(schema, rows, count))

    def _start_from(self, counts: Counts) -> None:
        self._base, self._changes, self._uses = counts, Counter[bytes](), [Counter(some) for some in counts.uses()]
        names = counts.schema.predicates, counts.schema.types
        self._numbers = [{name: number for number, name in enumerate(some)} for some in names]

    def _rows(self, counts: Counts) -> Ints:
        """Numbered as the base is, with new names after its own."""
        predicates, types = (
            np.array([*(numbers.setdefault(name, len(numbers)) for name in names), NONE])
            for numbers, names in zip(self._numbers, (counts.schema.predicates, counts.schema.types), strict=True)
        )
        return counts.renumbered(predicates, types)

    def _growth(self, counts: Counts, rows: Ints) -> int:
        held = np.array([self._changes[key] for key in _keys(rows)], np.int64)
        if len(base := np.ascontiguousarray(self._base.rows)):
            place = np.searchsorted(base.view(_ROW).ravel(), rows.view(_ROW).ravel()).clip(max=len(base) - 1)
            held += self._base.count[place] * (base[place] == rows).all(axis=1)
        growth = int(np.count_nonzero(held + counts.count) - np.count_nonzero(held))
        for uses, more in zip(self._uses, counts.uses(), strict=True):
            growth += sum(size_of_name(name) * (bool(uses[name] + n) - bool(uses[name])) for name, n in more.items())
        return growth


def _keys(rows: Ints) -> list[bytes]:
    keys: list[bytes] = rows.view(f"V{_ROW.itemsize}").ravel().tolist()
    return keys
