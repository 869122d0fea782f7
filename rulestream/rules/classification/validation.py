"""Cross-validation of a whole fit. Held-out rows choose how strict it is, calibrate it, and show how well it does."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from math import ceil
from typing import NamedTuple

import numpy as np

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.objective import Objective
from rulestream.rules.classification.scorecard import Scorecard, probabilities_of, sigmoid
from rulestream.rules.classification.threads import in_parallel
from rulestream.rules.classification.tuning import stratified_trainings
from rulestream.rules.classification.weighing import Outcomes

Fit = Callable[[Examples, Outcomes], list[list[Scorecard]]]
"""A method of learning. It gives one or more versions of its cards."""

ENOUGH_HELD_OUT, ENOUGH_OF_EACH = 2000, 100
"""Further folds are spared once so many rows outside the commonest class, and of each class, have been held out."""
NEAR_ENOUGH, NEAR_ENOUGH_WITHOUT_RULES = 0.25, 1.5
"""A simpler version wins if it loses less than so many standard errors of the held-out log-likelihood."""
LEAST_SCALE, MOST_SCALE = 0.1, 1.2
"""A few unlucky folds must not turn the rules round, nor a few flawless ones make them certain."""


class Validated(NamedTuple):
    cards: list[Scorecard]
    scores: Floats
    """By card and held-out row."""
    outcomes: Outcomes
    """Those of the held-out rows."""

    def shifted(self, shifts: Floats, scale: float = 1) -> "Validated":
        cards = [card.rescaled(shift, scale) for card, shift in zip(self.cards, shifts.tolist(), strict=True)]
        return Validated(cards, shifts[:, None] + scale * self.scores, self.outcomes)

    def with_threshold(self, objective: Objective, examples: Examples, outcomes: Outcomes) -> "Validated":
        """A lone card flags from the probability that is best for the objective; without a rule, from a half."""
        (card, *others), held_out = self.cards, self.outcomes
        if others or not (card.rules or objective.min_recall):
            return self
        threshold = objective.threshold(sigmoid(self.scores[0]), held_out.classes == 1, held_out.weights)
        if objective.min_recall:  # many rows share a probability, which may lie just under that of the folds' cards
            own = objective.threshold(sigmoid(card.apply(examples)[0]), outcomes.classes == 1, outcomes.weights)
            threshold = min(threshold, own)
        return self._replace(cards=[replace(card, threshold=threshold)])


def cross_validate(fit: Fit, examples: Examples, outcomes: Outcomes) -> Validated:
    """The cards of all the rows, and the scores that rows got from cards that had not seen them."""
    trainings = stratified_trainings(outcomes.classes)
    share = max(
        ENOUGH_HELD_OUT / max(outcomes.minority, 1), ENOUGH_OF_EACH / max(np.bincount(outcomes.classes).min(), 1)
    )
    trainings = trainings[: ceil(share * len(trainings))]
    learned = [np.arange(examples.size), *map(np.flatnonzero, trainings)]
    final, *folds = in_parallel(lambda rows: fit(examples[rows], outcomes.part(rows)), learned)
    held_out = [np.flatnonzero(~training) for training in trainings]
    parts, outcomes = [examples[rows] for rows in held_out], outcomes.part(np.concatenate(held_out))

    def validated(version: int) -> Validated:
        cards, scores = (
            final[version],
            [_scores(fold[version], final[version], part) for fold, part in zip(folds, parts, strict=True)],
        )
        result = Validated(cards, np.hstack(scores), outcomes)
        return (
            result.shifted(*_calibration(result.scores, outcomes))
            if cards[0].additive and any(card.rules for card in cards)
            else result
        )

    return _simplest_good(list(map(validated, range(len(final)))))


def _scores(cards: Sequence[Scorecard], final: Sequence[Scorecard], examples: Examples) -> Floats:
    """The scores of a fold's cards, as they stand for the final ones."""
    if not any(card.rules for card in final):
        cards = final
    elif not final[0].additive:  # their threshold lies just above their base
        cards = [replace(card, base=last.base) for card, last in zip(cards, final, strict=True)]
    return np.array([card.apply(examples)[0] for card in cards])


def _simplest_good(versions: Sequence[Validated]) -> Validated:
    classes, weights, count = versions[0].outcomes
    chances = [_of_all_classes(version.scores, count)[classes, np.arange(len(classes))] for version in versions]
    losses = -weights * np.log(np.maximum(chances, 1e-9))
    excess = losses - losses[losses.sum(axis=1).argmin()]
    margins = [NEAR_ENOUGH if any(_size(version.cards)) else NEAR_ENOUGH_WITHOUT_RULES for version in versions]
    is_good = excess.sum(axis=1) <= margins * excess.std(axis=1) * np.sqrt(len(classes)) + 1e-9
    return min(compress(versions, is_good), key=lambda version: _size(version.cards))


def _size(cards: Sequence[Scorecard]) -> tuple[int, int]:
    rules = [rule for card in cards for rule in card.rules]
    return sum(len(rule.conditions) for rule in rules), len(rules)


def _of_all_classes(scores: Floats, count: int) -> Floats:
    return probabilities_of(np.pad(scores, ((count - len(scores), 0), (0, 0))))


def _calibration(scores: Floats, outcomes: Outcomes) -> tuple[Floats, float]:
    """Platt's shift for each card, and one scale, pulled towards leaving the scores as they are."""
    (classes, weights, _), cards, centres = outcomes, len(scores), scores.mean(axis=1)
    members: Ints = classes == np.array(outcomes.heads)[:, None]
    centred, ridge = scores - centres[:, None], np.array([0.01] * cards + [1])
    changes = np.zeros(cards + 1)  # the shifts, and then the scale less 1
    for _ in range(50):
        chances = probabilities_of(scores + changes[:-1, None] + changes[-1] * centred)
        residuals, expected = weights * (members - chances), weights * chances
        gradient = np.append(residuals.sum(axis=1), (residuals * centred).sum()) - ridge * changes
        means = np.vstack([chances, (chances * centred).sum(axis=0)])
        information = np.diag(np.append(expected.sum(axis=1), (expected * centred**2).sum()) + ridge)
        information[-1, :-1] = information[:-1, -1] = (expected * centred).sum(axis=1)
        information -= (means * weights) @ means.T
        # The scale moves within its bounds, and the shifts follow it.
        scale = 1 + changes[-1] + np.clip(np.linalg.solve(information, gradient)[-1], -0.25, 0.25)
        stretch = np.clip(scale, LEAST_SCALE, MOST_SCALE) - 1 - changes[-1]
        shifts = np.linalg.solve(information[:-1, :-1], gradient[:-1] - stretch * information[:-1, -1])
        changes += (step := np.append(np.clip(shifts, -1, 1), stretch))
        if np.abs(step).max() < 1e-4:
            break
    return changes[:-1] - changes[-1] * centres, float(1 + changes[-1])
