"""Weighing rules jointly, by multinomial logistic regression. A rule adds its weight to the score of one class.

A weight w costs `penalty` times sqrt(1 + w²). Unlike a ridge, that gives no reward for sharing it among like rules.
"""

from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.jit import borrowing_kernel

BASE_PENALTY = 0.01
NEGLIGIBLE = 0.01
"""A chance within this share of the least base rate from 0 or 1 adds too little information to be worth summing."""
NEARLY_FLAWLESS = 10
"""Unless the loss is under so many such chances a row, when they are all the information that there is."""
LONGEST_STEP = 2.0
TOLERANCE = 0.05
"""Newton's steps end when the next would gain less log-likelihood than this."""


class Outcomes(NamedTuple):
    """Each row's class, and how much the row counts."""

    classes: Ints
    weights: Floats
    class_count: int

    @property
    def heads(self) -> range:
        """The classes that have rules. Of two, only the second does."""
        return range(self.class_count == 2, self.class_count)

    @property
    def minority(self) -> int:
        """The number of rows outside the commonest class."""
        return int(len(self.classes) - np.bincount(self.classes).max())

    def by_code(self, codes: Ints) -> Floats:
        """The rows of each code in each class."""
        places, size = (
            codes.astype(np.intp) * self.class_count + self.classes,
            (int(codes.max()) + 1) * self.class_count,
        )
        return np.bincount(places, self.weights, size).astype(np.float64).reshape(-1, self.class_count)

    def part(self, rows: Ints | Bools) -> "Outcomes":
        return Outcomes(self.classes[rows], self.weights[rows], self.class_count)

    @property
    def sizes(self) -> Floats:
        return np.bincount(self.classes, self.weights, self.class_count).astype(np.float64)


class Regression(NamedTuple):
    weights: Floats
    """The base of each class, and then the weight of each rule."""
    probabilities: Floats
    """By class and row."""
    loss: float
    gradient: Floats
    information: Floats


def regress(matches: Bools, heads: Ints, outcomes: Outcomes, penalty: float, weights: Floats) -> Regression:
    """The best weights, by damped Newton steps from these. `matches` is by rule and row; `heads` are classes."""
    fitted = evaluate(matches, heads, outcomes, penalty, weights)
    for _ in range(50):
        step = np.linalg.solve(fitted.information, fitted.gradient)
        if step @ fitted.gradient / 2 < TOLERANCE:
            break
        step /= max(1, np.abs(step).max() / LONGEST_STEP)
        while (
            trial := evaluate(matches, heads, outcomes, penalty, fitted.weights + step)
        ).loss > fitted.loss + TOLERANCE:
            step /= 2
        fitted = trial
    return fitted


def evaluate(matches: Bools, heads: Ints, outcomes: Outcomes, penalty: float, weights: Floats) -> Regression:
    size, classes = len(weights), outcomes.class_count
    terms = np.concatenate([np.arange(classes), heads]).astype(np.int64)
    probabilities = np.empty((classes, len(outcomes.classes)))
    work = np.empty(size + 1, np.int64), np.empty(classes), np.empty(size)
    negligible = NEGLIGIBLE * outcomes.sizes.min()
    for floor in (negligible / outcomes.weights.sum(), 0.0):
        gradient, lower = np.zeros(size), np.zeros((size, size))
        loss = _accumulate(matches, terms, *outcomes[:2], floor, np.exp(weights), work, probabilities, gradient, lower)
        if loss > NEARLY_FLAWLESS * negligible:
            break
    strengths, roots = np.where(np.arange(size) < classes, BASE_PENALTY, penalty), np.sqrt(1 + weights**2)
    information = lower + np.tril(lower, -1).T + np.diag(strengths / roots)
    loss += float(strengths @ (roots - 1))
    return Regression(weights, probabilities, loss, gradient - strengths * weights / roots, information)


@borrowing_kernel
def _accumulate(
    matches: Any,
    heads: Any,
    classes: Any,
    weights: Any,
    floor: float,
    factors: Any,
    work: Any,
    probabilities: Any,
    gradient: Any,
    information: Any,
) -> float:
    """The loss, with its gradient and the lower half of its information matrix. A row costs only its own rules."""
    (active, odds, chances), loss, bases = work, 0.0, len(probabilities)
    for row in range(len(classes)):
        for base in range(bases):
            active[base], odds[base] = base, 0.0
        count = bases
        for rule in range(len(matches)):
            active[count] = bases + rule
            count += matches[rule, row]
        for place in range(count):
            term = active[place]
            odds[heads[term]] = factors[term] * (odds[heads[term]] if place >= bases else 1)
        scale, weight = 1 / odds.sum(), weights[row]
        for base in range(bases):
            probabilities[base, row] = odds[base] * scale
        loss -= weight * np.log(odds[classes[row]] * scale)
        kept = 0
        for place in range(count):
            term = active[place]
            head = heads[term]
            chance = odds[head] * scale
            gradient[term] += weight * ((head == classes[row]) - chance)
            active[kept], chances[kept] = term, chance
            kept += floor < chance < 1 - floor
        for place in range(kept):
            term = active[place]
            head, share = heads[term], weight * chances[place]
            for earlier in range(place + 1):
                information[term, active[earlier]] += share * ((heads[active[earlier]] == head) - chances[earlier])
    return loss


@borrowing_kernel
def best_weight(matches: Any, members: Any, weights: Any, chances: Any, penalty: float, weight: float) -> float:
    """Three Newton steps for one rule's weight. `chances` are those of its class without it."""
    for _ in range(3):
        factor, root = np.exp(weight), np.sqrt(1 + weight**2)
        slope, curvature = -penalty * weight / root, penalty / root
        for row in range(len(matches)):
            if matches[row]:
                chance = chances[row] * factor / (1 + chances[row] * (factor - 1))
                slope += members[row] - weights[row] * chance
                curvature += weights[row] * chance * (1 - chance)
        weight += max(-LONGEST_STEP, min(LONGEST_STEP, slope / curvature))
    return weight


@borrowing_kernel
def add_weight(probabilities: Any, head: int, matches: Any, weight: float) -> None:
    """Change the probabilities of the matching rows, as a weight for this class does."""
    factor = np.exp(weight)
    for row in range(len(matches)):
        if matches[row]:
            probabilities[head, row] *= factor
            total = 0.0
            for other in range(len(probabilities)):
                total += probabilities[other, row]
            for other in range(len(probabilities)):
                probabilities[other, row] /= total


@borrowing_kernel
def sums_over(matches: Any, one: Any, other: Any) -> tuple[float, float]:
    first = second = 0.0
    for row in range(len(matches)):
        first, second = first + matches[row] * one[row], second + matches[row] * other[row]
    return first, second
