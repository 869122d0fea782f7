"""The triples in the window, in order of arrival and with their repeats."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.rules.arrays import Ints
from rulestream.rules.relational.graph import NONE, Graph, Schema, numbers_among
from rulestream.rules.relational.keys import find, run_starts
from rulestream.rules.relational.shared.edges import MAX_ENTITIES, MAX_PREDICATES, packed, unpacked
from rulestream.stream.facts import Statement
from rulestream.stream.names import Vocabulary
from rulestream.stream.times import NO_TIME
from rulestream.stream.windows import Window

_ROW = np.dtype([("fact", "i8"), ("number", "i8"), ("time", "i8"), ("confidence", "f8"), ("types", "i4", 2)])
_SLACK = 100_000


class Records:
    """A retraction removes every earlier record of its fact. Those still take their places in a window of records."""

    def __init__(self, window: Window, ignore_case: bool) -> None:
        self._window, self._ignore_case = window, ignore_case
        self.entities, self.predicates, self.types = (Vocabulary(ignore_case) for _ in range(3))
        self._arrived, self._newest, self._waiting = 0, NO_TIME, 0
        self._parts, self._retractions = [np.empty(0, _ROW)], list[Any]()

    def add(self, statements: Sequence[Statement]) -> None:
        if not statements:
            return
        facts, times, retracted = zip(*statements, strict=True)
        subjects, predicates, objects, subject_types, object_types, confidences = zip(*facts, strict=True)
        rows, is_retraction = np.empty(len(facts), _ROW), np.array(retracted)
        rows["fact"] = packed(
            self.entities.encode(subjects), 2 * self.predicates.encode(predicates), self.entities.encode(objects)
        )
        rows["number"], rows["time"] = self._arrived + np.cumsum(~is_retraction), times
        rows["confidence"] = np.nan_to_num(np.array(confidences, float), nan=1)
        self.types[None] = NONE
        rows["types"] = self.types.encode(subject_types + object_types).reshape(2, -1).T
        if len(self.entities.names) > MAX_ENTITIES or len(self.predicates.names) > MAX_PREDICATES:
            raise RulestreamError(
                f"a graph holds at most {MAX_ENTITIES:,} entities and {MAX_PREDICATES:,} predicates; narrow --window"
            )
        self._parts.append(rows[~is_retraction])
        self._retractions += [rows[is_retraction]] if any(retracted) else []
        self._arrived, self._newest = rows["number"].item(-1), max(self._newest, *times)
        self._waiting += len(rows)
        if self._waiting > len(self._parts[0]) + _SLACK:
            self._settle()

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def rows(self) -> Any:
        """Never changed in place, so another thread may keep them."""
        if self._waiting:
            self._settle()
        return self._parts[0]

    def snapshot(self) -> dict[str, Any]:
        rows, names = self.rows, [list(known.names) for known in (self.entities, self.predicates, self.types)]
        return {"rows": rows, "names": names, "arrived": self._arrived, "newest": self._newest}

    def restore(self, rows: Any, names: list[list[str]], arrived: int, newest: int) -> Self:
        """Names that no record uses are left out."""
        subject, step, object = unpacked(rows["fact"])
        self.entities, self.predicates, self.types = known = [Vocabulary(self._ignore_case) for _ in range(3)]
        used = np.append(subject, object), step // 2, rows["types"][rows["types"] != NONE]
        entity, predicate, type = map(_renumbered, known, names, used)
        rows = rows.copy()
        rows["fact"], rows["types"] = (
            packed(entity[subject], 2 * predicate[step // 2], entity[object]),
            type[rows["types"]],
        )
        self._arrived, self._newest = arrived, newest
        self._parts = [self._within_window(rows)]
        return self

    def _settle(self) -> None:
        whole = np.concatenate([part.view(np.uint8) for part in self._parts])  # or numpy copies field by field
        rows = self._within_window(whole.view(_ROW))
        if self._retractions:
            latest = np.concatenate(self._retractions)[::-1]
            facts, first = np.unique(latest["fact"], return_index=True)
            rows = rows[rows["number"] > np.append(latest["number"][first], 0)[find(facts, rows["fact"])]]
        has_lost = len(rows) < sum(map(len, self._parts)) or self._retractions
        self._parts, self._retractions, self._waiting = [rows], [], 0
        if has_lost and self._has_many_unused_names(rows):
            self.restore(**self.snapshot())

    def _within_window(self, rows: Any) -> Any:
        if self._window.records is not None:
            return rows[np.searchsorted(rows["number"], self._arrived - self._window.records, "right") :]
        return rows if self._window.span is None else rows[rows["time"] >= self._window.cutoff(self._newest)]

    def _has_many_unused_names(self, rows: Any) -> bool:
        subject, step, object = unpacked(rows["fact"])
        used = (
            (self.entities, np.append(subject, object)),
            (self.predicates, step),
            (self.types, rows["types"].ravel() + 1),
        )
        return any(len(known.names) > 1.5 * np.count_nonzero(np.bincount(numbers)) + 100 for known, numbers in used)


def _renumbered(vocabulary: Vocabulary, names: list[str], used: Ints) -> Ints:
    numbers, kept = np.full(len(names) + 1, NONE), np.flatnonzero(np.bincount(used))
    numbers[kept] = vocabulary.encode(map(names.__getitem__, kept.tolist()))
    return numbers


def as_graph(snapshot: Mapping[str, Any], joins: Mapping[str, str]) -> Graph:
    """Its names are sorted, so nothing depends on arrival order. A repeated fact keeps its highest confidence."""
    rows, (entities, spellings, types) = snapshot["rows"], snapshot["names"]
    rows = rows[rows["confidence"] > 0]
    subject, step, object = unpacked(rows["fact"])
    name, entity = _sorted(entities, np.append(subject, object))
    predicates, predicate = _sorted([joins.get(spelling, spelling) for spelling in spellings], step // 2)
    type_names, type = _sorted(types, rows["types"][rows["types"] != NONE])
    entity_type = np.full(len(name), NONE)
    np.maximum.at(entity_type, entity[np.append(subject, object)], type[rows["types"].T.ravel()])

    facts = packed(entity[subject], 2 * predicate[step // 2], entity[object])
    order = np.argsort(facts)
    starts = np.flatnonzero(run_starts(facts[order]))
    subject, step, object = unpacked(facts[order[starts]])
    confidence = np.maximum.reduceat(rows["confidence"][order], starts)
    document = np.zeros(len(name), int)
    return Graph(Schema(predicates, type_names), name, entity_type, document, subject, step // 2, object, confidence)


def _sorted(names: Sequence[str], used: Ints) -> tuple[tuple[str, ...], Ints]:
    kept = tuple(sorted(set(map(names.__getitem__, np.flatnonzero(np.bincount(used)).tolist()))))
    return kept, numbers_among(names, kept)
