"""What the other facts of a graph say for and against each answer. A stated answer is judged as if it were not."""

from typing import NamedTuple, Self

import numpy as np

from rulestream.inference.graph.cardinality import factor_table, level
from rulestream.inference.program import Program
from rulestream.ontology.constraints import DISJOINT, FUNCTIONAL, TYPE, Constraints
from rulestream.rules.arrays import Bools, Floats, Ints, offsets_of
from rulestream.rules.jit import borrowing_kernel, kernel, wide
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.adjacency import Adjacency, edges_of, group_of, holds
from rulestream.rules.relational.rules import SMOOTHING, HornRules

# The rows of an array of evidence, which has a column for each answer. First come the sums of hazards, by source.
PATHS, CONSTANTS, IMPORTED = range(3)
BEST_CONFIDENCE, STATED = 3, 4
LEARNED_FACTOR, IMPORTED_FACTOR = 5, 6  # for cardinality
SUBJECT_FACTS, OBJECT_FACTS = 7, 8  # how many others of the predicate each has
RIVAL = 9  # the greatest hazard of the question's other stated answers
BROKEN = 10  # and a row more for each kind of constraint: the strength of the strongest that the answer breaks
ROWS = 14
_MET = 5
"""The scratch `sums` have a column for each row of evidence before this, and here whether an end has been met."""
_CERTAIN = 1e30
"""The hazard of a rule of weight 1. It is finite, so that a factor of 0 can rule its head out."""


class Weights(NamedTuple):
    """The rules and constraints, as the kernel reads them."""

    # A column for each rule:
    source: Ints
    hazard: Floats
    """A row for an answer that is not stated, and one for a stated answer, which is taken out of the count."""
    confidence: Floats
    """Likewise."""
    circular: Ints
    """For a rule such as p(X, a) :- p(X, Z), the step from X, which a stated answer must not supply itself."""
    factors: Floats
    """For cardinality: learned and imported, by step and level."""
    # The table of constraints:
    first: Ints
    """For each step, its first row."""
    kind: Ints
    other: Ints
    strength: Floats
    """-log of the rate of exceptions, which is infinite if the constraint is declared."""
    type: Ints
    """For each entity."""

    @classmethod
    def of(cls, rules: HornRules, learned: Program, imported: Program, constraints: Constraints, type: Ints) -> Self:
        """`rules` are the learned and then the imported, numbered for the graph."""
        is_learned, predicates = np.arange(len(rules)) < len(learned.rules), rules.schema.predicates
        source = np.where(is_learned, np.where(rules.anchored, CONSTANTS, PATHS), IMPORTED).astype(np.int8)
        is_supported = rules.count > rules.count.min(initial=2**31, where=is_learned)
        kept = np.where(is_learned, is_supported * (1 - 1 / np.maximum(rules.count, 1)), 1)
        table = constraints.table(rules.schema)
        with np.errstate(divide="ignore"):
            hazard = np.minimum(-np.log1p(-rules.weight), _CERTAIN)
            strength = -np.log(constraints.exception_rates)
        confidence = is_learned * rules.count / (rules.body_count + SMOOTHING)
        subject, _, end = np.pad(rules.constants, ((0, 0), (0, 3)), constant_values=NONE).T[:3]
        toward = 2 * rules.head + (subject != NONE)
        circular = np.where(rules.anchored & (end == NONE) & (rules.steps[:, 0] == toward), toward, NONE).astype(
            np.int32
        )
        factors = np.stack([factor_table(program.cardinality, predicates) for program in (learned, imported)])
        hazard, confidence = np.stack([hazard, hazard * kept**2]), np.stack([confidence, confidence * kept])
        first, strength = offsets_of(np.bincount(table.step, minlength=2 * len(predicates))), strength[table.constraint]
        return cls(source, hazard, confidence, circular, factors, first, table.kind, table.other, strength, type)


def scratch_for(graph: Adjacency) -> Floats:
    return np.zeros((graph.wildcard, _MET + 1))


