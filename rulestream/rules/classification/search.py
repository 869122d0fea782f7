"""Beam search with covering, for many fits in step. A back end does the counting; everything else is here, once."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from rulestream.rules.arrays import Floats, Ints

NONE = -1
PARENT, CONDITION, POSITIVES, NEGATIVES = range(4)


class Parameters(NamedTuple):
    """The defaults are the fixed baseline."""

    m: float = 22.466
    beam: int = 4
    length: int = 4


class Fits(NamedTuple):
    """One entry for each rule list to learn."""

    fold: Any
    m: Any
    beam: Any
    length: Any


def fits_of(folds: int, cells: Sequence[Parameters]) -> Fits:
    """Every cell in every fold, fold by fold."""
    m, beam, length = (np.tile(values, folds) for values in zip(*cells, strict=True))
    return Fits(np.repeat(np.arange(folds), len(cells)), m.astype(np.float64), beam, length)


class Backend(Protocol):
    """Keeps, for each fit, the rows that its rules have not yet covered. A rule is its conditions, padded with NONE."""

    def extend(self, fits: Ints, parents: Ints, sizes: Ints, boosts: Floats) -> Ints:
        """For each of these fits, the best extensions of its first `sizes` parents, by fit, rank and column.

        An extension must keep a positive and lose a negative, and scores `(p + boost) / (p + n + m)`. Each chain offers
        a parent only its best condition. Ties go to more positives, then the earlier parent, then the earlier
        condition; of extensions with equal counts only the first is kept. A fit gets up to `beam`, and then NONE;
        at its full length, it may get only the best.
        """

    def cover(self, fits: Ints, rules: Ints, take: bool = True) -> Ints:
        """Count each rule's training positives and negatives, then its held-out ones, and `take` those rows away."""


class RuleLists(NamedTuple):
    """By fit and place in the list: the conditions, and what the rule is the first to cover. Unused places are zero."""

    rules: Ints
    counts: Ints


def cover(
    backend: Backend,
    fits: Fits,
    most_rules: int,
    worthwhile: Callable[[Ints, Ints, Ints], Any] = lambda *_: True,
    advance: Callable[[float], None] = lambda _: None,
) -> RuleLists:
    """Find the best rule, set its rows aside, and repeat while `worthwhile(rule's counts, covered, totals)`.

    `advance` gets each share of the work as it is done.
    """
    active, width = np.arange(len(fits.m)), int(fits.length.max())
    rules = np.full((len(active), most_rules, width), NONE, np.int32)
    counts = np.zeros((len(active), most_rules, 4), np.int64)
    totals = backend.cover(active, rules[:, 0].copy(), take=False)
    left = totals.copy()
    for place in range(most_rules):
        best, found = _best_rules(backend, fits, active, left[active])
        wanted = (best[:, 0] != NONE) & worthwhile(found, (totals - left)[active], totals[active])
        advance(((~wanted).sum() * (most_rules - place) + wanted.sum()) / counts[..., 0].size)
        active = active[wanted]
        if not len(active):
            break
        rules[active, place] = best[wanted]
        counts[active, place] = backend.cover(active, best[wanted])
        left[active] -= counts[active, place]
    return RuleLists(rules, counts)


def first_rules(backend: Backend, fits: Fits, chosen: Ints) -> Ints:
    """The conditions and counts of the first rule of each of these fits. It takes no rows away."""
    totals = backend.cover(chosen, np.full((len(chosen), 1), NONE, np.int32), take=False)
    return np.hstack(_best_rules(backend, fits, chosen, totals))


def _best_rules(backend: Backend, fits: Fits, active: Ints, left: Ints) -> tuple[Ints, Ints]:
    """Each fit's best rule on the rows left, with its positives and negatives; NONE if no rule beats the base rate."""
    m, lengths = fits.m[active], fits.length[active]
    best_scores = left[:, 0] / np.maximum(left[:, 0] + left[:, 1], 1)
    boosts, width = m * best_scores, int(fits.length.max())
    best, best_counts = np.full((len(active), width), NONE, np.int32), np.zeros((len(active), 2), np.int64)
    rows, sizes = np.arange(len(active)), np.ones(len(active), np.int64)
    parents = np.full((len(active), 1, width), NONE, np.int32)
    for depth in range(width):
        found = backend.extend(active[rows], parents, sizes, boosts[rows])
        children = parents[np.arange(len(rows))[:, None], found[..., PARENT]]
        children[..., depth] = found[..., CONDITION]
        positives = np.where(found[..., CONDITION] == NONE, 0, found[..., POSITIVES])
        scores = (positives[:, 0] + boosts[rows]) / (positives[:, 0] + found[:, 0, NEGATIVES] + m[rows])
        better = (positives[:, 0] > 0) & (scores > best_scores[rows])
        winners = rows[better]
        best[winners] = children[better, 0]
        best_counts[winners] = found[better, 0, POSITIVES:]
        best_scores[winners] = scores[better]

        # A rule is worth extending only if it would be the best on losing all its negatives.
        ceilings = (positives + boosts[rows, None]) / (positives + m[rows, None])
        hopeful = (positives > 0) & (ceilings > best_scores[rows, None]) & (depth + 1 < lengths[rows, None])
        going = np.flatnonzero(hopeful.any(axis=1))
        if not len(going):
            break
        order = np.argsort(~hopeful[going], axis=1, kind="stable")
        rows, sizes, parents = rows[going], hopeful[going].sum(axis=1), children[going[:, None], order]
    return best, best_counts
