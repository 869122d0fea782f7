"""What the other facts of a graph say for and against each answer. A stated answer is judged as if it were not."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from rulestream.inference.graph.cardinality import factor_table, level
from rulestream.inference.graph.program import GraphProgram
from rulestream.ontology.constraints import DISJOINT, FUNCTIONAL, TYPE
from rulestream.rules.arrays import Floats, Ints, offsets_of
from rulestream.rules.jit import borrowing_kernel, kernel, natural, wide
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.adjacency import Adjacency, all_edges, edges_of, group_of, lower_bound
from rulestream.rules.relational.graph.edges import ENTITY_BITS, SOURCE_SHIFT
from rulestream.rules.relational.rules import SMOOTHING, HornRules

# The rows of an array of evidence, which has a column for each answer. First come the sums of hazards, by source.
LEARNED, IMPORTED = range(2)
BEST_CONFIDENCE = 2
STATED = 3  # 1 if it is, and `HELD_OUT` if it was also kept from the fit
SUBJECT_VOTES, OBJECT_VOTES = 4, 5  # the share of the entities like each that have the fact in its place
SUBJECT_FACTS, OBJECT_FACTS = 6, 7  # how many others of the predicate each has
SUBJECT_DEGREE, OBJECT_DEGREE = 8, 9  # and of any predicate
LEARNED_FACTOR, IMPORTED_FACTOR, RANKING_FACTOR = 10, 11, 12  # for cardinality
RIVAL = 13  # the greatest hazard of the question's other stated answers
BROKEN = 14  # and a row more for each kind of constraint: the strength of the strongest that the answer breaks
ROWS = 18
HELD_OUT = 2
_CONFLICT, _MET = 6, 7
"""The scratch `sums` begin with the first rows of evidence. Then come the strength of any constraint on the pair that
the answer breaks, and whether the end has been met."""
_PRIOR_VOTES = 0.1
"""Beside the votes of similar entities, this much goes by the best rule, which is all that a new entity has."""
_CERTAIN = 1e30
"""The hazard of a rule of weight 1. It is finite, so that a factor of 0 can rule its head out."""


class Weights(NamedTuple):
    """A program, as the kernel reads it."""

    learned: int
    """How many of the rules are. The imported follow them."""
    merits: Floats
    """By value of `STATED` and by rule, a hazard and a confidence, side by side so that one read brings both.

    A stated answer is taken out of the counts that it is in.
    """
    circular: Ints
    """For a rule such as p(X, a) :- p(X, Z), the step from X, which a stated answer must not supply itself."""
    factor_row: Ints
    """For cardinality: learned, imported and ranking, by step."""
    factors: Floats
    """By row and level."""
    # The table of constraints:
    first: Ints
    """For each step, its first row."""
    kind: Ints
    other: Ints
    strength: Floats
    """-log of the rate of exceptions, which is infinite if the constraint is declared."""
    type: Ints
    """For each entity."""
    # The similar entities of each entity, and after all those, the entities to which each is similar:
    similar_first: Ints
    similar: Ints
    vote: Floats
    prior_vote: Floats
    """For each entity, what its similar entities' votes leave of 1."""
    held_out: Ints
    """The sorted edges that were kept from the fit."""

    @classmethod
    def of(cls, rules: HornRules, program: GraphProgram, type: Ints) -> Self:
        """`rules` are the learned and then the imported, numbered for the graph."""
        is_learned, predicates = np.arange(len(rules)) < len(program.learned.rules), rules.schema.predicates
        is_supported = rules.count > rules.count.min(initial=2**31, where=is_learned)
        kept = np.where(is_learned, is_supported * (1 - 1 / np.maximum(rules.count, 1)), 1)
        table = program.constraints.table(rules.schema)
        with np.errstate(divide="ignore"):
            hazard = np.minimum(-np.log1p(-rules.weight), _CERTAIN)
            strength = -np.log(program.constraints.exception_rates)[table.constraint]
        confidence = is_learned * rules.count / (rules.body_count + SMOOTHING)
        counted = np.where(rules.anchored, 1, kept)  # held-out facts are only in the counts of paths
        merits = np.empty((HELD_OUT + 1, len(rules), 2))
        merits[..., 0] = hazard, hazard * kept**2, hazard * (counted > 0)
        merits[..., 1] = confidence, confidence * kept, confidence * counted
        subject, _, end = np.pad(rules.constants, ((0, 0), (0, 3)), constant_values=NONE).T[:3]
        toward = 2 * rules.head + (subject != NONE)
        is_circular = rules.anchored & (end == NONE) & (rules.steps[:, 0] == toward)
        rooms = program.learned.cardinality, program.imported.cardinality, program.ranking_room
        similar = program.similarities.matrix(rules.schema.entities)
        total = similar.sum(axis=1) + _PRIOR_VOTES
        votes = sparse.diags_array(1 / total) @ similar
        votes = sparse.vstack([votes, votes.T], format="csr")
        return cls(
            len(program.learned.rules),
            merits,
            np.where(is_circular, toward, NONE).astype(np.int32),
            *factor_table(rooms, predicates),
            offsets_of(np.bincount(table.step, minlength=2 * len(predicates))),
            table.kind,
            table.other,
            strength,
            type,
            votes.indptr.astype(np.int32),
            votes.indices.astype(np.int32),
            votes.data.astype(np.float32),
            _PRIOR_VOTES / total.astype(float),
            np.empty(0, np.int64),
        )


def scratch_for(graph: Adjacency) -> Floats:
    return np.zeros((graph.wildcard, _MET + 1))


