"""Fitting all the weights at once, so that rules which overlap share their evidence and do not each claim it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from rulestream.inference.network import Network, ground
from rulestream.inference.program import Program
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.facts import Graph
from rulestream.rules.relational.keys import distinct
from rulestream.rules.relational.matching import FIT_GROUNDINGS

ITERATIONS = 50
LEAK = 1e-4
"""The chance of a fact that no rule gives."""


@dataclass(frozen=True)
class Cases:
    """Facts that may be true, and the rules that give each. Equal ones are merged."""

    times: Floats
    true: Floats
    """How many of the times the fact was true."""
    # One for each rule that gives a case:
    case: Ints
    rule: Ints
    activation: Floats

    @classmethod
    def of(cls, network: Network, judged: Bools, true: Bools) -> Self:
        head, rule = network.head[network.first_of_choice], network.rule[network.first_of_choice]
        activation = network.activation(network.approximate(network.depth - 1))
        # A sum of random numbers tells apart the facts that have different rules or activations.
        marks = np.random.default_rng(0).random(len(network.rules))[rule] * activation
        signature = np.bincount(head, marks, len(judged))
        facts = np.flatnonzero(judged & (signature > 0))
        _, examples, same = np.unique(signature[facts], return_index=True, return_inverse=True)
        case = np.full(len(judged), -1)
        case[facts[examples]] = np.arange(len(examples))
        kept = case[head] >= 0
        times, hits = np.bincount(same).astype(float), np.bincount(same, true[facts]).astype(float)
        return cls(times, hits, case[head[kept]], rule[kept], activation[kept])

    @classmethod
    def of_statements(cls, program: Program, graph: Graph, ignored: Graph | None = None) -> Self:
        """Every fact that the rules give in one round, as true if it is stated."""
        network = ground(replace(program, depth=1), graph, stated_too=True, most=FIT_GROUNDINGS)
        facts = network.facts
        judged = ~facts.among(ignored.under(facts.schema)) if ignored else np.ones(len(facts), bool)
        return cls.of(network, judged & network.untruncated, network.first_round == 0)

    def joined(self, other: "Cases", share: float) -> "Cases":
        """These cases and others, each of which counts for `share`."""
        other = replace(other, times=share * other.times, true=share * other.true, case=other.case + len(self.times))
        return Cases(*map(np.append, vars(self).values(), vars(other).values()))

    def predicted(self, weight: Floats) -> Floats:
        misses = np.log1p(-np.minimum(weight[self.rule] * self.activation, 1 - 1e-12))
        return np.asarray(-np.expm1(np.bincount(self.case, misses, len(self.times))))

    def unstated(self, truth: Floats, seen: float) -> Self:
        """The unstated cases, each true as often as Bayes says when a true fact is stated with chance `seen`."""
        times = self.times - self.true
        return replace(self, times=times, true=times * truth * (1 - seen) / (1 - seen * truth))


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

    def joined(self, other: "Prior") -> "Prior":
        features = sparse.block_diag([self.features, other.features], format="csr")
        return Prior(np.append(self.centre, other.centre), features, np.append(self.precision, other.precision))


def fit(cases: Cases, prior: Prior, seen: float = 1.0) -> Floats:
    """The most probable weights, where a true fact is known to be true with chance `seen`."""
    size, rules = len(cases.times), len(prior.centre)
    if not size:
        return np.asarray(expit(prior.centre))
    # A certain body adds the same term wherever it holds, which makes it a matrix product.
    sure = cases.activation == 1
    certain = sparse.csr_array((np.ones(sure.sum()), (cases.case[sure], cases.rule[sure])), (size, rules))
    case, rule, activation = cases.case[~sure], cases.rule[~sure], cases.activation[~sure]
    false = cases.times - cases.true

    def loss(odds: Floats) -> tuple[float, Floats]:
        weight = expit(odds)
        chance = activation * weight[rule]
        hazard = LEAK + certain @ np.logaddexp(0, odds) - np.bincount(case, np.log1p(-chance), size)
        miss = np.exp(-np.minimum(hazard, 500))
        yes, no = seen * (1 - miss), 1 - seen + seen * miss
        slope = (false / no - cases.true / yes) * seen * miss
        gradient = slope @ certain + np.bincount(rule, slope[case] * activation / (1 - chance), rules) * (1 - weight)
        return -(cases.true * np.log(yes) + false * np.log(no)).sum(), gradient * weight

    evidence = np.bincount(cases.rule, cases.true[cases.case] * cases.activation, rules).astype(float)
    return np.asarray(expit(most_probable(prior, evidence, loss)))


def most_probable(prior: Prior, evidence: Floats, loss: Callable[[Floats], tuple[float, Floats]]) -> Floats:
    """The values that best suit both the prior and a negative log-likelihood, which comes with its gradient."""
    # Effects are scaled by their rough curvature, or the common features would slow the search for the rare.
    scale = 1 / np.sqrt(prior.precision + 0.1 * (evidence @ prior.features**2))
    features, precision = prior.features @ sparse.diags_array(scale), prior.precision * scale**2

    def penalised(effects: Floats) -> tuple[float, Floats]:
        value, gradient = loss(prior.centre + features @ effects)
        return value + (precision * effects**2).sum() / 2, gradient @ features + precision * effects

    with threadpool_limits(1):  # more threads are slower here, and would change the order of sums
        found = minimize(penalised, np.zeros(len(scale)), jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS})
    return np.asarray(prior.centre + features @ found.x)
