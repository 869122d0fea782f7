"""What a document states around a candidate fact, as the features of a linear model with terms for each predicate.

No feature rests on whether the candidate itself is stated, so stated facts can teach what a true one looks like.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from rulestream.rules.arrays import Floats, Index, Ints
from rulestream.rules.relational.facts import NONE, Graph, Schema
from rulestream.rules.relational.keys import distinct, find, ranks
from rulestream.rules.relational.paths import Edges

# A feature is a predicate, a kind and a number, packed into one key. A general one means the same for any predicate.
GENERAL, MEASURE, LINK, SUBJECT_ROLE, OBJECT_ROLE, SUBJECT_TYPE, OBJECT_TYPE = range(7)
_KIND, _PREDICATE = 1 << 24, 1 << 27

_AT_LEAST = (1, 2, 3, 5, 9)
"""A count is given as whether it reaches each of these."""
_MOST_ROLES, _MOST_LINKS = 12, 4
"""Of one entity, and of one pair."""
_MIN_EFFECT = 0.02
_BLOCK = 50_000


class Features(NamedTuple):
    """A row for each feature that a candidate has."""

    candidate: Ints
    key: Ints
    value: Floats

    @classmethod
    def of(cls, candidates: Graph, kind: int, candidate: Ints, number: Ints, value: Floats | None = None) -> Self:
        key = candidates.predicate[candidate] * _PREDICATE + feature_number(kind, number)
        return cls(candidate, key, np.ones(len(key)) if value is None else value)

    @classmethod
    def of_table(cls, candidates: Graph, kind: int, columns: list[Any]) -> Self:
        table = np.column_stack(columns).astype(float)
        candidate, number = table.nonzero()
        return cls.of(candidates, kind, candidate, number, table[candidate, number])

    @classmethod
    def joined(cls, *parts: "Features") -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def followed_by(self, other: "Features", candidates: int) -> "Features":
        """With the features of further candidates, which are numbered after its own so many."""
        return Features.joined(self, other._replace(candidate=other.candidate + candidates))


def feature_number(kind: int, number: Ints | int) -> Ints | int:
    """A feature's key without its predicate."""
    return kind * _KIND + number


def general_number(keys: Ints) -> Ints:
    """For each key, a number that its feature has for every predicate, or NONE if it names a predicate or a type."""
    feature = keys % _PREDICATE
    return np.where(feature < LINK * _KIND, feature, NONE)


class Surroundings:
    """The stated facts of a graph, indexed to find the features of candidates."""

    def __init__(self, graph: Graph) -> None:
        edges = Edges(graph, graph.confidence > 0)
        self._entities, self._steps = len(graph.type), 2 * len(graph.schema.predicates)
        self._roles, self._degree = np.unique(edges.source * self._steps + edges.step, return_counts=True)
        entity, step = np.divmod(self._roles, max(self._steps, 1))
        self._document_roles, self._holders = np.unique(graph.document[entity] * self._steps + step, return_counts=True)
        kept = ranks(entity, self._degree) < _MOST_ROLES
        self._role_step, self._roles_of = step[kept], Index(entity[kept], self._entities)
        example, pair = distinct(edges.source, edges.target)
        kept = ranks(pair, -edges.step) < _MOST_LINKS
        self._pairs = edges.source[example] * self._entities + edges.target[example]
        self._link_step, self._links_of = edges.step[kept], Index(pair[kept], len(example) + 1)

    def _others(self, candidates: Graph, entity: Ints, step: Ints) -> tuple[Ints, Ints]:
        """How many other facts lead from each entity by its step, and how many others in its document have any."""
        role = find(self._roles, entity * self._steps + step)
        in_document = find(self._document_roles, candidates.document[entity] * self._steps + step)
        is_stated = (candidates.confidence > 0) & (candidates.subject != candidates.object)
        return np.append(self._degree, 0)[role] - is_stated, np.append(self._holders, 0)[in_document] - (role >= 0)

    def features(self, candidates: Graph) -> Features:
        """The candidates have the graph's entities and schema, and a confidence above 0 where they are stated."""
        subject, object, forwards = candidates.subject, candidates.object, 2 * candidates.predicate
        linked, link = self._links_of.join(find(self._pairs, subject * self._entities + object))
        is_other = self._link_step[link] != forwards[linked]
        parts = [Features.of(candidates, LINK, linked[is_other], self._link_step[link[is_other]])]

        general = [np.ones(len(candidates)), np.bincount(linked[is_other], minlength=len(candidates)) > 0]
        ends = (SUBJECT_ROLE, subject, forwards), (OBJECT_ROLE, object, forwards + 1)
        for _, entity, step in ends:
            general += [others >= least for others in self._others(candidates, entity, step) for least in _AT_LEAST]
        parts.append(Features.of_table(candidates, GENERAL, general))

        for kind, entity, own_step in ends:
            holder, role = self._roles_of.join(entity)
            is_other = self._role_step[role] != own_step[holder]
            parts.append(Features.of(candidates, kind, holder[is_other], self._role_step[role[is_other]]))
        for kind, type in ((SUBJECT_TYPE, candidates.type[subject]), (OBJECT_TYPE, candidates.type[object])):
            parts.append(Features.of(candidates, kind, np.flatnonzero(type != NONE), type[type != NONE]))
        return Features.joined(*parts)


@dataclass(frozen=True)
class Effects:
    """The coefficients of features, by keys in a schema of their own. Any other feature has no effect."""

    schema: Schema = field(default_factory=Schema)
    keys: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    values: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def restore(cls, predicates: list[str], types: list[str], keys: list[int], values: list[float]) -> Self:
        return cls(Schema(tuple(predicates), tuple(types)), np.array(keys, np.int64), np.array(values, float))

    def stored(self) -> list[Any]:
        return [list(self.schema.predicates), list(self.schema.types), self.keys.tolist(), self.values.tolist()]

    def rounded(self) -> "Effects":
        """Without those too small to matter."""
        kept = abs(self.values) >= _MIN_EFFECT
        return Effects(self.schema, self.keys[kept], self.values[kept].round(3))

    def at(self, keys: Ints) -> Floats:
        return np.append(self.values, 0)[find(self.keys, keys)]

    def total(self, features: Features, candidates: int) -> Floats:
        return np.bincount(features.candidate, features.value * self.at(features.key), candidates).astype(float)

    def of_surroundings(self, facts: Graph) -> Floats:
        """For each fact, the sum of the effects of what the graph states around it."""
        total = np.zeros(len(facts))
        if len(self.keys):
            known = np.flatnonzero(facts.known_to(self.schema))
            facts = facts.renumbered_for(self.schema)
            surroundings = Surroundings(facts)
            for block in blocks(len(facts)):
                total[known[block]] = self.total(surroundings.features(facts.where(block)), len(block))
        return total


def blocks(size: int) -> list[Ints]:
    """The numbers up to `size`, in parts that keep memory bounded."""
    return np.split(np.arange(size), range(_BLOCK, size, _BLOCK))
