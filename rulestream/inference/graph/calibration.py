"""From the evidence for a fact to the chance that it is true, whether or not its question has an answer.

A logistic regression gives the odds that a fact is true, as judged by the others. That it is not stated then multiplies
those odds by the share of true facts that are missing. A second regression tells stated facts from corrupted ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rulestream.inference.completeness import CompletenessPrior, missing_shares
from rulestream.inference.graph.evidence import (
    BEST_CONFIDENCE,
    BROKEN,
    LEARNED,
    OBJECT_DEGREE,
    OBJECT_FACTS,
    OBJECT_VOTES,
    RANKING_FACTOR,
    RIVAL,
    STATED,
    SUBJECT_DEGREE,
    SUBJECT_FACTS,
    SUBJECT_VOTES,
)
from rulestream.inference.graph.leave_one_out import JudgedFacts
from rulestream.inference.graph.logistic import LogisticRegression
from rulestream.inference.graph.program import Calibration
from rulestream.ontology.constraints import FUNCTIONAL, Constraints
from rulestream.rules.arrays import Bools, Floats

ERROR_RATE = 0.1
"""The share of stated facts that is taken to be wrong beforehand."""
_STRONGEST = 10
"""A declared constraint counts as one with this strength."""
_INTERCEPT = 3.0


def _common_features(evidence: Floats) -> list[Floats]:
    """Blocks of rows, a row for each feature, shifted and scaled so that one prior suits them all."""
    hazard, confidence = evidence[None, LEARNED] * evidence[RANKING_FACTOR], evidence[None, BEST_CONFIDENCE]
    others = evidence[SUBJECT_FACTS : OBJECT_FACTS + 1]
    return [
        np.full(hazard.shape, _INTERCEPT),
        np.log(hazard + 1e-7) + 2,
        np.log(hazard + 0.03) + 2,
        np.log1p(hazard),
        np.log(confidence + 0.01) + 1,
        -np.log(1.02 - confidence),
        2.0 * (others == 0),
        np.log1p(others),
        np.minimum(evidence[BROKEN:], _STRONGEST) / 2,
    ]


def unstated_features(evidence: Floats) -> Floats:
    """Also the votes of similar entities, and the entities' degrees: with many facts, more rules hold by chance."""
    votes, degrees = evidence[SUBJECT_VOTES : OBJECT_VOTES + 1], evidence[SUBJECT_DEGREE : OBJECT_DEGREE + 1]
    return np.concatenate([*_common_features(evidence), np.log(votes + 0.03) + 2, np.log1p(degrees) / 4 - 0.5])


def stated_features(evidence: Floats) -> Floats:
    """Also how a fact fares against its strongest stated rival, which matters where there can be but one."""
    own, rival = evidence[LEARNED] + 0.01, evidence[RIVAL] + 0.01
    lead = np.log(own / (own + rival)) + np.log(2)
    return np.concatenate([*_common_features(evidence), lead * (evidence[[RIVAL, BROKEN + FUNCTIONAL]] > 0)])


def log_odds(coefficients: Floats, features: Floats) -> Floats:
    """Summed row by row, so that a fact's result does not depend on its place among the candidates."""
    return np.asarray((coefficients[:, None] * features).sum(axis=0))


_COMMON_CENTRE = [-0.5, 0.5, 0, 0, 0.5, 2, 0, 0, 0, 0, -1, -1, -1, -1]
"""Rules speak for a fact, and constraints against it."""
_UNSTATED_CENTRE, _STATED_CENTRE = np.array([*_COMMON_CENTRE, 0, 0, 0, 0]), np.array([*_COMMON_CENTRE, 0, 0.5])
_HELD_OUT_WEIGHT = 3
"""Each held-out fact counts as so many against the priors, which were set for all the stated facts."""


def completeness_prior(is_functional: Bools) -> CompletenessPrior:
    """An exception to a rule looks just like a missing fact, so it takes many predicates to show a ceiling.

    Where there can be but one answer it takes few: an exception has a rival, and so is not among the surest facts.
    """
    sure = tuple(np.where(is_functional, 0.7, others) for others in (0.02, 0.2, 0.6))
    return CompletenessPrior(sure, mixture=(0.85, 0.12, 0.03), apart=0.03, lowest_ceiling=0.4)


def calibrate(sample: JudgedFacts, predicates: Sequence[str], constraints: Constraints) -> Calibration:
    seen, group = np.unique(sample.step // 2, return_inverse=True)
    is_stated = sample.evidence[STATED] > 0

    def regression(of: Callable[[Floats], Floats], weight: Floats) -> LogisticRegression:
        rows = np.flatnonzero(weight)
        return LogisticRegression(of(sample.evidence[:, rows]).T, group[rows], len(seen), is_stated[rows], weight[rows])

    given = regression(unstated_features, _HELD_OUT_WEIGHT * sample.weight * (sample.evidence[LEARNED] > 0))
    scores = given.log_odds(given.fit(_UNSTATED_CENTRE))
    names = [predicates[number] for number in seen]
    functional = {constraint.step.predicate for constraint in constraints if constraint.kind == "functional"}
    prior = completeness_prior(np.array([name in functional for name in [*names, None]]))
    missing = missing_shares(given.group, scores, given.label, given.weight, len(seen) + 1, prior)
    unstated = replace(given, high=1 - missing[given.group]).fit(_UNSTATED_CENTRE)
    unstated[:, 0] += np.log(missing) / _INTERCEPT

    # The errors among the stated facts look like corrupted ones, so the share that is stated has a floor.
    errors = regression(stated_features, sample.check_weight)
    stated = replace(errors, low=ERROR_RATE / (1 + ERROR_RATE)).fit(_STATED_CENTRE)
    stated[:, 0] -= np.log(ERROR_RATE) / _INTERCEPT
    return Calibration(names, unstated, stated, missing)
