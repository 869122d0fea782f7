"""Fisher's exact test on many tables at once. SciPy takes longer to import than a page of rules takes to test."""

from math import lgamma, log, pi

import numpy as np

from rulestream.rules.arrays import Bools, Floats

_SMALL = np.array([lgamma(n + 1) for n in range(64)])


def fisher_p(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    """The chance of `a` or more records with both sides, were the sides independent."""
    # Terms shrink away from the mean, so below it the other tail is summed and taken from 1.
    above = a * d > b * c
    p = np.ones(len(a))
    p[above] = _upper_tail(a[above], b[above], c[above], d[above])
    below = ~above & (a > 0) & (d > 0)
    p[below] -= _upper_tail(b[below] + 1, a[below] - 1, d[below] - 1, c[below] + 1)
    return p


def significant(a: Floats, b: Floats, c: Floats, d: Floats, level: float) -> Bools:
    """Whether `fisher_p <= level`. Bounds on the tail settle nearly every table without summing it."""
    first, ratio = _probability(a, b, c, d), _next_term(a, b, c, d)
    passed = first <= level * (1 - ratio)  # the tail falls faster than a geometric series
    unsure = ~passed & (first <= level) & ((a * d > b * c) | (level > 0.25))
    passed[unsure] = fisher_p(a[unsure], b[unsure], c[unsure], d[unsure]) <= level
    return passed & (ratio < 1)


def _upper_tail(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    term = _probability(a, b, c, d)
    total, rows = term.copy(), np.arange(len(a))
    while len(rows):
        term = term * _next_term(a, b, c, d)
        total[rows] += term
        going = term > 1e-16 * total[rows]
        rows, term, a, b, c, d = rows[going], term[going], a[going] + 1, b[going] - 1, c[going] - 1, d[going] + 1
    return total


def _next_term(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    return b * c / ((a + 1) * (d + 1))


def _probability(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    margins = sum(map(_log_factorial, (a + b, c + d, a + c, b + d)))
    return np.asarray(np.exp(margins - sum(map(_log_factorial, (a, b, c, d, a + b + c + d)))))


def _log_factorial(n: Floats) -> Floats:
    """From a table for small numbers, and beyond it by Stirling's series, which is then exact to rounding."""
    x = np.maximum(n, len(_SMALL))
    inverse_square = 1 / (x * x)
    series = (1 / 12 - (1 / 360 - inverse_square / 1260) * inverse_square) / x
    result = np.asarray((x + 0.5) * np.log(x) - x + log(2 * pi) / 2 + series)
    small = n < len(_SMALL)
    result[small] = _SMALL[n[small].astype(np.intp)]
    return result
