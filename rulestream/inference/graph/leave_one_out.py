"""A sample of all the facts that rules give, stated or not, each with the evidence of the other facts.

Questions are drawn whether or not they have an answer, since most people have no place of death.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulestream.inference.graph.evidence import (
    CONSTANTS,
    PATHS,
    ROWS,
    STATED,
    Weights,
    clear,
    evidence_for,
    scratch_for,
    sum_hazards,
)
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.jit import borrowing_kernel, kernel, wide
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.adjacency import Adjacency, all_edges, edges_of, group_of, hashed
from rulestream.rules.relational.graph.rule_index import RuleIndex, apply_rules, prediction_buffer
from rulestream.rules.relational.graph.traversal import Traversal
from rulestream.rules.relational.graph.workers import SearchBudget, slices
from rulestream.rules.relational.keys import greatest

QUESTIONS = 20_000
"""About so many with an answer, and so many without, shared between the predicates by the root of their sizes."""
LEAST_QUESTIONS = 2000
MOST_PREDICATES = 2000
MOST_WORK = 500_000_000
"""Drawing a predicate's questions reads every group of the graph, and no more are read in all."""
ANSWERS = 8
"""About so many stated answers to a question are kept at most, and so many others."""
_UNIFORM_SHARE = 0.15
_CORRUPTIONS = 2
_REPLACING = 0.2
"""This share of the corrupted facts takes the place of a stated one, and the others stand beside it."""
_WALK = 40


class JudgedFacts(NamedTuple):
    """A column of evidence for each fact."""

    step: Ints
    """That of its question. The rows of a predicate are together."""
    weight: Floats
    """How many facts that rules give it stands for, in proportion within its predicate; 0 if it is corrupted."""
    corruption: Floats
    """The weight of a corrupted fact, against 1 for a stated one; else 0."""
    evidence: Floats


def sample_of(graph: Adjacency, index: RuleIndex, weights: Weights, effort: SearchBudget) -> JudgedFacts:
    """With each stated fact come corrupted ones, which have the answer to another question of its predicate."""
    entity, step, weight = _questions(graph, len(weights.first) - 1, effort)

    def ask(part: slice) -> Floats:
        scratch = Traversal.of(graph), prediction_buffer(), scratch_for(graph)
        rows = _answers(graph, index, weights, *scratch, entity[part], step[part], effort.seed)
        rows[:, 0] += part.start
        return rows

    columns = np.concatenate(effort.map(ask, slices(len(entity), 2000))).T
    question, signed = columns[0].astype(int), columns[1]
    return JudgedFacts(step[question], np.maximum(signed, 0) * weight[question], np.maximum(-signed, 0), columns[2:])


