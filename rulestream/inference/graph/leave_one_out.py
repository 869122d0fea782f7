"""A sample of all the facts that rules give, stated or not, each with the evidence of the other facts.

Questions are drawn whether or not they have an answer, since most people have no place of death. Rules favour
the facts that they were fitted to, so only those that were held out of the fit show what a missing fact looks like.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulestream.inference.graph.evidence import (
    HELD_OUT,
    LEARNED,
    ROWS,
    STATED,
    Weights,
    clear,
    evidence_for,
    scratch_for,
    sum_evidence,
)
from rulestream.rules.arrays import Floats, Index, Ints
from rulestream.rules.jit import borrowing_kernel, kernel, wide
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.adjacency import Adjacency, all_edges, edges_of, group_of, hashed
from rulestream.rules.relational.graph.edges import unpacked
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
    """For a fact that is held out or not stated, how many it stands for, over the number that a held-out one does."""
    check_weight: Floats
    """For a fact that is stated or corrupted, its weight in telling the two apart."""
    evidence: Floats


def sample_of(
    graph: Adjacency, index: RuleIndex, weights: Weights, held_out_share: float, effort: SearchBudget
) -> JudgedFacts:
    """With each stated fact come corrupted ones, which have the answer to another question of its predicate."""
    entity, step, chance = _questions(graph, weights.held_out, len(weights.first) - 1, effort)

    def ask(part: slice) -> Floats:
        scratch = Traversal.of(graph), prediction_buffer(), scratch_for(graph)
        rows = _answers(graph, index, weights, *scratch, entity[part], step[part], effort.seed)
        rows[:, 0] += part.start
        return rows

    columns = np.concatenate(effort.map(ask, slices(len(entity), 2000))).T
    question, weight, check_weight, evidence = columns[0].astype(int), columns[1], columns[2], columns[3:]
    weight = np.where(evidence[STATED] > 0, evidence[STATED] == HELD_OUT, weight * held_out_share / chance[question])
    return JudgedFacts(step[question], weight, check_weight, evidence)


def _questions(graph: Adjacency, held_out: Ints, steps: int, effort: SearchBudget) -> tuple[Ints, Ints, Floats]:
    """Entities and steps, with the chance that each had of being drawn. That is 1 if an answer is held out.

    A predicate is asked from its side with more entities. One that lacks it is drawn by its likeness to those.
    """
    groups, random = graph.first[graph.wildcard], np.random.default_rng([effort.seed, 1])
    has = sparse.csr_array((np.ones(groups), graph.step[:groups], graph.first[:-1]), (graph.wildcard, steps))
    holders, sizes, roles = has.T.tocsr(), has.sum(axis=0), np.maximum(np.diff(has.indptr), 1)
    held_out_entity, held_out_step, _ = unpacked(held_out)
    sides, held_out_of = sizes.reshape(-1, 2), Index(held_out_step, steps)
    predicates = greatest(sides.max(axis=1), 1, min(MOST_PREDICATES, MOST_WORK // (groups + 1) + 1))
    asked = 2 * predicates + sides[predicates].argmax(axis=1)
    wanted = max(QUESTIONS * effort.budget, LEAST_QUESTIONS) * np.sqrt(sizes[asked]) / np.sqrt(sizes[asked]).sum()
    found = [(np.empty(0, int), np.empty(0, int), np.empty(0))]
    for step, most in zip(asked, wanted, strict=True):
        answered = holders.indices[holders.indptr[step] : holders.indptr[step + 1]]
        likeness = has @ (has[answered].sum(axis=0) / np.maximum(sizes, 1)) / roles
        likeness[answered] = 0
        chance = most * ((1 - _UNIFORM_SHARE) * likeness / (likeness.sum() or 1) + _UNIFORM_SHARE / len(likeness))
        chance[answered] = most / len(answered)
        chance[held_out_entity[held_out_of[step]]] = 1
        drawn = np.flatnonzero((random.random(len(chance)) < chance) & ~graph.hub[:-1])
        found.append((drawn, np.full(len(drawn), step), np.minimum(chance[drawn], 1)))
    entity, step, chance = map(np.concatenate, zip(*found, strict=True))
    return entity, step, chance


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
    """Rows of a question's place, how many answers to it one stands for, its `check_weight` and its evidence."""
    rows = [0.0][:0]
    for question in range(len(entities)):
        entity, step = entities[question], steps[question]
        low, high = edges_of(graph, entity, step)
        draw = hashed(hashed(entity) ^ (step << 32) ^ (seed << 52)) << 24
        corrupted = np.empty(_CORRUPTIONS * min(high - low, ANSWERS), np.int64)
        for place in range(len(corrupted)):
            corrupted[place] = _other_answer(graph, entity, step, draw + 2 * _WALK * place)
        size = apply_rules(graph, index, traversal, entity, step, predictions)
        ends = sum_evidence(graph, weights, predictions[:size], sums, entity, step, corrupted)
        total = 1e-30
        for end in ends[high - low :]:
            total += sums[end, LEARNED]
        kept, weight, check_weight = [wide(0)][:0], [0.0][:0], [0.0][:0]
        for end in ends:
            share = (1 - _UNIFORM_SHARE) * sums[end, LEARNED] / total + _UNIFORM_SHARE / len(ends)
            chance = min(1, ANSWERS * (1 / (high - low) if sums[end, STATED] else share))
            is_drawn = hashed(~draw - end) < chance * 2**31
            if is_drawn or sums[end, STATED] == HELD_OUT:
                kept.append(end)
                weight.append(1 / chance)
                check_weight.append(1.0 if is_drawn and sums[end, STATED] else 0.0)
        wrong = np.array([end for end in corrupted if end != entity and not sums[end, STATED]])
        replaced = wide(graph.target[low + hashed(draw - 1) % (high - low)]) if high > low else wide(NONE)
        evidence = evidence_for(graph, weights, sums, entity, step, np.array(kept), wide(NONE))
        for place in range(len(kept)):
            _append(rows, question, weight[place], check_weight[place], evidence[:, place])
        for less, share in ((wide(NONE), 1 - _REPLACING), (replaced, _REPLACING)):
            evidence = evidence_for(graph, weights, sums, entity, step, wrong, less)
            for place in range(len(wrong)):
                _append(rows, question, 0.0, share / _CORRUPTIONS, evidence[:, place])
        clear(sums, ends)
    return np.array(rows).reshape(-1, ROWS + 3)


@kernel
def _append(rows: list[float], question: int, weight: float, check_weight: float, evidence: Floats) -> None:
    rows.extend((float(question), weight, check_weight))
    rows.extend(evidence)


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
