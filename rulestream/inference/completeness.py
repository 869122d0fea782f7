"""How much of each predicate a stream leaves out, judged from the facts that it should surely have stated.

If a true fact is stated with chance c, no set of facts is stated more often than c, and a set that is surely true is
stated just that often (after Elkan and Noto, 2008). But a predicate's surest facts need not be sure: that a fifth of
people have a place of death does not mean that four fifths are missing. What tells the two apart is that predicates
share a ceiling. Where none is shared, the prior decides, and it holds that little is missing.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaln, softmax, xlogy

from rulestream.rules.arrays import Bools, Floats, Index, Ints

_SHARES = np.geomspace(1e-4, 0.8, 400)
"""The missing shares that are considered, each as likely as the next beforehand."""
_LEAST_OWN_SHARE = 0.03
_OWN_SHARES = (_SHARES > _LEAST_OWN_SHARE) / _SHARES
"""How likely each is beforehand as the share of one predicate alone: a few gaps are likelier than many."""
_TINY = 1e-300
_DOUBT = 0.3
_STANDARD_ERRORS = 3
_MARGIN = 0.25
"""Scores within this, in log-odds, count as equal: leaving a fact out of a count shifts its score a little."""


class CompletenessPrior(NamedTuple):
    """What is believed of a stream beforehand."""

    sure: tuple[Floats | float, ...] = (0.5,)
    """The values that the chance may have that a predicate's surest facts are all true. Each may be by predicate."""
    mixture: tuple[float, ...] = (1.0,)
    """How likely a stream is to have each of those values."""
    apart: float = 0.17
    """The chance that a predicate has a missing share of its own, and not the common one."""
    lowest_ceiling: float = 0.0
    """Only predicates whose ceilings are probably above this bear on the common share."""


OF_TEXT = CompletenessPrior()


def missing_shares(
    predicate: Ints, score: Floats, stated: Bools, weight: Floats, predicates: int, prior: CompletenessPrior = OF_TEXT
) -> Floats:
    """For each predicate, the expected share of its true facts that are not stated.

    A row is a candidate fact, which stands for `weight` such. Its `score` must not rest on whether it is stated.
    """
    rows = Index(predicate, predicates)
    seen = np.flatnonzero(rows.sizes)
    ceilings = np.array([_ceiling(score[rows[one]], stated[rows[one]], weight[rows[one]]) for one in seen.tolist()])
    hits, misses = ceilings.reshape(-1, 2).T[:, :, None]

    if_sure, if_unsure = if_all_true(hits, misses, _SHARES), if_part_true(hits, misses, _SHARES)
    sure = np.array([np.broadcast_to(chance, predicates) for chance in prior.sure])[:, seen, None]

    def common_and_own(if_unsure: Floats) -> tuple[Floats, Floats]:
        """By value of `sure`, predicate and share, its likelihood: as the common share, and as the predicate's own."""
        likelihood = sure * if_sure + (1 - sure) * if_unsure
        return (1 - prior.apart) * likelihood, prior.apart * likelihood * _OWN_SHARES / _OWN_SHARES.sum()

    as_common, as_own = common_and_own(if_unsure)
    is_high = betainc(hits + 1, misses + 1, prior.lowest_ceiling) < _DOUBT
    either = as_common + as_own.sum(axis=-1, keepdims=True)
    common = softmax(np.log(prior.mixture)[:, None] + np.log(either).sum(axis=1, where=is_high))

    # This prior would draw the common share towards the highest ceiling, so it only decides on gaps beyond that.
    as_common, as_own = common_and_own(_if_small_part_true(hits, misses, _SHARES))
    apart = as_own.sum(axis=-1, keepdims=True)
    expected = (as_common * _SHARES + as_own @ _SHARES[:, None]) / (as_common + apart)
    shares = np.full(predicates, common.sum(axis=0) @ _SHARES)
    shares[seen] = np.einsum("ijk,ik->j", expected, common)
    return shares


def if_all_true(hits: Floats, misses: Floats, missing: Floats) -> Floats:
    """The likelihood of so many stated and unstated facts under a missing share, if all of them are true."""
    return np.asarray(np.exp(xlogy(hits, 1 - missing) + xlogy(misses, missing) - betaln(hits + 1, misses + 1)))


def if_part_true(hits: Floats, misses: Floats, missing: Floats) -> Floats:
    """The same if only a part of them is true, and any part is as likely as another."""
    return np.asarray(betainc(hits + 1, misses + 1, 1 - missing) / (1 - missing) + _TINY)


def _if_small_part_true(hits: Floats, misses: Floats, missing: Floats) -> Floats:
    """The same for a part with the density of Beta(1, 2): what nearly always holds has gaps sooner than exceptions."""
    mean_part = (hits + 1) / (hits + misses + 2) / (1 - missing)
    half = if_part_true(hits, misses, missing) - mean_part * if_part_true(hits + 1, misses, missing)
    return np.asarray(2 * half.clip(_TINY))


def _ceiling(score: Floats, stated: Bools, weight: Floats) -> tuple[float, float]:
    """The effective numbers of stated and unstated facts among the best scored.

    Each half of the rows sets the threshold for the other, so that a run of luck is not taken for a ceiling.
    """
    half = np.random.default_rng(0).random(len(score)) < 0.5
    first, second = (_threshold(score[rows], stated[rows], weight[rows]) for rows in (~half, half))
    weight = weight * (score >= np.where(half, first, second) - _MARGIN)
    scale = weight.sum() / max((weight**2).sum(), 1e-30)
    return scale * weight[stated].sum(), scale * weight[~stated].sum()


def _threshold(score: Floats, stated: Bools, weight: Floats) -> float:
    """The score from which the rate of stated facts has the highest lower bound, by Wilson's interval."""
    order = np.argsort(-score, kind="stable")
    total, hits, squares = (np.cumsum(column[order]) for column in (weight, weight * stated, weight**2))
    rate, slack = np.minimum(hits / total, 1), _STANDARD_ERRORS**2 * squares / total**2
    bound = (rate + slack / 2 - np.sqrt(slack * (rate * (1 - rate) + slack / 4))) / (1 + slack)
    return score.item(order[bound.argmax()]) if len(score) else np.inf
