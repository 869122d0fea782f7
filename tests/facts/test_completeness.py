"""The missing share, from candidates whose chance of being true is known."""

import numpy as np
import pytest

from rulestream.inference.completeness import OF_GRAPHS, missing_shares


def estimated(ceilings, missing, rows=2000):
    """Half of a predicate's candidates are true as often as its ceiling, and the others seldom."""
    random = np.random.default_rng(0)
    predicate, is_best = np.repeat(range(len(ceilings)), rows), random.random(rows * len(ceilings)) < 0.5
    true = random.random(len(predicate)) < np.where(is_best, np.array(ceilings)[predicate], 0.02)
    stated, score = true & (random.random(len(true)) >= missing), 4.0 * is_best + random.normal(0, 0.3, len(true))
    return missing_shares(predicate, score, stated, np.ones(len(true)), len(ceilings) + 1, OF_GRAPHS)


@pytest.mark.parametrize("missing", [0.03, 0.1, 0.3, 0.5])
def test_predicates_that_share_a_ceiling_show_the_missing_share(missing):
    assert estimated([1, 1, 1, 1, 0.7, 0.2], missing)[:4] == pytest.approx(missing, rel=0.2)


@pytest.mark.parametrize("sure", [0, 3])
def test_many_weak_predicates_are_no_sign_that_facts_are_missing(sure):
    assert estimated([1] * sure + [0.2] * 40, 0).max() < 0.2
