"""Evidence from the graph itself: hide some facts, ask for them, and note which rules speak for each answer."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulestream.inference.graph.cardinality import level_of
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.jit import kernel, wide
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.adjacency import Adjacency, edges_of, hashed
from rulestream.rules.relational.graph.edges import ENTITY_BITS, ENTITY_MASK, HUB, SOURCE_SHIFT, STEP_MASK
from rulestream.rules.relational.graph.rule_index import RuleIndex, apply_rules, prediction_buffer
from rulestream.rules.relational.graph.traversal import Traversal
from rulestream.rules.relational.graph.workers import SearchBudget, slices
from rulestream.rules.relational.keys import run_starts

WRONG_ANSWERS = 16
"""About so many are kept for a question, each standing for others that were as likely to be kept."""
MOST_VOTES = 40_000_000
"""A vote is of one rule for one answer. There are so many in all the examples of a fit."""
_UNIFORM_SHARE = 0.15
"""This share of the wrong answers is drawn without regard to their scores."""
_RIGHT = -1.0


class RankingExamples(NamedTuple):
    """A row for each answer that was kept."""

    question: Ints
    step: Ints
    own_level: Ints
    end_level: Ints
    weight: Floats
    """How many wrong answers it stands for; 0 if it is right."""
    rules: sparse.csr_array
    """Which rules speak for it."""

    @property
    def right(self) -> Bools:
        return np.asarray(self.weight == 0)

    @classmethod
    def of(
        cls, graph: Adjacency, index: RuleIndex, hidden: Ints, guess: Floats, share: float, effort: SearchBudget
    ) -> "RankingExamples":
        """`hidden` are sorted edges. The higher the `guess` for its rules, the likelier a wrong answer is kept.

        The examples take this `share` of `MOST_VOTES`, and leave out the questions past that.
        """
        hidden = hidden[np.diff(graph.first)[hidden >> SOURCE_SHIFT] <= HUB]  # each would try every step
        starts = np.append(np.flatnonzero(run_starts(hidden >> ENTITY_BITS)), len(hidden))

        def ask(part: slice) -> RankingExamples:
            some = starts[part.start : part.stop + 1]
            most = int(MOST_VOTES * max(effort.budget, 1) * share * (some[-1] - some[0]) / max(len(hidden), 1))
            scratch = Traversal.of(graph), prediction_buffer()
            rows, weight, votes = _sample_answers(graph, index, *scratch, hidden, some, guess, effort.seed, most)
            rules = sparse.csr_array((np.ones(len(votes), np.float32), votes.T), (len(rows), len(guess)))
            question, step, own_level, end_level = rows.T
            return cls(question, step, own_level, end_level, weight, rules)

        return cls.joined(effort.map(ask, slices(len(starts) - 1, 500)))

    @classmethod
    def joined(cls, parts: list["RankingExamples"]) -> "RankingExamples":
        _, step, own_level, end_level, weight = map(np.concatenate, zip(*(part[:-1] for part in parts), strict=True))
        question = np.cumsum(np.concatenate([run_starts(part.question) for part in parts])) - 1
        return cls(question, step, own_level, end_level, weight, sparse.vstack([p.rules for p in parts], format="csr"))

    def on_side(self, backwards: Ints) -> Bools:
        """The answers from each predicate's side with more entities: "where was she born?", not "who was born here?".

        Only there is an answer that was not hidden likely to be wrong, and not just missing from the graph.
        """
        return np.asarray(self.step % 2 == backwards[self.step // 2])

    def where(self, chosen: Bools) -> "RankingExamples":
        return RankingExamples._make(column[chosen] for column in self)


@kernel
def _sample_answers(
    graph: Adjacency,
    index: RuleIndex,
    traversal: Traversal,
    predictions: Ints,
    hidden: Ints,
    starts: Ints,
    guess: Floats,
    seed: int,
    most: int,
) -> tuple[Ints, Floats, Ints]:
    score, slot = np.zeros(graph.wildcard), np.full(graph.wildcard, NONE, np.int32)
    met = np.empty(graph.wildcard + 1, np.int64)
    rows, weight, votes = [np.int32(0)][:0], [0.0][:0], [np.int32(0)][:0]
    for question in range(len(starts) - 1):
        if len(votes) > 2 * most:
            break
        right = hidden[starts[question] : starts[question + 1]]
        entity, step = right[0] >> SOURCE_SHIFT, right[0] >> ENTITY_BITS & STEP_MASK
        size, ends, total = apply_rules(graph, index, traversal, entity, step, predictions), 0, 1e-30
        for row in range(size):
            met[ends] = predictions[row, 1]
            ends += score[predictions[row, 1]] == 0
            score[predictions[row, 1]] += guess[predictions[row, 0]]
        low, high = edges_of(graph, entity, step)
        for end in graph.target[low:high]:
            score[end] = 0
        for edge in right:
            score[edge & ENTITY_MASK] = _RIGHT if score[edge & ENTITY_MASK] else 0
        for end in met[:ends]:
            total += max(score[end], 0)
        wanted, own_level = WRONG_ANSWERS * len(right) ** 0.5, level_of(graph, entity, step, wide(0))
        for end in met[:ends]:
            chance = min(1, wanted * ((1 - _UNIFORM_SHARE) * score[end] / total + _UNIFORM_SHARE / ends))
            if score[end] == _RIGHT or (score[end] and hashed(right[0] ^ end ^ (seed << 32)) < chance * 2**31):
                slot[end] = len(weight)
                weight.append(0.0 if score[end] == _RIGHT else 1 / chance)
                for value in (question, step, own_level, level_of(graph, end, step ^ 1, wide(0))):
                    rows.append(np.int32(value))
        for row in range(size):
            if slot[predictions[row, 1]] != NONE:
                votes.append(slot[predictions[row, 1]])
                votes.append(predictions[row, 0])
        for end in met[:ends]:
            score[end], slot[end] = 0, NONE
    return np.array(rows).reshape(-1, 4), np.array(weight), np.array(votes).reshape(-1, 2)
