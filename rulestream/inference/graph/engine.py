"""One question of the graph: where does this step lead from this entity, and how probably?"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulestream.inference.graph.calibration import log_odds, unstated_features
from rulestream.inference.graph.evidence import (
    BROKEN,
    IMPORTED,
    IMPORTED_FACTOR,
    LEARNED,
    LEARNED_FACTOR,
    STATED,
    SUBJECT_FACTS,
    Weights,
    all_evidence,
    scratch_for,
)
from rulestream.inference.graph.gaps import Gaps, asked_backwards
from rulestream.inference.graph.program import GraphProgram
from rulestream.ontology.constraints import ConstraintChecker
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.facts import NONE, Graph, Schema, numbers_among
from rulestream.rules.relational.graph.adjacency import Adjacency
from rulestream.rules.relational.graph.edges import both_ways, forwards_of, packed, unpacked
from rulestream.rules.relational.graph.rule_index import RuleIndex, apply_rules, prediction_buffer
from rulestream.rules.relational.graph.traversal import CUTS, Traversal
from rulestream.rules.relational.keys import find

MOST_OVER_CONDITIONAL = 4
"""For a question with no answer, the calibration may raise the conditional hazard only by so much. If every entity has an
answer, it has seen no wrong candidate for such a question, and would believe any that a new entity brings."""
_NO_ENDS = np.empty(0, np.int64)


class KnowledgeBase:
    """A graph with its program, all numbered alike. Any number of threads may read it."""

    def __init__(self, graph: Graph, program: GraphProgram) -> None:
        learned, imported, self.constraints = program.learned, program.imported, program.constraints
        own = Schema(graph.schema.predicates, graph.schema.types, tuple(graph.name))
        self.schema = schema = own | learned.rules.schema | imported.rules.schema
        rules = learned.rules.renumbered_for(schema)
        self.rules = rules + imported.rules if len(imported.rules) else rules
        self.calibration = program.calibration and program.calibration.renumbered_for(schema.predicates)

        entity, graph = (
            numbers_among(graph.name, schema.entities)[:-1],
            graph.renumbered_for(replace(schema, entities=())),
        )
        self.type = np.full(len(schema.entities), NONE)
        self.type[entity] = graph.type
        facts = packed(entity[graph.subject], 2 * graph.predicate, entity[graph.object])
        order = np.argsort(facts)
        self.facts, self._confidence = facts[order], np.append(graph.confidence[order], 0)
        self.graph = Adjacency.of(both_ways(facts), len(schema.entities))
        self.index = RuleIndex.of(self.graph, self.rules)
        self.weights = Weights.of(self.rules, program, self.type)
        self.backwards = asked_backwards(self.graph, len(schema.predicates))
        self.is_certain = bool((graph.confidence == 1).all() and (self.rules.types == NONE).all())
        """Whether every body that the kernels find holds for certain."""

    def confidence_of(self, subject: int, predicate: int, object: int) -> float:
        return self.confidence(packed(*np.array([[subject], [2 * predicate], [object]]))).item()

    def confidence(self, edges: Ints) -> Floats:
        """The confidence of each edge's fact, which is 0 if it is not stated."""
        return self._confidence[find(self.facts, forwards_of(edges))]

    @cached_property
    def stated(self) -> Graph:
        subject, step, object = unpacked(self.facts)
        entities = self.schema.entities, self.type, np.zeros(len(self.type), int)
        return Graph(self.schema, *entities, subject, step // 2, object, self._confidence[:-1])

    @cached_property
    def gaps(self) -> Gaps:
        return Gaps.of(self.graph, len(self.schema.predicates))

    @cached_property
    def checker(self) -> ConstraintChecker:
        return ConstraintChecker(self.constraints, self.stated)


class Candidates(NamedTuple):
    """The ends that are stated or that a rule gives. Were every stated fact certain, the bounds would be exact."""

    entity: int
    step: int
    ends: Ints
    evidence: Floats
    factors: Floats
    """What multiplies each end's hazards: a row for the learned rules, and one for the imported."""
    conditional_factors: Floats
    """The same, given that the question has an answer which the graph lacks."""
    is_complete: bool
    """False if a limit kept some rule from being followed to its end."""
    predictions: Ints
    """Rules and their ends. It is overwritten by the next question."""

    @property
    def stated(self) -> Bools:
        return np.asarray(self.evidence[STATED] > 0)

    @property
    def conditional(self) -> "Candidates":
        return self._replace(factors=self.conditional_factors)

    def places(self, ends: Ints) -> Ints:
        order = np.argsort(self.ends)
        return np.asarray(order[np.searchsorted(self.ends[order], ends)])

    @property
    def by_rules(self) -> Floats:
        """The noisy-or of each end's rules. It is rounded, or 1 - (1 - 0.1) would fall short of 0.1."""
        hazards = self.evidence[: IMPORTED + 1] * self.factors
        return np.asarray(-np.expm1(-hazards[LEARNED] - hazards[IMPORTED]).round(12))

    @property
    def bound(self) -> Floats:
        return np.where(self.stated, 1, self.by_rules)


class QueryEngine:
    """Applies the rules to one question at a time. It holds scratch space, so each thread has its own."""

    def __init__(self, knowledge: KnowledgeBase) -> None:
        self.knowledge, self.traversal = knowledge, Traversal.of(knowledge.graph)
        self._predictions, self._sums = prediction_buffer(), scratch_for(knowledge.graph)

    def candidates(self, entity: int, step: int, more: Ints = _NO_ENDS) -> Candidates:
        """`more` are ends to judge even if no rule gives them."""
        known = self.knowledge
        size = apply_rules(known.graph, known.index, self.traversal, entity, step, self._predictions)
        predictions = self._predictions[:size]
        ends, evidence = all_evidence(known.graph, known.weights, predictions, self._sums, entity, step, more)
        broken = evidence[BROKEN:].max(axis=0)
        is_allowed = broken < np.inf  # by the declared constraints
        factors = conditional = evidence[LEARNED_FACTOR : IMPORTED_FACTOR + 1] * is_allowed
        if known.calibration and len(ends):
            by_rules, factors = evidence[LEARNED] * conditional[LEARNED], conditional.copy()
            hazard = np.log1p(np.exp(log_odds(known.calibration.unstated[step // 2], unstated_features(evidence))))
            is_unanswered = evidence[SUBJECT_FACTS + known.backwards[step // 2]] == 0
            np.minimum(hazard, MOST_OVER_CONDITIONAL * by_rules, out=hazard, where=is_unanswered)
            if (gap := known.gaps.chances(entity, step, ends)) is not None:
                fills_gap = gap * (broken == 0) * -np.expm1(-by_rules)
                hazard = np.maximum(hazard, -np.log1p(-fills_gap))
            factors[LEARNED] *= np.divide(hazard, by_rules, out=np.zeros(len(ends)), where=by_rules > 0)
        is_complete = not self.traversal.counters[CUTS]
        return Candidates(entity, step, ends, evidence, factors, conditional, is_complete, predictions)
