"""Negative knowledge: what the facts of a predicate never do, or hardly ever."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from rulestream.rules.arrays import Floats, Index, Ints
from rulestream.rules.relational.facts import NONE, Graph, Schema
from rulestream.rules.relational.keys import distinct, greatest, signature
from rulestream.rules.relational.rules import Step, steps_of
from rulestream.rules.relational.syntax import readable

LEAST_CASES = 20
"""No constraint is learned from fewer."""
MOST_EXCEPTIONS = 0.1
"""The share of its cases that may break a learned constraint, since extractors err."""
MOST_OVERLAP = 0.03
"""The same share for disjoint predicates, where a few facts in common may as well be a weak rule."""
MOST_COMPARED = 500
"""Only so many of the commonest predicates are compared with each other."""
_ALIKE = 0.1
"""Two roles are of one sort of entity, if this share of the rarer has both or would be expected to."""


class Constraint(NamedTuple):
    """A role is a step's start: the subjects of a predicate or, for a step backwards, its objects.

    - `functional`: the step leads from an entity to one other at most. Backwards, that is inverse functional.
    - `disjoint`: the step and the `other` never link the same pair. With its own reverse, that is asymmetric.
    - `disjoint_roles`: no entity has both the step's role and the `other`'s.
    - `type`: an entity in the step's role has one of the `types`, if it has any. That is a domain or a range.
    """

    kind: Literal["functional", "disjoint", "disjoint_roles", "type"]
    step: Step
    other: Step | None = None
    types: tuple[str, ...] = ()
    cases: int = 0
    """How many entities or pairs could have broken it."""
    exceptions: int = 0
    declared: bool = False

    @property
    def name(self) -> str:
        """Its kind, in the words of OWL where that has them."""
        if self.kind == "functional":
            return "inverse functional" if self.step.backwards else "functional"
        if self.kind == "type":
            return "range" if self.step.backwards else "domain"
        is_asymmetric = self.kind == "disjoint" and self.other and self.other.predicate == self.step.predicate
        return "asymmetric" if is_asymmetric else self.kind.replace("_", " ")

    @property
    def text(self) -> str:
        """What it forbids, as in `never mother(X, Y), mother(X, Z)`."""
        if self.kind == "type":
            second = f"X not {' or '.join(map(readable, self.types))}"
        else:
            second = _atom(self.other or self.step, "Y" if self.kind == "disjoint" else "Z")
        return f"never {_atom(self.step, 'Y')}, {second}"

    @property
    def exception_rate(self) -> float:
        """The chance that a new case breaks it, by Laplace's rule. A declared constraint has no exceptions."""
        return 0.0 if self.declared else (self.exceptions + 1) / (self.cases + 2)

    def row(self) -> dict[str, Any]:
        evidence = {"cases": self.cases, "exceptions": self.exceptions, "declared": self.declared}
        return {"constraint": self.text, "kind": self.name, "predicate": self.step.predicate} | evidence

    def orientations(self) -> set[tuple[Step, Step]]:
        """Each step that can break it, with the step of the fact that it would then conflict with."""
        step, other = self.step, self.other or self.step
        pairs = {(step, other), (other, step)}
        return pairs | {(one.reversed, two.reversed) for one, two in pairs} if self.kind == "disjoint" else pairs


def _atom(step: Step, end: str) -> str:
    return f"{readable(step.predicate)}({end}, X)" if step.backwards else f"{readable(step.predicate)}(X, {end})"


FUNCTIONAL, DISJOINT, DISJOINT_ROLES, TYPE = range(4)
_KIND_NUMBERS = {"functional": FUNCTIONAL, "disjoint": DISJOINT, "disjoint_roles": DISJOINT_ROLES, "type": TYPE}


class ConstraintTable(NamedTuple):
    """Constraints numbered for a schema, in order of step. A row says what conflicts with an edge of that step."""

    step: Ints
    kind: Ints
    other: Ints
    """The step of the conflicting fact, or a type that is ruled out."""
    constraint: Ints
    """Its place among the constraints."""


