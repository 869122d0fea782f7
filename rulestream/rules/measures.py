"""How good a rule A → B is. Every measure comes from the four integers of its contingency table."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from math import isfinite
from typing import Any

import numpy as np

from rulestream.errors import UsageError
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.fisher import fisher_p

DEFAULT_MEASURES = ("count", "support", "confidence", "lift", "leverage", "importance")
LOWER_IS_BETTER = ("p_value", "imbalance_ratio")


@dataclass(frozen=True)
class Contingency:
    """Of `n` records, how many hold both sides of each rule, its left side, and its right side."""

    both: Ints
    left: Ints
    right: Ints
    n: Ints | int

    def cells(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The records with both sides, with A only, with B only and with neither."""
        a = self.both.astype(np.float64)
        return a, self.left - a, self.right - a, self.n - (self.left - a) - self.right

    def measure(self, name: str) -> Floats:
        """One of `MEASURES` for each rule: NaN where it is undefined."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(MEASURES[measure_named(name)](*self.cells()), np.float64)

    def risk_interval(self) -> tuple[Floats, Floats]:
        """Katz's 95% interval for relative risk, with half a record added to each cell."""
        a, b, c, d = (cell + 0.5 for cell in self.cells())
        margin = np.exp(1.96 * np.sqrt(1 / a - 1 / (a + b) + 1 / c - 1 / (c + d)))
        return MEASURES["relative_risk"](a, b, c, d) / margin, MEASURES["relative_risk"](a, b, c, d) * margin

    def lift_at_least(self, threshold: float) -> Bools:
        return at_least(self.both.astype(np.int64) * self.n, self.left.astype(np.int64) * self.right, threshold)

    def positively_correlated(self) -> Bools:
        return self.both.astype(np.int64) * self.n > self.left.astype(np.int64) * self.right


@lru_cache
def exact(threshold: float) -> Fraction:
    """The number as it was typed: 0.07 is 7/100, not the binary fraction next to it."""
    if not isfinite(threshold):
        raise UsageError(f"a threshold must be a finite number, not {threshold}")
    return Fraction(str(threshold))


def at_least(numerator: Ints, denominator: Ints, threshold: float) -> Bools:
    """Whether `numerator / denominator >= threshold`, in integer arithmetic."""
    return np.asarray(np.greater_equal(*_cross_multiplied(numerator, denominator, threshold)), bool)


def at_most(numerator: Ints, denominator: Ints, threshold: float) -> Bools:
    return np.asarray(np.less_equal(*_cross_multiplied(numerator, denominator, threshold)), bool)


def _cross_multiplied(numerator: Ints, denominator: Ints, threshold: float) -> tuple[Ints, Ints]:
    top, bottom = exact(threshold).as_integer_ratio()
    largest = max(int(numerator.max(initial=1)) * bottom, int(denominator.max(initial=1)) * abs(top))
    wide_enough = np.min_scalar_type(-largest - 1)  # Python's own integers, if need be
    return numerator.astype(wide_enough, copy=False) * bottom, denominator.astype(wide_enough, copy=False) * top


def m_estimate(both: Any, left: Any, prior: Any, m: float) -> Any:
    """Confidence, pulled towards `prior` as if by `m` more records."""
    return (both + m * prior) / (left + m)


def calibration_error(probability: Floats, true: Bools, weights: Floats | float = 1) -> float:
    """The gap between the probability and the share that is true, averaged over ten bins by their sizes."""
    excess = np.bincount(np.minimum(probability * 10, 9).astype(int), (probability - true) * weights)
    return float(np.abs(excess).sum() / len(true)) if len(true) else np.nan


def _kappa(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    return 2 * (a * d - b * c) / ((a + b) * (b + d) + (a + c) * (c + d))


def _phi(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    return np.asarray((a * d - b * c) / np.sqrt((a + b) * (c + d) * (a + c) * (b + d)))


def _certainty_factor(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    gain = a * d - b * c
    return gain / ((a + b) * np.where(gain < 0, a + c, b + d))


def _mutual_information(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    n = a + b + c + d
    cells = (a, a + b, a + c), (b, a + b, b + d), (c, c + d, a + c), (d, c + d, b + d)
    return np.asarray(sum(np.where(x > 0, x / n * np.log2(x * n / (row * column)), 0) for x, row, column in cells))


MEASURES: dict[str, Callable[[Floats, Floats, Floats, Floats], Any]] = {
    "count": lambda a, b, c, d: a,
    "support": lambda a, b, c, d: a / (a + b + c + d),
    "coverage": lambda a, b, c, d: (a + b) / (a + b + c + d),
    "confidence": lambda a, b, c, d: a / (a + b),
    "lift": lambda a, b, c, d: a * (a + b + c + d) / ((a + b) * (a + c)),
    "leverage": lambda a, b, c, d: (a * d - b * c) / (a + b + c + d) ** 2,
    "importance": lambda a, b, c, d: np.log10((a + 1) * (c + d + 2) / ((a + b + 2) * (c + 1))),
    "relative_risk": lambda a, b, c, d: a * (c + d) / ((a + b) * c),
    "local_support": lambda a, b, c, d: a / (a + c),
    "m_estimate": lambda a, b, c, d: m_estimate(a, a + b, (a + c) / (a + b + c + d), m=22.466),
    "conviction": lambda a, b, c, d: (a + b) * (b + d) / ((a + b + c + d) * b),
    "odds_ratio": lambda a, b, c, d: a * d / (b * c),
    "chi_squared": lambda a, b, c, d: (a + b + c + d) * _phi(a, b, c, d) ** 2,
    "phi": _phi,
    "kappa": _kappa,
    "cosine": lambda a, b, c, d: a / np.sqrt((a + b) * (a + c)),
    "jaccard": lambda a, b, c, d: a / (a + b + c),
    "kulczynski": lambda a, b, c, d: (a / (a + b) + a / (a + c)) / 2,
    "imbalance_ratio": lambda a, b, c, d: abs(b - c) / (a + b + c),
    "all_confidence": lambda a, b, c, d: a / (a + np.maximum(b, c)),
    "max_confidence": lambda a, b, c, d: a / (a + np.minimum(b, c)),
    "zhang": lambda a, b, c, d: (a * d - b * c) / np.maximum(a * (c + d), c * (a + b)),
    "certainty_factor": _certainty_factor,
    "mutual_information": _mutual_information,
    "p_value": fisher_p,
}


def measure_named(name: str, *others: str) -> str:
    """The key in `MEASURES`, or among `others`, for a name in any letter case, with hyphens or underscores."""
    key = name.strip().lower().replace("-", "_").replace(" ", "_")
    if key not in MEASURES and key not in others:
        raise UsageError(f"no measure is called {name!r}; choose from {', '.join([*MEASURES, *others])}")
    return key
