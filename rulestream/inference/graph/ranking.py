"""Fitting all the weights at once, so that the right answer takes the largest share of each question's evidence.

Under noisy-or, a rule of weight w adds -log(1 - w) to a fact's hazard, and the probability is 1 - exp(-hazard).
Shares of hazard settle the weights of a head's rules against each other, and one scale then makes them probabilities.
"""

from typing import NamedTuple, Self

import numpy as np

from rulestream.inference.documents.noisy_or import Prior, most_probable
from rulestream.inference.graph import cardinality
from rulestream.inference.graph.examples import RankingExamples
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.rules import LEVELS

_FLOOR = 1e-6
_PSEUDO_ANSWERS = 5
_SCALING_ROUNDS = 25


class RankingModel(NamedTuple):
    multiplier: Floats
    """What multiplies the hazard of each path, and of each signature of rules with constants."""
    scale: Floats
    """What multiplies the hazard of each head."""
    factored: Ints
    """The heads that have cardinality factors."""
    factors: Floats
    """Those factors, by step and then by level."""
    ranking_factors: Floats
    """The same, without the condition that the question has an answer."""

    @classmethod
    def of(cls, examples: RankingExamples, prior: Prior, backwards: Ints, with_cardinality: bool) -> Self:
        """`backwards` has the side from which each head is asked."""
        heads = len(backwards)
        answers = np.bincount(examples.step[examples.right] // 2, minlength=heads)
        factored = np.flatnonzero((answers >= cardinality.LEAST_ANSWERS) & with_cardinality)
        ones = np.ones(2 * LEVELS * len(factored))
        start = cls(np.exp(prior.centre), np.ones(heads), factored, ones, ones)
        if not answers.any():
            return start
        asked = examples.where(examples.on_side(backwards))
        return start._ranked(examples, prior)._centred(examples)._given_an_answer(asked)._scaled(asked)

    def hazard(self, examples: RankingExamples) -> Floats:
        own, end = (np.append(self.factors, 1)[cell] for cell in self._cells(examples))
        by_rules = examples.rules @ self.multiplier.astype(np.float32)
        return np.asarray(by_rules * self.scale[examples.step // 2] * own * end)

    def _cells(self, examples: RankingExamples) -> tuple[Ints, Ints]:
        """The places in `factors` for the entity asked about and for the answer; past its end for other heads."""
        place = np.full(len(self.scale), len(self.factored))
        place[self.factored] = np.arange(len(self.factored))
        step = 2 * place[examples.step // 2] + examples.step % 2
        own, end = step * LEVELS + examples.own_level, (step ^ 1) * LEVELS + examples.end_level
        return np.minimum(own, len(self.factors)), np.minimum(end, len(self.factors))

    def _ranked(self, examples: RankingExamples, prior: Prior) -> Self:
        """Each right answer competes with the wrong ones alone. The factor of the entity asked about cancels out."""
        columns, cells, (_, cell) = len(self.multiplier), len(self.factors), self._cells(examples)
        right, questions = np.flatnonzero(examples.right), examples.question[-1] + 1

        def gradient(slope: Floats, by_rules: Floats, multiplier: Floats) -> Floats:
            """Pass each answer's slope back to the multipliers and the factors that made its hazard."""
            to_rules = ((slope / by_rules).astype(np.float32) @ examples.rules) * multiplier
            return np.append(to_rules, np.bincount(cell, slope, cells + 1)[:cells])

        def loss(logarithms: Floats) -> tuple[float, Floats]:
            multiplier, factors = np.split(np.exp(logarithms.clip(-30, 30)), [columns])
            by_rules = (examples.rules @ multiplier.astype(np.float32)).astype(float) + _FLOOR
            hazard = by_rules * np.append(factors, 1)[cell]
            wrong = examples.weight * hazard
            total = np.bincount(examples.question, wrong, questions)[examples.question[right]] + hazard[right]
            slope = np.bincount(examples.question[right], 1 / total, questions)[examples.question] * wrong
            slope[right] = hazard[right] / total - 1
            return np.log(total / hazard[right]).sum(), gradient(slope, by_rules, multiplier)

        evidence = 3 * gradient(examples.right.astype(float), self.hazard(examples) + _FLOOR, self.multiplier)
        found = np.exp(most_probable(prior.joined(cardinality.prior(2 * len(self.factored))), evidence, loss))
        return self._replace(multiplier=found[:columns], factors=found[columns:])

    def _centred(self, examples: RankingExamples) -> Self:
        """A typical right answer gets a factor of 1, so that a weight can be read by itself."""
        cells = len(self.factors)
        answers = np.bincount(np.concatenate(self._cells(examples.where(examples.right))), minlength=cells + 1)
        answers, factors = answers[:cells].reshape(-1, LEVELS), self.factors.reshape(-1, LEVELS)
        typical = np.exp((answers * np.log(factors)).sum(axis=1) / answers.sum(axis=1))
        return self._replace(factors=(factors / typical[:, None]).ravel())

    def _given_an_answer(self, examples: RankingExamples) -> Self:
        """That an entity has no such fact may tell against its having one, but not once it is taken to have one."""
        factors, of_none = np.append(self.factors, 1), self._cells(examples)[0] // LEVELS * LEVELS
        factors[of_none] = np.maximum(factors[of_none], 1)
        return self._replace(factors=factors[:-1], ranking_factors=self.factors)

    def _scaled(self, examples: RankingExamples) -> Self:
        """As many answers are expected to be right as were. A few pseudo-answers hold a head with little near 1."""
        hazard, weight = self.hazard(examples), np.maximum(examples.weight, 1)
        head, heads = examples.step // 2, len(self.scale)
        squares, sums = np.bincount(head, weight * hazard**2, heads), np.bincount(head, weight * hazard, heads)
        typical = (squares + _FLOOR**2) / (sums + _FLOOR)
        wanted, scale = np.bincount(head, examples.right, heads) - _PSEUDO_ANSWERS * np.expm1(-typical), np.ones(heads)
        hazard, head = np.append(hazard, typical), np.append(head, range(heads))
        weight = np.append(weight, [_PSEUDO_ANSWERS] * heads)
        for _ in range(_SCALING_ROUNDS):
            scale *= wanted / np.bincount(head, weight * -np.expm1(-scale[head] * hazard))
        return self._replace(scale=scale)
