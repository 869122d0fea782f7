"""Logistic regression in which each predicate's coefficients are the common ones plus a small difference."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from rulestream.rules.arrays import Bools, Floats, Ints

COMMON_PRECISION, OWN_PRECISION = 2.0, 100.0
"""Of the normal priors on the common coefficients, and on each predicate's difference from them."""
_MOST_STEPS, _MOST_HALVINGS, _TOLERANCE = 30, 12, 1e-4


@dataclass(frozen=True)
class LogisticRegression:
    """The chance of a row's label runs from `low` to `high`, and not from 0 to 1, since labels are noisy."""

    features: Floats
    group: Ints
    """In sorted order."""
    groups: int
    label: Bools
    weight: Floats
    low: Floats | float = 0.0
    high: Floats | float = 1.0

    def fit(self, centre: Floats) -> Floats:
        """A row of coefficients for each group, and then the common ones, by Fisher scoring from the prior's centre."""
        coefficients = np.tile(centre, (self.groups + 1, 1))
        with threadpool_limits(1):  # more threads would change the order of sums
            loss = self._loss(coefficients, centre)
            for _ in range(_MOST_STEPS):
                step = self._step(coefficients, centre)
                for _ in range(_MOST_HALVINGS):
                    if (new_loss := self._loss(coefficients + step, centre)) <= loss:
                        break
                    step /= 2
                coefficients += step
                if loss - new_loss <= _TOLERANCE * loss:
                    break
                loss = new_loss
        return coefficients

    def log_odds(self, coefficients: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.features, coefficients[self.group]))

    def _chance(self, sigmoid: Floats) -> Floats:
        return np.asarray(np.clip(self.low + (self.high - self.low) * sigmoid, 1e-12, 1 - 1e-12))

    def _loss(self, coefficients: Floats, centre: Floats) -> float:
        chance, common = self._chance(expit(self.log_odds(coefficients))), coefficients[-1]
        prior = OWN_PRECISION * ((coefficients - common) ** 2).sum() + COMMON_PRECISION * ((common - centre) ** 2).sum()
        return float(prior / 2 - self.weight @ np.log(np.where(self.label, chance, 1 - chance)))

    def _step(self, coefficients: Floats, centre: Floats) -> Floats:
        """Groups are tied only through the common coefficients, so the step for those comes from a Schur complement."""
        sigmoid, own, common = expit(self.log_odds(coefficients)), coefficients[:-1], coefficients[-1]
        chance, slope = self._chance(sigmoid), (self.high - self.low) * sigmoid * (1 - sigmoid)
        scale, identity = self.weight * slope / (chance * (1 - chance)), np.eye(len(centre))
        residual, information = scale * (self.label - chance), scale * slope
        gradient, hessian = OWN_PRECISION * (common - own), np.tile(OWN_PRECISION * identity, (len(own), 1, 1))
        for group, (start, end) in enumerate(pairwise(np.searchsorted(self.group, range(len(own) + 1)))):
            rows = self.features[start:end]
            gradient[group] += residual[start:end] @ rows
            hessian[group] += (rows.T * information[start:end]) @ rows
        inverse = np.linalg.inv(hessian)
        alone = np.einsum("gij,gj->gi", inverse, gradient)
        schur = COMMON_PRECISION * identity + OWN_PRECISION * (identity - OWN_PRECISION * inverse).sum(axis=0)
        pull = COMMON_PRECISION * (centre - common) + OWN_PRECISION * (own - common + alone).sum(axis=0)
        shared = np.linalg.solve(schur, pull)
        return np.vstack([alone + OWN_PRECISION * inverse @ shared, shared])
