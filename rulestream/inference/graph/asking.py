"""One question of the graph: where does this step lead from this entity, and how probably?"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulestream.inference.graph import room
from rulestream.inference.program import Program
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.jit import kernel, wide
from rulestream.rules.relational.facts import NONE, Graph, Schema, numbers_among
from rulestream.rules.relational.graph.adjacency import Adjacency, edges_of
from rulestream.rules.relational.graph.edges import both_ways, forwards_of, packed
from rulestream.rules.relational.graph.firing import Book, fire, firings
from rulestream.rules.relational.graph.trails import CUTS, Trail
from rulestream.rules.relational.keys import find


class Base:
    """A graph with its learned and its imported rules, all numbered alike. Any number of threads may read it."""

    def __init__(self, graph: Graph, learned: Program, imported: Program) -> None:
        own = Schema(graph.schema.predicates, graph.schema.types, tuple(graph.name))
        self.schema = schema = own | learned.rules.schema | imported.rules.schema
        rules = learned.rules.under(schema)
        self.rules = rules + imported.rules if len(imported.rules) else rules
        self.source = (np.arange(len(self.rules)) >= len(learned.rules)).astype(np.int8)
        """For each rule, whether it was imported, which says whose room applies."""
        self.room = np.stack([room.table(program.cardinality, schema.predicates) for program in (learned, imported)])
        with np.errstate(divide="ignore"):
            self.hazard = -np.log1p(-self.rules.weight)

        entity, graph = numbers_among(graph.name, schema.entities)[:-1], graph.under(replace(schema, entities=()))
        self.type = np.full(len(schema.entities), NONE)
        self.type[entity] = graph.type
        facts = packed(entity[graph.subject], 2 * graph.predicate, entity[graph.object])
        order = np.argsort(facts)
        self.facts, self._confidence = facts[order], np.append(graph.confidence[order], 0)
        self.graph = Adjacency.of(both_ways(facts), len(schema.entities))
        self.book = Book.of(self.graph, self.rules)
        self.is_plain = bool((graph.confidence == 1).all() and (self.rules.types == NONE).all())
        """Whether every body that the kernels find holds for certain."""

    def states(self, subject: int, predicate: int, object: int) -> float:
        """The confidence of one fact."""
        return self.confidence(packed(*np.array([[subject], [2 * predicate], [object]]))).item()

    def confidence(self, edges: Ints) -> Floats:
        """0 for what is not stated."""
        return self._confidence[find(self.facts, forwards_of(edges))]


class Reached(NamedTuple):
    """The ends that are stated or that a rule gives. Were every stated fact certain, the hazards would be exact."""

    ends: Ints
    hazard: Floats
    stated: Bools
    factors: Floats
    """For each end, the room under the learned rules and under the imported."""
    is_whole: bool
    """False if a limit kept some rule from being followed to its end."""
    fired: Ints
    """Rules and their ends. It is overwritten by the next question."""

    @property
    def bound(self) -> Floats:
        """Each end's probability, were every stated fact certain. Rounded, or 1 - (1 - 0.1) would fall short of 0.1."""
        return np.where(self.stated, 1, -np.expm1(-self.hazard).round(12))


class Asker:
    """Holds the working space for one thread."""

    def __init__(self, base: Base) -> None:
        self.base, self.trail, self._fired = base, Trail.through(base.graph), firings()
        self._sums = np.zeros((base.graph.anyone, 3))

    def reach(self, entity: int, step: int) -> Reached:
        base = self.base
        size = fire(base.graph, base.book, self.trail, entity, step, self._fired)
        fired = self._fired[:size]
        found = _summed(base.graph, base.hazard, base.source, base.room, fired, self._sums, entity, step)
        return Reached(*found, not self.trail.tally[CUTS], fired)


_MET, _INFERRED, _STATED = 2, 1, 2


@kernel
def _summed(
    graph: Adjacency, hazards: Floats, source: Ints, rooms: Floats, fired: Ints, sums: Floats, entity: int, step: int
) -> tuple[Ints, Floats, Bools, Floats]:
    low, high = edges_of(graph, entity, step)
    ends, size = np.empty(min(len(fired) + high - low, len(sums)) + 1, np.int64), 0
    for end in graph.target[low:high]:
        ends[size], sums[end, _MET] = end, _STATED
        size += 1
    for row in range(len(fired)):
        rule, end = fired[row, 0], fired[row, 1]
        ends[size] = end
        size += sums[end, _MET] == 0
        sums[end, _MET] = max(sums[end, _MET], _INFERRED)
        sums[end, source[rule]] += hazards[rule]
    hazard, stated, factors = np.zeros(size), np.empty(size, np.bool_), np.empty((size, 2))
    levels = room.level_of(graph, entity, step, wide(0)), room.level_of(graph, entity, step, wide(high > low))
    for place, end in enumerate(ends[:size]):
        stated[place] = itself = wide(sums[end, _MET] == _STATED)
        level = room.level_of(graph, end, step ^ 1, itself)
        for side in range(2):
            factors[place, side] = rooms[side, step, levels[itself]] * rooms[side, step ^ 1, level]
            hazard[place] += factors[place, side] * sums[end, side]
        sums[end, 0] = sums[end, 1] = sums[end, _MET] = 0
    return ends[:size], hazard, stated, factors