@dataclass(frozen=True)
class Constraints:
    """Constraints by name, so they hold for any facts.

    >>> mother = Constraint("functional", Step("mother"), declared=True)
    >>> Constraints((mother,)).rows()[0]["constraint"]
    'never mother(X, Y), mother(X, Z)'
    """

    items: tuple[Constraint, ...] = ()

    @classmethod
    def learn(cls, graph: Graph) -> Self:
        """Those that the facts of one graph, or of a batch of documents, bear out."""
        source, step, target, _ = _edges(graph)
        example, group = distinct(source, step)
        entity, role, degree = source[example], step[example], np.bincount(group)
        learned = (
            *_functional(graph.schema, role, degree),
            *_typed(graph.schema, role, graph.type[entity]),
            *_disjoint(graph, source, step, target),
        )
        return cls(learned)

    @classmethod
    def restore(cls, stored: Iterable[list[Any]]) -> Self:
        """From the JSON of `stored`."""
        rows = (
            Constraint(kind, Step(*step), other and Step(*other), tuple(types), *evidence)
            for kind, step, other, types, *evidence in stored
        )
        return cls(tuple(rows))

    def stored(self) -> list[list[Any]]:
        return [
            [kind, list(step), other and list(other), list(types), *evidence]
            for kind, step, other, types, *evidence in self.items
        ]

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Constraint]:
        return iter(self.items)

    def __getitem__(self, place: int) -> Constraint:
        return self.items[place]

    def __or__(self, other: "Constraints") -> "Constraints":
        """The constraints of both. Where both have one, the other's stands, so write `learned | declared`."""
        by_meaning = {(one.kind, frozenset(one.orientations())): one for one in self.items + other.items}
        return Constraints(tuple(by_meaning.values()))

    @property
    def declared(self) -> "Constraints":
        return Constraints(tuple(constraint for constraint in self.items if constraint.declared))

    @property
    def exception_rates(self) -> Floats:
        return np.array([constraint.exception_rate for constraint in self.items], float)

    def rows(self) -> list[dict[str, Any]]:
        """A row for each, to list beside the rules: the declared first, then by kind, then the best supported."""
        ordered = sorted(self.items, key=lambda one: (not one.declared, _KIND_NUMBERS[one.kind], -one.cases))
        return [constraint.row() for constraint in ordered]

    def table(self, schema: Schema) -> ConstraintTable:
        """Without the constraints on predicates that the schema lacks."""
        predicates, rows = {name: number for number, name in enumerate(schema.predicates)}, []
        for place, constraint in enumerate(self.items):
            for pair in constraint.orientations():
                if all(one.predicate in predicates for one in pair):
                    step, other = (2 * predicates[one.predicate] + one.backwards for one in pair)
                    others = [other]
                    if constraint.kind == "type":
                        others = [number for number, name in enumerate(schema.types) if name not in constraint.types]
                    rows += [(step, _KIND_NUMBERS[constraint.kind], other, place) for other in others]
        return ConstraintTable(*np.array(sorted(rows), np.int64).reshape(-1, 4).T.copy())


class Violations(NamedTuple):
    """A row for each constraint that a candidate breaks."""

    candidate: Ints
    constraint: Ints
    fact: Ints
    """The place in the graph of a fact that it conflicts with, or NONE if an entity's type is wrong."""


class ConstraintChecker:
    """Finds what some facts of a graph's entities would conflict with. A stated fact never conflicts with itself."""

    def __init__(self, constraints: Constraints, graph: Graph) -> None:
        self._graph, self._table = graph, constraints.table(graph.schema)
        self._rows = Index(self._table.step, 2 * len(graph.schema.predicates))
        source, step, target, fact = _edges(graph)
        keys = self._key(source, step, target)
        order = np.argsort(keys)
        self._keys, self._fact = np.append(keys[order], [np.iinfo(np.int64).max] * 2), np.append(fact[order], NONE)
        self._signature = np.zeros(len(graph.type), np.int64)
        np.bitwise_or.at(self._signature, source, signature(step))
        self._needed = signature(np.where(self._table.kind == TYPE, NONE, self._table.other))

    def violations(self, subject: Ints, predicate: Ints, object: Ints) -> Violations:
        """The candidates are numbered as the graph's facts are."""
        edge, row = self._rows.join(np.append(2 * predicate, 2 * predicate + 1))
        sources = np.append(subject, object)
        likely = np.flatnonzero(self._needed[row] & (~self._signature[sources])[edge] == 0)  # cheaper than the search
        edge, row = edge[likely], row[likely]
        source, target = sources[edge], np.append(object, subject)[edge]
        step, kind, other, constraint = (column[row] for column in self._table)
        # A conflicting fact has a key from `low` up to `high`.
        low = self._key(source, other, np.where(kind == DISJOINT, target, 0))
        high = low + np.where(kind == DISJOINT, 1, len(self._graph.type))
        place = np.searchsorted(self._keys, low)
        place += self._keys[place] == self._key(source, step, target)
        is_broken = np.where(kind == TYPE, self._graph.type[source] == other, self._keys[place] < high)
        is_broken &= (kind != DISJOINT) | (step % 2 == 0)  # a pair is the same from its other end
        fact = np.where(kind[is_broken] == TYPE, NONE, self._fact.take(place[is_broken], mode="clip"))
        return Violations(edge[is_broken] % max(len(subject), 1), constraint[is_broken], fact)

    def _key(self, source: Ints, step: Ints, target: Ints) -> Ints:
        steps, entities = 2 * len(self._graph.schema.predicates), len(self._graph.type)
        return np.asarray((source.astype(np.int64) * steps + step) * entities + target)