@kernel
def sum_hazards(
    graph: Adjacency, weights: Weights, predictions: Ints, sums: Floats, entity: int, step: int, more: Ints
) -> Ints:
    """Fill `sums` for the ends that are stated, predicted or among `more`, and return those ends."""
    low, high = edges_of(graph, entity, step)
    ends, size = np.empty(min(len(predictions) + high - low + len(more), len(sums)) + 1, np.int64), 0
    for end in graph.target[low:high]:
        ends[size], sums[end, STATED], sums[end, _MET] = end, 1, 1
        size += 1
    for row in range(len(predictions)):
        rule, end = predictions[row, 0], predictions[row, 1]
        ends[size] = end
        size += sums[end, _MET] == 0
        sums[end, _MET], stated = 1, wide(sums[end, STATED])
        toward = wide(weights.circular[rule]) if stated else wide(NONE)
        if toward != NONE and _count(graph, entity if toward == step else wide(end), toward) == 1:
            continue
        sums[end, weights.source[rule]] += weights.hazard[stated, rule]
        sums[end, BEST_CONFIDENCE] = max(sums[end, BEST_CONFIDENCE], weights.confidence[stated, rule])
    for end in more:
        ends[size] = end
        size += sums[end, _MET] == 0
        sums[end, _MET] = 1
    return ends[:size]


@kernel
def evidence_for(
    graph: Adjacency, weights: Weights, sums: Floats, entity: int, step: int, ends: Ints, replaced: int
) -> Floats:
    """The evidence for these ends, were the question's stated answer `replaced` not there. That may be NONE."""
    low, high = edges_of(graph, entity, step)
    evidence, held, first, second = np.zeros((ROWS, len(ends))), high - low - (replaced != NONE), 0.0, 0.0
    for rival in graph.target[low:high]:
        hazard = 0.0 if rival == replaced else sums[rival, PATHS] + sums[rival, CONSTANTS]
        first, second = max(first, hazard), max(second, min(first, hazard))
    for place, end in enumerate(ends):
        for row in range(_MET):
            evidence[row, place] = sums[end, row]
        stated = wide(sums[end, STATED])
        evidence[RIVAL, place] = second if stated and sums[end, PATHS] + sums[end, CONSTANTS] == first else first
        own, theirs = held - stated, _count(graph, end, step ^ 1) - stated
        evidence[SUBJECT_FACTS + step % 2, place], evidence[OBJECT_FACTS - step % 2, place] = own, theirs
        own_level, their_level, factors = level(own), level(theirs), weights.factors
        for side in range(2):
            evidence[LEARNED_FACTOR + side, place] = (
                factors[side, step, own_level] * factors[side, step ^ 1, their_level]
            )
        _note_broken(graph, weights, end, step ^ 1, entity, theirs, evidence, place, step % 2 == 1)
        _note_broken(graph, weights, entity, step, end, own, evidence, place, step % 2 == 0)
    return evidence


@borrowing_kernel
def _note_broken(
    graph: Adjacency,
    weights: Weights,
    source: int,
    step: int,
    target: int,
    others: int,
    evidence: Floats,
    place: int,
    pairs: bool,
) -> None:
    for row in range(weights.first[step], weights.first[step + 1]):
        kind, other = weights.kind[row], weights.other[row]
        if kind == FUNCTIONAL:
            is_broken = others > 0
        elif kind == TYPE:
            is_broken = weights.type[source] == other
        elif kind != DISJOINT:
            is_broken = group_of(graph, source, other) != NONE
        elif pairs:
            low, high = edges_of(graph, source, other)
            is_broken = holds(graph, low, high, target)
        else:
            continue
        if is_broken:
            evidence[BROKEN + kind, place] = max(evidence[BROKEN + kind, place], weights.strength[row])


@borrowing_kernel
def _count(graph: Adjacency, entity: int, step: int) -> int:
    low, high = edges_of(graph, entity, step)
    return high - low


@borrowing_kernel
def clear(sums: Floats, ends: Ints) -> None:
    for end in ends:
        for column in range(_MET + 1):
            sums[end, column] = 0


@kernel
def all_evidence(
    graph: Adjacency, weights: Weights, predictions: Ints, sums: Floats, entity: int, step: int, more: Ints
) -> tuple[Ints, Floats]:
    ends = sum_hazards(graph, weights, predictions, sums, entity, step, more)
    evidence = evidence_for(graph, weights, sums, entity, step, ends, wide(NONE))
    clear(sums, ends)
    return ends, evidence


def learned_hazard(evidence: Floats) -> Floats:
    return np.asarray((evidence[PATHS] + evidence[CONSTANTS]) * evidence[LEARNED_FACTOR])


def is_ruled_out(evidence: Floats) -> Bools:
    """Which answers break a declared constraint."""
    return np.asarray(evidence[BROKEN:].max(axis=0) == np.inf)
