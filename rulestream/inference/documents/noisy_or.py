"""Fitting all the weights at once, so that rules which overlap share their evidence and do not each claim it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from rulestream.inference.context import SURE, Context, surroundings_factor
from rulestream.inference.documents.cases import Cases, matrix_of
from rulestream.inference.features import Effects, general_number
from rulestream.inference.program import Program
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.keys import distinct

ITERATIONS = 50
LEAK = 1e-4
"""The odds of a fact that no rule gives."""
MAX_UNSURE = 0.98
_ONE_DOCUMENT_ODDS = 0.005
_CURVATURE_PER_CASE = 0.1
_LEAST_PENALTY = 1e-6
# The precisions of effects were chosen on generated worlds and on a split of the review files.
_SHARED_PRECISION, _GENERAL_PRECISION, _PARTICULAR_PRECISION, _PENALTY_PRECISION = 1.0, 10.0, 4.0, 0.5


@dataclass(frozen=True)
class Prior:
    """A rule's log-odds are its `centre` plus an effect for each of its `features`. Effects are normal around 0."""

    centre: Floats
    features: sparse.csr_array
    precision: Floats

    @classmethod
    def of(cls, centre: Floats, form: Floats, form_precision: float, families: list[tuple[list[Ints], float]]) -> Self:
        """An effect for each column of `form`, and for each set of rows that agree in the columns of a family."""
        features, precision = [sparse.csr_array(form)], [np.full(form.shape[1], form_precision)]
        for columns, family_precision in families:
            examples, family = distinct(*columns)
            features.append(sparse.eye_array(len(examples), format="csr")[family])
            precision.append(np.full(len(examples), family_precision))
        return cls(centre, sparse.hstack(features, format="csr"), np.concatenate(precision))

    @classmethod
    def around(cls, centre: float) -> Self:
        """For one value, with a standard deviation of 1."""
        return cls(np.array([centre]), sparse.eye_array(1, format="csr"), np.ones(1))

    def joined(self, other: "Prior") -> "Prior":
        features = sparse.block_diag([self.features, other.features], format="csr")
        return Prior(np.append(self.centre, other.centre), features, np.append(self.precision, other.precision))


def prior_of_effects(keys: Ints, centre: Floats) -> Prior:
    """Predicates share an effect for each general feature, and each has effects of its own."""
    general = general_number(keys)
    shared = general[:, None] == np.unique(general[general != NONE])
    features = sparse.hstack([sparse.csr_array(shared.astype(float)), sparse.eye_array(len(keys))], format="csr")
    own = np.where(general == NONE, _PARTICULAR_PRECISION, _GENERAL_PRECISION)
    return Prior(centre, features, np.append(np.full(shared.shape[1], _SHARED_PRECISION), own))


def prior_of_penalties(centre: Floats) -> Prior:
    size = len(centre)
    return Prior.of(centre, np.ones((size, 1)), _PENALTY_PRECISION, [([np.arange(size)], _PENALTY_PRECISION)])


def greatest_weight(documents: Ints | Floats) -> Floats:
    """The facts of one document stand or fall together, so only many documents make a confident rule."""
    odds = _ONE_DOCUMENT_ODDS + (documents - 1) ** 2
    return np.asarray(MAX_UNSURE * odds / (1 + odds))


