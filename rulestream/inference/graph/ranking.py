"""Fitting all the weights at once, so that the right answer takes the largest share of each question's evidence.

Under noisy-or, a rule of weight w adds -log(1 - w) to a fact's hazard, and the probability is 1 - exp(-hazard).
Shares of hazard settle the weights of a head's rules against each other, and one scale then makes them probabilities.
"""

from typing import NamedTuple, Self

import numpy as np

from rulestream.inference.documents.noisy_or import Prior, most_probable
from rulestream.inference.graph import room
from rulestream.inference.graph.quiz import Quiz
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.rules import LEVELS

_FLOOR = 1e-6
_MADE_UP = 5
_SCALING_ROUNDS = 25


class Fit(NamedTuple):
    kinds: Floats
    """What multiplies the hazard of each kind of rule."""
    scale: Floats
    """And that of each head."""
    roomy: Ints
    """The heads that have factors for room."""
    factors: Floats
    """By their steps, and then by level."""

    @classmethod
    def of(cls, quiz: Quiz, prior: Prior, heads: int, with_room: bool) -> Self:
        right = quiz.times == 0
        roomy = np.flatnonzero((np.bincount(quiz.step[right] // 2, minlength=heads) >= room.LEAST_ANSWERS) & with_room)
        start = cls(np.exp(prior.centre), np.ones(heads), roomy, np.ones(2 * LEVELS * len(roomy)))
        return start._ranked(quiz, prior)._centred(quiz)._scaled(quiz.where(quiz.narrow())) if right.any() else start

    def hazard(self, quiz: Quiz) -> Floats:
        own, end = (np.append(self.factors, 1)[cell] for cell in self._cells(quiz))
        return np.asarray((quiz.rules @ self.kinds.astype(np.float32)) * self.scale[quiz.step // 2] * own * end)

    def _cells(self, quiz: Quiz) -> tuple[Ints, Ints]:
        """The places in `factors` for the entity asked about and for the answer; past its end for other heads."""
        place = np.full(len(self.scale), len(self.roomy))
        place[self.roomy] = np.arange(len(self.roomy))
        step = 2 * place[quiz.step // 2] + quiz.step % 2
        own, end = step * LEVELS + quiz.own_level, (step ^ 1) * LEVELS + quiz.end_level
        return np.minimum(own, len(self.factors)), np.minimum(end, len(self.factors))

    def _ranked(self, quiz: Quiz, prior: Prior) -> Self:
        """Each right answer competes with the wrong ones alone. The room of the entity asked about cancels out."""
        kinds, cells, (_, cell) = len(self.kinds), len(self.factors), self._cells(quiz)
        right, questions = np.flatnonzero(quiz.times == 0), quiz.question[-1] + 1

        def spread(slope: Floats, by_rules: Floats, multiplier: Floats) -> Floats:
            """From each answer to the kinds and the factors that made its hazard."""
            to_kinds = ((slope / by_rules).astype(np.float32) @ quiz.rules) * multiplier
            return np.append(to_kinds, np.bincount(cell, slope, cells + 1)[:cells])

        def misfit(logarithms: Floats) -> tuple[float, Floats]:
            multiplier, factors = np.split(np.exp(logarithms.clip(-30, 30)), [kinds])
            by_rules = (quiz.rules @ multiplier.astype(np.float32)).astype(float) + _FLOOR
            hazard = by_rules * np.append(factors, 1)[cell]
            wrong = quiz.times * hazard
            field = np.bincount(quiz.question, wrong, questions)[quiz.question[right]] + hazard[right]
            slope = np.bincount(quiz.question[right], 1 / field, questions)[quiz.question] * wrong
            slope[right] = hazard[right] / field - 1
            return np.log(field / hazard[right]).sum(), spread(slope, by_rules, multiplier)

        evidence = 3 * spread(1.0 * (quiz.times == 0), self.hazard(quiz) + _FLOOR, self.kinds)
        found = np.exp(most_probable(prior.joined(room.prior(2 * len(self.roomy))), evidence, misfit))
        return self._replace(kinds=found[:kinds], factors=found[kinds:])

    def _centred(self, quiz: Quiz) -> Self:
        """A typical right answer gets a factor of 1, so that a weight can be read by itself."""
        cells = len(self.factors)
        answers = np.bincount(np.concatenate(self._cells(quiz.where(quiz.times == 0))), minlength=cells + 1)
        answers, factors = answers[:cells].reshape(-1, LEVELS), self.factors.reshape(-1, LEVELS)
        typical = np.exp((answers * np.log(factors)).sum(axis=1) / answers.sum(axis=1))
        return self._replace(factors=(factors / typical[:, None]).ravel())

    def _scaled(self, quiz: Quiz) -> Self:
        """As many answers are expected to be right as were. A few made-up ones hold a head with little near 1."""
        hazard, head, heads, times = self.hazard(quiz), quiz.step // 2, len(self.scale), np.maximum(quiz.times, 1)
        typical = (np.bincount(head, times * hazard**2, heads) + _FLOOR**2) / (
            np.bincount(head, times * hazard, heads) + _FLOOR
        )
        wanted, scale = np.bincount(head, quiz.times == 0, heads) - _MADE_UP * np.expm1(-typical), np.ones(heads)
        hazard, head, times = (
            np.append(hazard, typical),
            np.append(head, range(heads)),
            np.append(times, [_MADE_UP] * heads),
        )
        for _ in range(_SCALING_ROUNDS):
            scale *= wanted / np.bincount(head, times * -np.expm1(-scale[head] * hazard))
        return self._replace(scale=scale)
