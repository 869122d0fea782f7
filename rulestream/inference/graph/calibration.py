"""From the evidence for a fact to the chance that it is true, whether or not its question has an answer.

A logistic regression gives the odds that a fact is true, as judged by the others. That it is not stated then multiplies
those odds by the share of true facts that are missing. A second regression tells stated facts from corrupted ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rulestream.inference.completeness import OF_GRAPHS, missing_shares
from rulestream.inference.graph.evidence import (
    BEST_CONFIDENCE,
    BROKEN,
    CONSTANTS,
    OBJECT_FACTS,
    PATHS,
    RIVAL,
    STATED,
    SUBJECT_FACTS,
    learned_hazard,
)
from rulestream.inference.graph.leave_one_out import JudgedFacts
from rulestream.inference.graph.logistic import LogisticRegression
from rulestream.inference.graph.program import Calibration
from rulestream.ontology.constraints import FUNCTIONAL
from rulestream.rules.arrays import Floats

ERROR_RATE = 0.1
"""The share of stated facts that is taken to be wrong beforehand."""
_STRONGEST = 10
"""A declared constraint counts as one with this strength."""
_INTERCEPT = 3.0


def features(evidence: Floats) -> Floats:
    """A row for each feature, shifted and scaled so that one prior suits them all."""
    hazard, confidence = learned_hazard(evidence), evidence[BEST_CONFIDENCE]
    others = evidence[SUBJECT_FACTS : OBJECT_FACTS + 1]
    return np.vstack(
        [
            np.full(len(hazard), _INTERCEPT),
            np.log(hazard + 1e-7) + 2,
            np.log(hazard + 0.03) + 2,
            np.log1p(hazard),
            np.log(confidence + 0.01) + 1,
            -np.log(1.02 - confidence),
            2.0 * (others == 0),
            np.log1p(others),
            np.minimum(evidence[BROKEN:], _STRONGEST) / 2,
        ]
    )


def stated_features(evidence: Floats) -> Floats:
    """Also how a fact fares against its strongest stated rival, which matters where there can be but one."""
    own, rival = evidence[PATHS] + evidence[CONSTANTS] + 0.01, evidence[RIVAL] + 0.01
    lead = np.log(own / (own + rival)) + np.log(2)
    return np.vstack([features(evidence), lead * (evidence[RIVAL] > 0), lead * (evidence[BROKEN + FUNCTIONAL] > 0)])


def log_odds(coefficients: Floats, features: Floats) -> Floats:
    """Summed row by row, so that a fact's result does not depend on its place among the candidates."""
    return np.asarray((coefficients[:, None] * features).sum(axis=0))


_PRIOR_CENTRE = np.array([-0.5, 0.5, 0, 0, 0.5, 2, 0, 0, 0, 0, -1, -1, -1, -1])
"""Rules speak for a fact, and constraints against it."""


def calibrate(sample: JudgedFacts, predicates: Sequence[str]) -> Calibration:
    seen, group = np.unique(sample.step // 2, return_inverse=True)
    is_stated = sample.evidence[STATED] > 0

    def regression(of: Callable[[Floats], Floats], weight: Floats) -> LogisticRegression:
        rows = np.flatnonzero(weight)
        return LogisticRegression(of(sample.evidence[:, rows]).T, group[rows], len(seen), is_stated[rows], weight[rows])

    given = regression(features, sample.weight * (learned_hazard(sample.evidence) > 0))
    scores = given.log_odds(given.fit(_PRIOR_CENTRE))
    missing = missing_shares(given.group, scores, given.label, given.weight, len(seen) + 1, OF_GRAPHS)
    unstated = replace(given, high=1 - missing[given.group]).fit(_PRIOR_CENTRE)
    unstated[:, 0] += np.log(missing) / _INTERCEPT

    # The errors among the stated facts look like corrupted ones, so the share that is stated has a floor.
    errors = regression(stated_features, is_stated + sample.corruption)
    stated = replace(errors, low=ERROR_RATE / (1 + ERROR_RATE)).fit(np.append(_PRIOR_CENTRE, [0, 0.5]))
    stated[:, 0] -= np.log(ERROR_RATE) / _INTERCEPT
    return Calibration([predicates[number] for number in seen], unstated, stated, missing)
