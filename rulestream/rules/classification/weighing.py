"""Choosing and weighing a few of many candidate rules, by stepwise logistic regression on their bitmaps.

Covering alone gives a list in which each rule sees only what the earlier ones left. Weighing the rules jointly lets
them overlap and speak against the class, which is more accurate for the same number of rules.
"""

from typing import Any

import numpy as np

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.bits import overlaps, unpack
from rulestream.rules.classification.scorecard import log_odds, sigmoid

RIDGE = 1.0
SHORTLIST = 100
PLANES = 12
"""Sums of a quantity over a rule's rows are taken from this many bitmaps of its binary digits."""


def weigh(candidates: Any, lengths: Ints, rows: Any, positive_words: int, most: int) -> tuple[list[int], Floats]:
    """The candidates chosen, and the base log-odds followed by their weights. `rows` is the bitmap to learn from."""
    used = np.flatnonzero(unpack(rows))
    positive = used < 64 * positive_words
    costs = np.log(len(used)) / 2 + 2 * lengths  # the gain that chance alone might give
    hits, covered = overlaps(candidates, np.array([np.where(np.arange(len(rows)) < positive_words, rows, 0), rows])).T

    # Rows that match the same chosen rules are one group, and the regression sees only groups.
    chosen: list[int] = []
    groups, design = np.zeros(len(used), np.intp), np.ones((1, 1))
    weights = np.array([log_odds(positive.sum(), len(used))])
    while True:
        sizes, positives = np.bincount(groups), np.bincount(groups, positive)
        weights, information = regress(design, positives, sizes, weights)
        if len(chosen) == min(most + most // 2, len(candidates)):
            break
        probability = sigmoid(design @ weights)
        expected, variance = (
            _planes(values, groups, used, len(rows)) for values in (probability, 4 * probability * (1 - probability))
        )
        expected_hits = _sums(candidates, expected)
        gains = (
            _gains(candidates, hits - expected_hits, variance, chosen, information)
            * _likelihood_correction(hits, expected_hits, covered)
            - costs
        )
        gains[chosen] = -np.inf
        if gains.max() <= 0:
            break
        chosen.append(int(gains.argmax()))
        keys = 2 * groups + unpack(candidates[chosen[-1]])[used]
        seen = np.bincount(keys) > 0
        groups, kinds = (np.cumsum(seen) - 1)[keys], np.flatnonzero(seen)
        design, weights = np.column_stack([design[kinds // 2], kinds % 2]), np.append(weights, 0)

    while chosen:  # later rules can make an earlier one needless
        worth = (weights**2 / np.diag(np.linalg.inv(information)))[1:]
        weakest = int(worth.argmin())
        if len(chosen) <= most and worth[weakest] > min(4, costs.min() / 2):
            break
        del chosen[weakest]
        design = np.delete(design, weakest + 1, axis=1)
        weights, information = regress(design, positives, sizes, np.delete(weights, weakest + 1))
    return chosen, weights


def regress(design: Floats, positives: Any, sizes: Any, weights: Floats, offset: Any = 0) -> tuple[Floats, Floats]:
    """Ridge logistic regression by damped Newton steps, and its information matrix. The first weight is the base."""
    ridge = np.full(len(weights), RIDGE)
    ridge[0] = 0.01
    for _ in range(50):
        probability = sigmoid(design @ weights + offset)
        information = (design.T * (sizes * probability * (1 - probability))) @ design + np.diag(ridge)
        step = np.linalg.solve(information, design.T @ (positives - sizes * probability) - ridge * weights)
        weights = weights + step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-3:
            break
    return weights, information


def _gains(candidates: Any, residuals: Floats, variance: Any, chosen: list[int], information: Floats) -> Floats:
    """The score test for adding each candidate. It allows for the base alone, then for all rules on a shortlist."""
    spread = _sums(candidates, variance) / 4
    rough = residuals**2 / (np.maximum(spread - spread**2 / information[0, 0], 0) + RIDGE)
    best = np.argsort(-rough, kind="stable")[:SHORTLIST]
    shared = np.column_stack(
        [spread[best], *(_sums(candidates[best], variance & candidates[rule]) / 4 for rule in chosen)]
    )
    explained = np.einsum("ij,ij->i", shared @ np.linalg.inv(information), shared)
    gains = np.zeros(len(candidates))
    gains[best] = residuals[best] ** 2 / (np.maximum(spread[best] - explained, 0) + RIDGE)
    return gains


def _likelihood_correction(hits: Ints, expected_hits: Floats, covered: Ints) -> Floats:
    """The likelihood ratio over the score statistic, which overrates a few hits where hardly any were expected."""
    observed, expected = np.array([hits, covered - hits]), np.maximum([expected_hits, covered - expected_hits], 1e-3)
    ratio = 2 * (observed * np.log(np.maximum(observed, 1) / expected)).sum(axis=0)
    return np.asarray(np.clip(ratio / np.maximum(((observed - expected) ** 2 / expected).sum(axis=0), 1e-9), 0, 1))


def _planes(shares: Floats, groups: Ints, used: Ints, words: int) -> Any:
    digits = np.zeros(64 * words, np.uint16)
    digits[used] = np.round(shares * (2**PLANES - 1)).astype(np.uint16)[groups]
    places = (1 << np.arange(PLANES, dtype=np.uint16))[:, None]
    return np.packbits(digits & places != 0, axis=1, bitorder="little").view(np.int64)


def _sums(bitmaps: Any, planes: Any) -> Floats:
    return np.asarray(overlaps(bitmaps, planes) @ (2.0 ** np.arange(PLANES) / (2**PLANES - 1)))