def _edges(graph: Graph) -> tuple[Ints, Ints, Ints, Ints]:
    """The source, step, target and fact of each edge. A fact is an edge each way, unless it is a loop."""
    fact = np.flatnonzero((graph.subject != graph.object) & (graph.confidence > 0))
    subject, step, object = graph.subject[fact], 2 * graph.predicate[fact], graph.object[fact]
    return np.append(subject, object), np.append(step, step + 1), np.append(object, subject), np.tile(fact, 2)


def _functional(schema: Schema, role: Ints, degree: Ints) -> Iterator[Constraint]:
    cases, exceptions = np.bincount(role), np.bincount(role, degree > 1).astype(int)
    for step in np.flatnonzero((cases >= LEAST_CASES) & (exceptions <= MOST_EXCEPTIONS * cases)).tolist():
        yield Constraint("functional", steps_of(schema, [step])[0], None, (), cases.item(step), exceptions.item(step))


def _typed(schema: Schema, role: Ints, type: Ints) -> Iterator[Constraint]:
    """A role rules out each type as rare as `MOST_OVERLAP`, while those together are within `MOST_EXCEPTIONS`."""
    role, type = role[type != NONE], type[type != NONE]
    of_role = Index(role, 0)
    for step in np.flatnonzero(of_role.sizes >= LEAST_CASES).tolist():
        types, counts = np.unique(type[of_role[step]], return_counts=True)
        order, cases = np.argsort(counts, kind="stable"), int(counts.sum())
        is_rare = counts[order] <= max(MOST_OVERLAP * cases, 1)  # one error must not cost a small role its constraint
        is_rare &= np.cumsum(counts[order]) <= MOST_EXCEPTIONS * cases
        allowed = tuple(schema.types[number] for number in np.sort(types[order[~is_rare]]))
        if len(allowed) < len(schema.types):
            yield Constraint(
                "type", steps_of(schema, [step])[0], None, allowed, cases, int(counts[order[is_rare]].sum())
            )


def _disjoint(graph: Graph, source: Ints, step: Ints, target: Ints) -> Iterator[Constraint]:
    """Only between alike roles, since it goes without saying that no town is a language."""
    common = greatest(np.bincount(step // 2), 2 * LEAST_CASES, MOST_COMPARED)
    steps = np.column_stack([2 * common, 2 * common + 1]).ravel()
    named, kept = steps_of(graph.schema, steps.tolist()), np.isin(step, steps)
    source, step, target = source[kept], np.searchsorted(steps, step[kept]), target[kept]

    both = _overlaps(source, step, len(steps))
    expected, rarer = _expected_overlaps(both), np.minimum.outer(both.diagonal(), both.diagonal())
    alike = np.maximum(both, expected) >= _ALIKE * rarer
    is_disjoint = alike & (expected >= LEAST_CASES) & (both <= MOST_OVERLAP * expected)
    for one, other in np.argwhere(np.triu(is_disjoint, 1)).tolist():
        yield Constraint("disjoint_roles", named[one], named[other], (), rarer.item(one, other), both.item(one, other))

    both, reverse = _overlaps(distinct(source, target)[1], step, len(steps)), np.arange(len(steps)) ^ 1
    rarer = np.minimum.outer(both.diagonal(), both.diagonal())
    is_disjoint = alike & alike[reverse][:, reverse] & (both <= MOST_OVERLAP * rarer)
    is_disjoint[1::2] = False  # each says the same as one with both steps reversed
    for one, other in np.argwhere(np.triu(is_disjoint, 1)).tolist():
        yield Constraint("disjoint", named[one], named[other], (), rarer.item(one, other), both.item(one, other))


def _overlaps(owner: Ints, step: Ints, steps: int) -> Ints:
    """For each two steps, how many owners have both."""
    from scipy import sparse  # a reader never learns, and so never loads it

    has = sparse.csr_array((np.ones(len(step), bool), (owner, step)), (owner.max(initial=0) + 1, steps)).astype(int)
    return np.asarray((has.T @ has).toarray())


def _expected_overlaps(both: Ints) -> Floats:
    """How many entities would have two roles, were those independent among the entities of a typical third role."""
    size = both.diagonal()
    third = both - np.diag(size)
    expected = (third / size) @ third * (size / np.maximum(third.sum(axis=1), 1))[:, None]
    return np.asarray(np.minimum(expected, expected.T))
