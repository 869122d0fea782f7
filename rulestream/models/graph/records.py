"""The triples in the window, in order of arrival."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, Self

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.ontology.declared import RDF
from rulestream.rules.arrays import Bools, Ints
from rulestream.rules.relational.facts import NONE, Graph, Schema
from rulestream.rules.relational.graph.edges import ENTITY_MASK, STEP_MASK, packed, unpacked
from rulestream.rules.relational.keys import distinct, find, run_starts
from rulestream.stream.facts import CONFIRMED, REFUTED, Statement
from rulestream.stream.values.names import Vocabulary
from rulestream.stream.values.terms import is_literal_form
from rulestream.stream.windows import Clock, Window

_ROW = np.dtype(
    [("fact", "i8"), ("number", "i8"), ("time", "i8"), ("confidence", "f8"), ("types", "i4", 2), ("records", "i8")]
)
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
MOST_CLASSES = 1000
_SLACK = 100_000
_SLACK_CHARACTERS = 10_000_000
_SPARE_NAMES = 1000


class TripleWindow:
    """A retraction removes every earlier record of its fact. Those still take their places in a window of records.

    Where no record ever leaves, a fact's records share a row, with their last number and highest time and confidence.
    """

    def __init__(self, window: Window, ignore_case: bool) -> None:
        self.window, self._ignore_case = window, ignore_case
        self.clock, self.arrived, self.late = Clock(window.span), 0, 0
        self._parts, self._retractions, self._waiting = [np.empty(0, _ROW)], list[Any](), 0
        self._forget_names()

    def _forget_names(self) -> None:
        self.vocabularies = [Vocabulary(self._ignore_case) for _ in range(3)]
        self.entities, self.predicates, self.types = self.vocabularies
        self.types[None] = NONE
        self.characters = self._characters_when_tidy = 0

    def add(self, statements: Sequence[Statement]) -> None:
        """Add the statements, in parts whose names are sure to have numbers that fit a row."""
        start = 0
        while start < len(statements):
            if self._capacity() < _SPARE_NAMES:
                self.restore(**self.snapshot())
            if (capacity := self._capacity()) < 1:
                raise RulestreamError("that is more entities or predicates than a graph can hold")
            self._add(statements[start : start + capacity])
            start += capacity

    def _capacity(self) -> int:
        return min((ENTITY_MASK - 1 - len(self.entities.names)) // 2, STEP_MASK // 2 - 1 - len(self.predicates.names))

    def _add(self, statements: Sequence[Statement]) -> None:
        facts, times, retracted = zip(*statements, strict=True)
        subjects, predicates, objects, subject_types, object_types, confidences = zip(*facts, strict=True)
        rows, is_retraction = np.empty(len(facts), _ROW), np.array(retracted)
        known = [(vocabulary.names, len(vocabulary.names)) for vocabulary in self.vocabularies]
        rows["fact"] = packed(
            self.entities.encode(subjects), 2 * self.predicates.encode(predicates), self.entities.encode(objects)
        )
        rows["number"], rows["time"], rows["records"] = self.arrived + np.cumsum(~is_retraction), times, 1
        rows["confidence"] = np.nan_to_num(np.array(confidences, float), nan=1)
        rows["types"] = self.types.encode(subject_types + object_types).reshape(2, -1).T
        self.characters += sum(size_of_names(names[before:]) for names, before in known)
        self._parts.append(stated := rows[~is_retraction])
        self._retractions += [rows[is_retraction]] if any(retracted) else []
        self._advance_clock(stated)
        self.arrived = rows["number"].item(-1)
        self._waiting += len(rows)
        if self._waiting > len(self._parts[0]) + _SLACK:
            self._compact()

    def _advance_clock(self, rows: Any) -> None:
        """A verdict takes the time that the clock shows when it comes."""
        is_verdict, before = np.isin(rows["confidence"], (REFUTED, CONFIRMED)), self.clock.cutoff
        cutoffs = self.clock.advance(times := rows["time"][~is_verdict])
        self.late += int(np.count_nonzero(times < cutoffs))
        if self.window.span:
            rows["time"][is_verdict] = np.append(before, cutoffs)[np.cumsum(~is_verdict)[is_verdict]] + self.window.span

    def __len__(self) -> int:
        return int(self.rows["records"].sum())

    @property
    def rows(self) -> Any:
        """The rows, which are never changed in place, so another thread may keep them."""
        if self._waiting:
            self._compact()
        return self._parts[0]

    def snapshot(self) -> dict[str, Any]:
        rows, names = self.rows, [list(known.names) for known in self.vocabularies]
        clock = self.clock.state() if self.window.span else None
        return {"rows": rows, "names": names, "arrived": self.arrived, "clock": clock, "late": self.late}

    def restore(
        self, rows: Any, names: list[list[str]], arrived: int, clock: dict[str, Any] | None = None, late: int = 0
    ) -> Self:
        """Names that no record uses are left out. Under a window, records that shared a row become one."""
        self.clock, self.arrived, self.late = Clock(self.window.span, **clock or {}), arrived, late
        if self.window.span and not clock:
            self.clock.advance(rows["time"][np.argsort(rows["number"])])
        rows, is_merged = self._within_window(rows), "records" in rows.dtype.names
        self._forget_names()
        tables = [np.full(len(some) + 1, NONE) for some in names]
        for table, vocabulary, some, used in zip(tables, self.vocabularies, names, _used(rows, names), strict=True):
            table[:-1][used] = vocabulary.encode(compress(some, used))
        self.characters = self._characters_when_tidy = sum(size_of_names(known.names) for known in self.vocabularies)
        rows = _renumbered(rows, *tables)
        if self.window != Window() or not is_merged:
            rows["records"] = 1
        self._parts = [_merged(rows, 0) if self.window == Window() and not is_merged else rows]
        return self

    def _compact(self) -> None:
        whole = np.concatenate([part.view(np.uint8) for part in self._parts])  # or numpy copies field by field
        rows = self._within_window(whole.view(_ROW))
        if self._retractions:
            latest = np.concatenate(self._retractions)[::-1]
            facts, first = np.unique(latest["fact"], return_index=True)
            rows = rows[rows["number"] > np.append(latest["number"][first], 0)[find(facts, rows["fact"])]]
        has_lost = len(rows) < sum(map(len, self._parts)) or self._retractions
        if self.window == Window():
            rows = _merged(rows, int((rows["number"] <= self._parts[0]["number"].max(initial=0)).sum()))
        self._parts, self._retractions, self._waiting = [rows], [], 0
        if self._has_many_spellings() or (has_lost and self._has_many_unused_names(rows)):
            self.restore(**self.snapshot())

    def _within_window(self, rows: Any) -> Any:
        if self.window.records is not None:
            return rows[rows["number"] > self.arrived - self.window.records]
        return rows if self.window.span is None else rows[rows["time"] >= self.clock.cutoff]

    def _has_many_spellings(self) -> bool:
        return any(len(known) > 3 * len(known.names) + _SPARE_NAMES for known in self.vocabularies)

    def _has_many_unused_names(self, rows: Any) -> bool:
        used = _used(rows, [known.names for known in self.vocabularies])
        has_grown = self.characters > 1.25 * self._characters_when_tidy + _SLACK_CHARACTERS
        return any(len(some) > 1.5 * some.sum() + 100 or (has_grown and not some.all()) for some in used)


def size_of_names(names: Iterable[str]) -> int:
    """Their size in characters, each of which takes up to four bytes in a name that is not ASCII."""
    return sum([len(name) if name.isascii() else 4 * len(name) for name in names])


def without_unused_names(snapshot: Mapping[str, Any]) -> dict[str, Any]:
    rows, names = snapshot["rows"], snapshot["names"]
    used = _used(rows, names)
    if not all(some.all() for some in used):
        rows = _renumbered(rows, *(np.append(np.cumsum(some) - 1, NONE) for some in used))
        names = [list(compress(*pair)) for pair in zip(names, used, strict=True)]
    return {**snapshot, "rows": rows, "names": names}


def _used(rows: Any, names: Sequence[Sequence[str]]) -> list[Bools]:
    """Which names the rows use, among the entities, the predicates and the types."""
    subject, step, object = unpacked(rows["fact"])
    entities, predicates, types = used = [np.zeros(len(some) + 1, bool) for some in names]
    entities[subject] = entities[object] = predicates[step // 2] = types[rows["types"]] = True
    return [some[:-1] for some in used]


def _renumbered(rows: Any, entity: Ints, predicate: Ints, type: Ints) -> Any:
    """A copy, in which the rows of format 1 gain the field that they lack."""
    subject, step, object = unpacked(rows["fact"])
    copy = np.empty(len(rows), _ROW)
    copy[list(rows.dtype.names)] = rows
    copy["fact"], copy["types"] = packed(entity[subject], 2 * predicate[step // 2], entity[object]), type[rows["types"]]
    return copy


def stance(confidence: Any) -> Any:
    """A number from 0 that tells statements, denials, each verdict and records of no confidence apart."""
    return (np.ceil(confidence) - REFUTED).astype(np.int64)


def _merged(rows: Any, settled: int) -> Any:
    """Each repeat goes into the first row that is like it, in place. The first so many hold no repeats."""
    # A hash of the new facts passes every earlier row that may be like one, far faster than a search.
    bits = min((len(rows) - settled).bit_length() + 8, 26)
    hashes = (rows["fact"].astype(np.uint64) * _GOLDEN_RATIO) >> (64 - bits)
    is_new = np.zeros(1 << bits, bool)
    is_new[hashes[settled:]] = True
    alike = np.flatnonzero(is_new[hashes[:settled]])
    alike = np.append(alike, np.arange(settled, len(rows)))
    some = rows[alike]
    examples, group = distinct(some["fact"], *some["types"].T, stance(some["confidence"]))
    if len(examples) == len(some):
        return rows
    first = np.full(len(examples), len(rows))
    np.minimum.at(first, group, alike)
    repeats = alike != first[group]
    for name, merge in {"number": np.maximum, "time": np.maximum, "confidence": np.maximum, "records": np.add}.items():
        merge.at(rows[name], first[group[repeats]], some[name][repeats])
    return np.delete(rows, alike[repeats])


def as_graph(snapshot: Mapping[str, Any], joins: Mapping[str, str]) -> Graph:
    """The facts of a resolved snapshot, under sorted names, so that nothing depends on arrival order."""
    rows, (entities, spellings, types) = snapshot["rows"], snapshot["names"]
    rows = rows if rows["confidence"].all() else rows[rows["confidence"] > 0]
    subject, step, object = unpacked(rows["fact"])
    names = entities, [joins.get(spelling, spelling) for spelling in spellings], types
    used = _used(rows, names)
    used[2] &= ~np.fromiter(map(is_literal_form, types), bool, len(types))
    (name, entity), (predicates, predicate), (type_names, type) = map(_sorted, names, used)
    entity_type = np.full(len(name), NONE)
    np.maximum.at(entity_type, entity[np.append(subject, object)], type[rows["types"].T.ravel()])

    facts = packed(entity[subject], 2 * predicate[step // 2], entity[object])
    order = np.argsort(facts)
    starts = np.flatnonzero(run_starts(facts[order]))
    subject, step, object = unpacked(facts[order[starts]])
    confidence = np.maximum.reduceat(rows["confidence"][order], starts)
    document = np.zeros(len(name), int)
    graph = Graph(Schema(predicates, type_names), name, entity_type, document, subject, step // 2, object, confidence)
    return graph if type_names else _with_rdf_types(graph)


def _with_rdf_types(graph: Graph) -> Graph:
    """An entity with just one `rdf:type` has that as its type."""
    typing = [number for number, name in enumerate(graph.schema.predicates) if name in ("rdf:type", f"{RDF}type")]
    if not typing:
        return graph
    facts = graph.where(np.isin(graph.predicate, typing))
    facts = facts.where(np.bincount(facts.subject)[facts.subject] == 1)
    classes, number = np.unique(facts.object, return_inverse=True)
    if len(classes) > MOST_CLASSES:
        return graph
    type = graph.type.copy()
    type[facts.subject] = number
    return replace(graph, schema=replace(graph.schema, types=tuple(graph.name[one] for one in classes)), type=type)


def _sorted(names: Sequence[str], used: Bools) -> tuple[tuple[str, ...], Ints]:
    """The distinct names that are used, and a table to them. Millions of them would fill memory as a dict."""
    places = np.flatnonzero(used)
    some = np.array(names, object)[places]
    order = np.argsort(some, kind="stable")
    starts, numbers = run_starts(some[order]), np.full(len(names) + 1, NONE)
    numbers[places[order]] = np.cumsum(starts) - 1
    return tuple(some[order[starts]]), numbers
