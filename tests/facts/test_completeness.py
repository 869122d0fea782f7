"""The missing share, from candidates whose chance of being true is known."""

import numpy as np
import pytest

from rulestream.inference.completeness import missing_shares
from rulestream.inference.graph.calibration import completeness_prior


def estimated(ceilings, missing, rows=2000, functional=False):
    """Half of a predicate's candidates are true as often as its ceiling, and the others seldom."""
    random = np.random.default_rng(0)
    predicate, is_best = np.repeat(range(len(ceilings)), rows), random.random(rows * len(ceilings)) < 0.5
    true = random.random(len(predicate)) < np.where(is_best, np.array(ceilings)[predicate], 0.02)
    stated, score = true & (random.random(len(true)) >= missing), 4.0 * is_best + random.normal(0, 0.3, len(true))
    prior = completeness_prior(np.full(len(ceilings) + 1, functional))
    return missing_shares(predicate, score, stated, np.ones(len(true)), len(ceilings) + 1, prior)


@pytest.mark.parametrize("missing", [0.03, 0.1, 0.3, 0.5])
def test_predicates_that_share_a_ceiling_show_the_missing_share(missing):
    assert estimated([1, 1, 1, 0.7, 0.2], missing, functional=True)[:3] == pytest.approx(missing, rel=0.2)
    assert estimated([1] * 6 + [0.7, 0.2], missing)[:6] == pytest.approx(missing, rel=0.2)


def test_two_predicates_that_may_have_exceptions_show_little():
    assert estimated([0.85, 0.85], 0, rows=500).max() < 0.075


@pytest.mark.parametrize("sure", [0, 3])
def test_many_weak_predicates_are_no_sign_that_facts_are_missing(sure):
    assert estimated([1] * sure + [0.2] * 40, 0).max() < 0.2