def fit(program: Program, start: Context, cases: Cases, prior: Prior, stated_odds: Floats | None = None) -> Program:
    """The most probable weights and context, around `prior` and `start`. Sure rules keep their weights.

    With `stated_odds`, a case's label says only whether it is stated. If a true fact of its predicate is stated with
    those odds, and it is true though unstated with chance p, then its own odds of being stated are p times as much.
    """
    rules, true = program.rules, cases.true
    keys = np.union1d(start.effects.keys, cases.features.key)
    features = matrix_of(cases.features, len(true), keys)
    is_sure, greatest = rules.weight >= SURE, greatest_weight(rules.documents)
    hazards, ends = _Hazards(cases.activation), [len(rules), len(rules) + len(keys)]
    sure_hazard = hazards(rules.weight * is_sure)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        rule_odds, effects, penalty_odds = np.split(parameters, ends)
        weight = greatest * expit(rule_odds) * ~is_sure
        factor = surroundings_factor(features @ effects)
        penalty = np.exp(cases.violations @ log_expit(penalty_odds))
        unsure_hazard = factor * hazards(weight)
        hazard = penalty * (sure_hazard + unsure_hazard)
        miss = np.exp(-hazard)
        if stated_odds is None:
            yes, no = LEAK + (1 - 2 * LEAK) * (1 - miss), LEAK + (1 - 2 * LEAK) * miss
            value, slope = -np.log(np.where(true, yes, no)), np.where(true, -1 / yes, 1 / no)
        else:
            odds = LEAK + stated_odds[cases.predicate] * (1 - miss)
            value, slope = np.log1p(odds) - true * np.log(odds), 1 / (1 + odds) - true / odds
            slope *= stated_odds[cases.predicate]
        slope *= cases.share * miss
        gradients = (
            hazards.gradient(weight, slope * penalty * factor) * weight * expit(-rule_odds),
            (slope * penalty * unsure_hazard * (1 - factor / 2)) @ features,
            (slope * hazard) @ cases.violations * expit(-penalty_odds),
        )
        return cases.share @ value, np.concatenate(gradients)

    penalty_prior = prior_of_penalties(logit(start.penalties.clip(_LEAST_PENALTY, 1 - _LEAST_PENALTY)))
    prior = prior.joined(prior_of_effects(keys, start.effects.at(keys))).joined(penalty_prior)
    evidence = np.concatenate([true @ matrix for matrix in (cases.activation, features, cases.violations)])
    rule_odds, effects, penalty_odds = np.split(most_probable(prior, evidence, loss), ends)
    weight = np.where(is_sure, rules.weight, greatest * expit(rule_odds))
    context = replace(start, penalties=expit(penalty_odds), effects=Effects(rules.schema, keys, effects))
    return replace(program, rules=replace(rules, weight=weight), context=context)


class _Hazards:
    """For each case, -log of the chance that no rule gives it. Certain bodies make that a matrix product."""

    def __init__(self, activation: sparse.csr_array) -> None:
        self._certain = activation.floor()  # above 1 where each grounding counts
        self._uncertain = (activation - self._certain).tocoo()

    def __call__(self, weight: Floats) -> Floats:
        rest = self._uncertain
        of_uncertain = np.bincount(rest.row, np.log1p(-rest.data * weight[rest.col]), rest.shape[0])
        return np.asarray(self._certain @ -np.log1p(-weight) - of_uncertain)

    def gradient(self, weight: Floats, slope: Floats) -> Floats:
        """The gradient by weight of a sum that has this slope by each hazard."""
        rest = self._uncertain
        of_uncertain = slope[rest.row] * rest.data / (1 - rest.data * weight[rest.col])
        return np.asarray(slope @ self._certain / (1 - weight) + np.bincount(rest.col, of_uncertain, len(weight)))


def most_probable(prior: Prior, evidence: Floats, loss: Callable[[Floats], tuple[float, Floats]]) -> Floats:
    """The values that best suit both the prior and a negative log-likelihood, which comes with its gradient."""
    # Effects are scaled by their rough curvature, or the common features would slow the search for the rare.
    scale = 1 / np.sqrt(prior.precision + _CURVATURE_PER_CASE * (evidence @ prior.features**2))
    features, precision = prior.features @ sparse.diags_array(scale), prior.precision * scale**2

    def penalised(effects: Floats) -> tuple[float, Floats]:
        value, gradient = loss(prior.centre + features @ effects)
        return value + (precision * effects**2).sum() / 2, gradient @ features + precision * effects

    with threadpool_limits(1):  # more threads are slower here, and would change the order of sums
        found = minimize(penalised, np.zeros(len(scale)), jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS})
    return np.asarray(prior.centre + features @ found.x)
