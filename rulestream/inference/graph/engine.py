"""One question of the graph: where does this step lead from this entity, and how probably?"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulestream.inference.graph.cardinality import factor_table, level_of
from rulestream.inference.program import Program
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.jit import kernel, wide
from rulestream.rules.relational.facts import NONE, Graph, Schema, numbers_among
from rulestream.rules.relational.graph.adjacency import Adjacency, edges_of
from rulestream.rules.relational.graph.edges import both_ways, forwards_of, packed
from rulestream.rules.relational.graph.rule_index import RuleIndex, apply_rules, prediction_buffer
from rulestream.rules.relational.graph.traversal import CUTS, Traversal
from rulestream.rules.relational.keys import find


class KnowledgeBase:
    """A graph with its learned and its imported rules, all numbered alike. Any number of threads may read it."""

    def __init__(self, graph: Graph, learned: Program, imported: Program) -> None:
        own = Schema(graph.schema.predicates, graph.schema.types, tuple(graph.name))
        self.schema = schema = own | learned.rules.schema | imported.rules.schema
        rules = learned.rules.under(schema)
        self.rules = rules + imported.rules if len(imported.rules) else rules
        self.source = (np.arange(len(self.rules)) >= len(learned.rules)).astype(np.int8)
        """For each rule, whether it was imported, which says whose cardinality factors apply."""
        self.factors = np.stack(
            [factor_table(program.cardinality, schema.predicates) for program in (learned, imported)]
        )
        with np.errstate(divide="ignore"):
            self.hazard = -np.log1p(-self.rules.weight)

        entity, graph = numbers_among(graph.name, schema.entities)[:-1], graph.under(replace(schema, entities=()))
        self.type = np.full(len(schema.entities), NONE)
        self.type[entity] = graph.type
        facts = packed(entity[graph.subject], 2 * graph.predicate, entity[graph.object])
        order = np.argsort(facts)
        self.facts, self._confidence = facts[order], np.append(graph.confidence[order], 0)
        self.graph = Adjacency.of(both_ways(facts), len(schema.entities))
        self.index = RuleIndex.of(self.graph, self.rules)
        self.is_certain = bool((graph.confidence == 1).all() and (self.rules.types == NONE).all())
        """Whether every body that the kernels find holds for certain."""

    def confidence_of(self, subject: int, predicate: int, object: int) -> float:
        return self.confidence(packed(*np.array([[subject], [2 * predicate], [object]]))).item()

    def confidence(self, edges: Ints) -> Floats:
        """The confidence of each edge's fact, which is 0 if it is not stated."""
        return self._confidence[find(self.facts, forwards_of(edges))]


class Candidates(NamedTuple):
    """The ends that are stated or that a rule gives. Were every stated fact certain, the hazards would be exact."""

    entity: int
    step: int
    ends: Ints
    hazard: Floats
    stated: Bools
    factors: Floats
    """For each end, the cardinality factor under the learned rules and under the imported."""
    is_complete: bool
    """False if a limit kept some rule from being followed to its end."""
    predictions: Ints
    """Rules and their ends. It is overwritten by the next question."""

    @property
    def bound(self) -> Floats:
        """Each end's probability, were every stated fact certain. Rounded, or 1 - (1 - 0.1) would fall short of 0.1."""
        return np.where(self.stated, 1, -np.expm1(-self.hazard).round(12))


class QueryEngine:
    """Applies the rules to one question at a time. It holds scratch space, so each thread has its own."""

    def __init__(self, knowledge: KnowledgeBase) -> None:
        self.knowledge, self.traversal = knowledge, Traversal.of(knowledge.graph)
        self._predictions, self._sums = prediction_buffer(), np.zeros((knowledge.graph.wildcard, 3))

    def candidates(self, entity: int, step: int) -> Candidates:
        known, graph = self.knowledge, self.knowledge.graph
        size = apply_rules(graph, known.index, self.traversal, entity, step, self._predictions)
        predictions = self._predictions[:size]
        found = _sum_hazards(graph, known.hazard, known.source, known.factors, predictions, self._sums, entity, step)
        return Candidates(entity, step, *found, not self.traversal.counters[CUTS], predictions)


_STATUS = 2
"""The column of `sums` after the learned and the imported rules' hazards."""
_INFERRED, _STATED = 1, 2


@kernel
def _sum_hazards(
    graph: Adjacency, hazards: Floats, source: Ints, table: Floats, rows: Ints, sums: Floats, entity: int, step: int
) -> tuple[Ints, Floats, Bools, Floats]:
    low, high = edges_of(graph, entity, step)
    ends, size = np.empty(min(len(rows) + high - low, len(sums)) + 1, np.int64), 0
    for end in graph.target[low:high]:
        ends[size], sums[end, _STATUS] = end, _STATED
        size += 1
    for row in range(len(rows)):
        rule, end = rows[row, 0], rows[row, 1]
        ends[size] = end
        size += sums[end, _STATUS] == 0
        sums[end, _STATUS] = max(sums[end, _STATUS], _INFERRED)
        sums[end, source[rule]] += hazards[rule]
    hazard, stated, factors = np.zeros(size), np.empty(size, np.bool_), np.empty((size, 2))
    levels = level_of(graph, entity, step, wide(0)), level_of(graph, entity, step, wide(high > low))
    for place, end in enumerate(ends[:size]):
        stated[place] = itself = wide(sums[end, _STATUS] == _STATED)
        level = level_of(graph, end, step ^ 1, itself)
        for side in range(2):
            factors[place, side] = table[side, step, levels[itself]] * table[side, step ^ 1, level]
            hazard[place] += factors[place, side] * sums[end, side]
        sums[end, 0] = sums[end, 1] = sums[end, _STATUS] = 0
    return ends[:size], hazard, stated, factors