@kernel
def sum_evidence(
    graph: Adjacency, weights: Weights, predictions: Ints, sums: Floats, entity: int, step: int, more: Ints
) -> Ints:
    """Fill `sums` for the ends that are stated, predicted or among `more`, and return those ends."""
    low, high = edges_of(graph, entity, step)
    ends, size = np.empty(min(len(predictions) + high - low + len(more), len(sums)) + 1, np.int64), 0
    for end in graph.target[low:high]:
        edge, held_out = entity << SOURCE_SHIFT | step << ENTITY_BITS | end, weights.held_out
        place = lower_bound(held_out, wide(0), len(held_out), edge)
        ends[size], sums[end, _MET] = end, 1
        sums[end, STATED] = HELD_OUT if place < len(held_out) and held_out[place] == edge else 1
        size += 1
    for row in range(len(predictions)):
        rule, end = natural(predictions[row, 0]), natural(predictions[row, 1])
        ends[size] = end
        size += sums[end, _MET] == 0
        sums[end, _MET], stated = 1, natural(sums[end, STATED])
        toward = wide(weights.circular[rule]) if stated else wide(NONE)
        if toward != NONE and _count(graph, entity if toward == step else wide(end), toward) == 1:
            continue
        sums[end, LEARNED if predictions[row, 0] < weights.learned else IMPORTED] += weights.merits[stated, rule, 0]
        sums[end, BEST_CONFIDENCE] = max(sums[end, BEST_CONFIDENCE], weights.merits[stated, rule, 1])
    for end in more:
        ends[size] = end
        size += sums[end, _MET] == 0
        sums[end, _MET] = 1
    if size:
        _add_votes(graph, weights, sums, entity, step)
        _note_conflicts(graph, weights, sums, entity, step)
    return ends[:size]


@borrowing_kernel
def _add_votes(graph: Adjacency, weights: Weights, sums: Floats, entity: int, step: int) -> None:
    """An entity like the one asked about votes for its own answers, and an answer for the ends that it is like."""
    for row in range(weights.similar_first[entity], weights.similar_first[entity + 1]):
        low, high = edges_of(graph, wide(weights.similar[row]), step)
        for end in graph.target[low:high]:
            sums[end, SUBJECT_VOTES + step % 2] += weights.vote[row] * sums[end, _MET]
    low, high = edges_of(graph, entity, step)
    for answer in graph.target[low:high]:
        for row in range(weights.similar_first[len(sums) + answer], weights.similar_first[len(sums) + answer + 1]):
            end = weights.similar[row]
            sums[end, OBJECT_VOTES - step % 2] += weights.vote[row] * sums[end, _MET]


@borrowing_kernel
def _note_conflicts(graph: Adjacency, weights: Weights, sums: Floats, entity: int, step: int) -> None:
    for row in range(weights.first[step], weights.first[step + 1]):
        if weights.kind[row] == DISJOINT:
            low, high = edges_of(graph, entity, weights.other[row])
            for end in graph.target[low:high]:
                if sums[end, _MET]:
                    sums[end, _CONFLICT] = max(sums[end, _CONFLICT], weights.strength[row])


@kernel
def evidence_for(
    graph: Adjacency, weights: Weights, sums: Floats, entity: int, step: int, ends: Ints, replaced: int
) -> Floats:
    """The evidence for these ends, were the question's stated answer `replaced` not there. That may be NONE."""
    low, high = edges_of(graph, entity, step)
    evidence, held, first, second = np.zeros((ROWS, len(ends))), high - low - (replaced != NONE), 0.0, 0.0
    for rival in graph.target[low:high]:
        hazard = 0.0 if rival == replaced else sums[rival, LEARNED]
        first, second = max(first, hazard), max(second, min(first, hazard))
    for place, end in enumerate(ends):
        for row in range(_CONFLICT):
            evidence[row, place] = sums[end, row]
        stated = wide(sums[end, STATED] > 0)
        evidence[RIVAL, place] = second if stated and sums[end, LEARNED] == first else first
        evidence[BROKEN + DISJOINT, place] = sums[end, _CONFLICT]
        own, theirs = held - stated, _count(graph, end, step ^ 1) - stated
        own_level, their_level, factors = level(own), level(theirs), weights.factors
        for room in range(len(weights.factor_row)):
            row, other_row = weights.factor_row[room, step], weights.factor_row[room, step ^ 1]
            factor = factors[row, own_level] * factors[other_row, their_level]
            evidence[LEARNED_FACTOR + room, place] = factor
        _note_side(graph, weights, entity, step, own, stated, evidence, place)
        _note_side(graph, weights, end, step ^ 1, theirs, stated, evidence, place)
    return evidence


@borrowing_kernel
def _note_side(
    graph: Adjacency, weights: Weights, source: int, step: int, others: int, stated: int, evidence: Floats, place: int
) -> None:
    """What one of a fact's two entities says of it."""
    (low, high), side = all_edges(graph, source), step % 2
    evidence[SUBJECT_FACTS + side, place], evidence[SUBJECT_DEGREE + side, place] = others, high - low - stated
    evidence[SUBJECT_VOTES + side, place] += weights.prior_vote[source] * evidence[BEST_CONFIDENCE, place]
    for row in range(weights.first[step], weights.first[step + 1]):
        kind, other = weights.kind[row], weights.other[row]
        if kind == FUNCTIONAL:
            is_broken = others > 0
        elif kind == TYPE:
            is_broken = weights.type[source] == other
        else:
            is_broken = kind != DISJOINT and group_of(graph, source, other) != NONE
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
    ends = sum_evidence(graph, weights, predictions, sums, entity, step, more)
    evidence = evidence_for(graph, weights, sums, entity, step, ends, wide(NONE))
    clear(sums, ends)
    return ends, evidence
