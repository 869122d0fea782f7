"""One question of the graph: where does this step lead from this entity, and how probably?"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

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
from rulestream.inference.graph.exclusion import UNLIKELY, lowered, second_answer_rates, shift_for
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
"""For a question with no answer, the calibration may raise the conditional hazard only by so much. If every entity
has an answer, it has seen no wrong candidate for such a question, and would believe any that a new entity brings."""
_ALMOST_SURE = 1 - 1e-9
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
        self.second_answer = second_answer_rates(self.graph, 2 * len(schema.predicates))
        self.shifts: dict[tuple[int, int], float] = {}
        """By entity and step, what has been found to come off the log-odds of a question's rival answers."""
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
        ends, evidence, predictions = self._evidence(entity, step, more)
        is_complete = not self.traversal.counters[CUTS]
        factors = conditional = _conditional_factors(evidence)
        if self.knowledge.calibration and len(ends):
            chance = self._chances(entity, step, ends, evidence)
            if self.knowledge.second_answer[[step, step ^ 1]].min() < 1:
                self._lower_rivals(entity, step, ends, evidence, chance)
            by_rules, factors = evidence[LEARNED] * conditional[LEARNED], conditional.copy()
            factors[LEARNED] *= np.divide(-np.log1p(-chance), by_rules, out=np.zeros(len(ends)), where=by_rules > 0)
        return Candidates(entity, step, ends, evidence, factors, conditional, is_complete, predictions)

    def _evidence(self, entity: int, step: int, more: Ints) -> tuple[Ints, Floats, Ints]:
        known = self.knowledge
        size = apply_rules(known.graph, known.index, self.traversal, entity, step, self._predictions)
        predictions = self._predictions[:size]
        return *all_evidence(known.graph, known.weights, predictions, self._sums, entity, step, more), predictions

    def _chances(self, entity: int, step: int, ends: Ints, evidence: Floats) -> Floats:
        """That the learned rules give each end, as judged by itself."""
        known = self.knowledge
        assert known.calibration
        by_rules = evidence[LEARNED] * _conditional_factors(evidence)[LEARNED]
        chance = expit(log_odds(known.calibration.unstated[step // 2], unstated_features(evidence))) * (by_rules > 0)
        is_unanswered = evidence[SUBJECT_FACTS + known.backwards[step // 2]] == 0
        chance = np.minimum(chance, np.where(is_unanswered, -np.expm1(-MOST_OVER_CONDITIONAL * by_rules), 1))
        if (gap := known.gaps.chances(entity, step, ends)) is not None:
            chance = np.maximum(chance, gap * ~evidence[BROKEN:].any(axis=0) * -np.expm1(-by_rules))
        return np.asarray(np.minimum(chance, _ALMOST_SURE))

    def _lower_rivals(self, entity: int, step: int, ends: Ints, evidence: Floats, chance: Floats) -> None:
        """Each likely end competes with the entity's other answers, or the entity with that end's."""
        likely = np.flatnonzero((chance > UNLIKELY) & (evidence[STATED] == 0))
        if len(likely):
            shift = np.full(len(likely), self._shift(step, evidence, chance))
            if self.knowledge.second_answer[step ^ 1] < 1:
                shift = np.maximum(shift, [self._shift_of(end, step ^ 1) for end in ends[likely].tolist()])
            chance[likely] = lowered(chance[likely], shift)

    def _shift(self, step: int, evidence: Floats, chance: Floats) -> float:
        second, is_stated = self.knowledge.second_answer.item(step), evidence[STATED] > 0
        return shift_for(chance[~is_stated], second if is_stated.any() else 1) if second < 1 else 0.0

    def _shift_of(self, entity: int, step: int) -> float:
        if (shift := self.knowledge.shifts.get((entity, step))) is None:
            ends, evidence, _ = self._other._evidence(entity, step, _NO_ENDS)
            shift = self._shift(step, evidence, self._chances(entity, step, ends, evidence))
            self.knowledge.shifts[entity, step] = shift
        return shift

    @cached_property
    def _other(self) -> "QueryEngine":
        """For questions that arise while the predictions for one are still needed."""
        return QueryEngine(self.knowledge)


def _conditional_factors(evidence: Floats) -> Floats:
    is_allowed = evidence[BROKEN:].max(axis=0) < np.inf  # by the declared constraints
    return np.asarray(evidence[LEARNED_FACTOR : IMPORTED_FACTOR + 1] * is_allowed)
