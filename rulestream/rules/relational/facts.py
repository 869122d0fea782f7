"""Facts as a graph. The documents of a batch share no entity, so one pass over the arrays serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.keys import distinct

NONE = -1
"""No type, any type, or no further step."""


@dataclass(frozen=True)
class Schema:
    """The names behind the numbers of predicates and types. They are sorted, so no result depends on arrival order."""

    predicates: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    entities: tuple[str, ...] = ()
    """Those that rules may name as constants."""

    def __or__(self, other: "Schema") -> "Schema":
        ours, theirs = self.entities, other.entities  # there may be millions
        entities = _union(ours, theirs) if ours and theirs and ours != theirs else (ours or theirs)
        return Schema(_union(self.predicates, other.predicates), _union(self.types, other.types), entities)

    def numbers_in(self, other: "Schema") -> tuple[Ints, Ints]:
        """Tables from these predicates and types to the other schema's. NONE stays NONE, as do names that it lacks."""
        return numbers_among(self.predicates, other.predicates), numbers_among(self.types, other.types)


def _union(ours: tuple[str, ...], theirs: tuple[str, ...]) -> tuple[str, ...]:
    """Sorted runs are merged in one pass."""
    return tuple(name for name, _ in groupby(sorted(ours + theirs)))


def numbers_among(names: Sequence[str], others: Sequence[str]) -> Ints:
    if not names or names == others:
        return np.append(np.arange(len(names)), NONE)
    places = {name: place for place, name in enumerate(others)}
    return np.array([*(places.get(name, NONE) for name in names), NONE])


@dataclass(frozen=True)
class Graph:
    schema: Schema
    # One for each entity:
    name: Sequence[str]
    type: Ints
    document: Ints
    # One for each fact, none repeated:
    subject: Ints
    predicate: Ints
    object: Ints
    confidence: Floats

    def __len__(self) -> int:
        return len(self.subject)

    def where(self, chosen: Bools | Ints) -> Self:
        """The same entities with only some of the facts."""
        subject, predicate, object = self.subject[chosen], self.predicate[chosen], self.object[chosen]
        return replace(self, subject=subject, predicate=predicate, object=object, confidence=self.confidence[chosen])

    def within(self, documents: Bools) -> Self:
        return self.where(documents[self.document[self.subject]])

    def including(self, subject: Ints, predicate: Ints, object: Ints) -> tuple[Self, Ints]:
        """With those of these facts that it lacks appended, at confidence 0; and the place of each."""
        own = self.subject, self.predicate, self.object
        columns = [np.append(*pair) for pair in zip(own, (subject, predicate, object), strict=True)]
        example, same = distinct(*columns)
        place = np.full(len(example), NONE)
        place[same[: len(self)]] = np.arange(len(self))
        new = np.flatnonzero(place == NONE)
        place[new] = len(self) + np.arange(len(new))
        rows = np.append(np.arange(len(self)), example[new])
        subject, predicate, object = (column[rows] for column in columns)
        confidence = np.append(self.confidence, np.zeros(len(new)))
        grown = replace(self, subject=subject, predicate=predicate, object=object, confidence=confidence)
        return grown, place[same[len(self) :]]

    def among(self, other: "Graph") -> Bools:
        """Which of its facts are in another graph of the same entities and schema."""
        return np.asarray(other.including(self.subject, self.predicate, self.object)[1] < len(other))

    def known_to(self, schema: Schema) -> Bools:
        """The facts that `renumbered_for` keeps."""
        return np.asarray(self.schema.numbers_in(schema)[0][self.predicate] != NONE)

    def renumbered_for(self, schema: Schema) -> Self:
        """Renumbered for another schema, without the facts whose predicate that lacks."""
        predicates, types = self.schema.numbers_in(schema)
        renumbered = replace(self, schema=schema, predicate=predicates[self.predicate], type=types[self.type])
        return renumbered.where(renumbered.predicate != NONE)

    def names(self) -> list[list[str]]:
        """The subjects, the predicates and the objects."""
        columns = (self.name, self.subject), (self.schema.predicates, self.predicate), (self.name, self.object)
        return [list(map(names.__getitem__, numbers.tolist())) for names, numbers in columns]