def _questions(graph: Adjacency, steps: int, effort: SearchBudget) -> tuple[Ints, Ints, Floats]:
    """A predicate is asked from its side with more entities. One that lacks it is drawn by its likeness to those."""
    groups, random = graph.first[graph.wildcard], np.random.default_rng([effort.seed, 1])
    has = sparse.csr_array((np.ones(groups), graph.step[:groups], graph.first[:-1]), (graph.wildcard, steps))
    holders, sizes, roles = has.T.tocsr(), has.sum(axis=0), np.maximum(np.diff(has.indptr), 1)
    sides = sizes.reshape(-1, 2)
    predicates = greatest(sides.max(axis=1), 1, min(MOST_PREDICATES, MOST_WORK // (groups + 1) + 1))
    asked = 2 * predicates + sides[predicates].argmax(axis=1)
    wanted = max(QUESTIONS * effort.budget, LEAST_QUESTIONS) * np.sqrt(sizes[asked]) / np.sqrt(sizes[asked]).sum()
    found = [(np.empty(0, int), np.empty(0, int), np.empty(0))]
    for step, most in zip(asked, wanted, strict=True):
        answered = holders.indices[holders.indptr[step] : holders.indptr[step + 1]]
        likeness = has @ (has[answered].sum(axis=0) / np.maximum(sizes, 1)) / roles
        likeness[answered] = 0
        chance = most * ((1 - _UNIFORM_SHARE) * likeness / (likeness.sum() or 1) + _UNIFORM_SHARE / len(likeness))
        chance[answered] = usual = min(most / len(answered), 1)
        drawn = np.flatnonzero((random.random(len(chance)) < chance) & ~graph.hub[:-1])
        found.append((drawn, np.full(len(drawn), step), usual / np.minimum(chance[drawn], 1)))
    entity, step, weight = map(np.concatenate, zip(*found, strict=True))
    return entity, step, weight


@kernel
def _answers(
    graph: Adjacency,
    index: RuleIndex,
    weights: Weights,
    traversal: Traversal,
    predictions: Ints,
    sums: Floats,
    entities: Ints,
    steps: Ints,
    seed: int,
) -> Floats:
    """Rows of a question's place, an answer's weight, which is negative if it is corrupted, and its evidence."""
    rows = [0.0][:0]
    for question in range(len(entities)):
        entity, step = entities[question], steps[question]
        low, high = edges_of(graph, entity, step)
        draw = hashed(hashed(entity) ^ (step << 32) ^ (seed << 52)) << 24
        corrupted = np.empty(_CORRUPTIONS * min(high - low, ANSWERS), np.int64)
        for place in range(len(corrupted)):
            corrupted[place] = _other_answer(graph, entity, step, draw + 2 * _WALK * place)
        size = apply_rules(graph, index, traversal, entity, step, predictions)
        ends = sum_hazards(graph, weights, predictions[:size], sums, entity, step, corrupted)
        total = 1e-30
        for end in ends[high - low :]:
            total += sums[end, PATHS] + sums[end, CONSTANTS]
        kept, weight = [wide(0)][:0], [0.0][:0]
        for end in ends:
            share = (1 - _UNIFORM_SHARE) * (sums[end, PATHS] + sums[end, CONSTANTS]) / total + _UNIFORM_SHARE / len(
                ends
            )
            chance = min(1, ANSWERS * (1 / (high - low) if sums[end, STATED] else share))
            if hashed(~draw - end) < chance * 2**31:
                kept.append(end)
                weight.append(1 / chance)
        wrong = np.array([end for end in corrupted if end != entity and not sums[end, STATED]])
        replaced = wide(graph.target[low + hashed(draw - 1) % (high - low)]) if high > low else wide(NONE)
        evidence = evidence_for(graph, weights, sums, entity, step, np.array(kept), wide(NONE))
        _append(rows, question, np.array(weight), evidence)
        for less, share in ((wide(NONE), 1 - _REPLACING), (replaced, _REPLACING)):
            evidence = evidence_for(graph, weights, sums, entity, step, wrong, less)
            _append(rows, question, np.full(len(wrong), -share / _CORRUPTIONS), evidence)
        clear(sums, ends)
    return np.array(rows).reshape(-1, ROWS + 2)


@kernel
def _append(rows: list[float], question: int, weight: Floats, evidence: Floats) -> None:
    for place in range(len(weight)):
        rows.append(float(question))
        rows.append(weight[place])
        rows.extend(evidence[:, place])


@borrowing_kernel
def _other_answer(graph: Adjacency, entity: int, step: int, draw: int) -> int:
    """An entity that the step leads to from somewhere. Extractors confuse those nearby, so a random walk finds it."""
    at = entity
    for move in range(_WALK):
        low, high = all_edges(graph, at)
        at = wide(graph.target[low + hashed(draw + move) % (high - low)])
        if move >= hashed(draw + _WALK) % 8 and at != entity and group_of(graph, at, step ^ 1) != NONE:
            return at
    low, high = edges_of(graph, graph.wildcard, step)
    return wide(graph.target[low + hashed(draw + _WALK + 1) % (high - low)])
