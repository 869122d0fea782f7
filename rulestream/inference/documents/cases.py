"""Candidate facts with a label, as a fit reads them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from rulestream.inference.features import Features, Surroundings, blocks
from rulestream.inference.network import Network, ground
from rulestream.inference.program import Program
from rulestream.ontology.constraints import ConstraintChecker, Constraints
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.facts import Graph
from rulestream.rules.relational.keys import find
from rulestream.rules.relational.matching import FIT_GROUNDINGS

MOST_CASES = 60_000
"""Past about so many, the false ones are sampled, the least plausible most thinly."""
_LEAST_SAMPLED = 0.02
_MOST_FALSE = 0.05
"""A rule with a greater share of false cases is not sure."""
_LARGE_QUANTILE, _MOST_INFLUENCE = 0.9, 2
"""A document counts for at most so many times the cases of one at this quantile of size."""


@dataclass(frozen=True)
class Cases:
    predicate: Ints
    true: Bools
    share: Floats
    """How many facts each stands for."""
    activation: sparse.csr_array
    """A column for each rule: the chance that its body holds."""
    violations: sparse.csr_array
    """A column for each constraint."""
    features: Features

    @classmethod
    def of(cls, program: Program, network: Network, share: Floats, true: Bools, surrounded: bool = True) -> Self:
        """The network's facts that have a share above 0. Unless `surrounded`, they have no features."""
        activation = activations(network)
        share = share * _document_shares(network.facts, share > 0)
        plausibility = (activation @ network.rules.weight) * (share > 0)
        sampled = np.where(true, 1, (plausibility * MOST_CASES / (plausibility.sum() or 1)).clip(_LEAST_SAMPLED, 1))
        if np.count_nonzero(plausibility) <= MOST_CASES:
            sampled[:] = 1
        kept = np.flatnonzero((plausibility > 0) & (np.random.default_rng(0).random(len(share)) < sampled))
        facts = network.facts.where(kept)
        violations = violations_of(program.context.constraints, network.facts, facts)
        surrounded &= not program.each_grounding
        features = Surroundings(network.facts).features(facts if surrounded else facts.where(kept[:0]))
        return cls(facts.predicate, true[kept], share[kept] / sampled[kept], activation[kept], violations, features)

    def refute(self) -> Bools:
        """For each rule, whether it gives so many false cases that it cannot be sure."""
        share = self.share * (self.violations.sum(axis=1) == 0)
        return np.asarray((share * ~self.true) @ self.activation > _MOST_FALSE * (share @ self.activation))

    def joined(self, other: "Cases") -> "Cases":
        return Cases(
            np.append(self.predicate, other.predicate),
            np.append(self.true, other.true),
            np.append(self.share, other.share),
            sparse.vstack([self.activation, other.activation], format="csr"),
            sparse.vstack([self.violations, other.violations], format="csr"),
            self.features.followed_by(other.features, len(self.true)),
        )


def _document_shares(facts: Graph, counted: Bools) -> Floats:
    """For each fact, a share that lets no document count for much more than the large ones usually do."""
    document = facts.document[facts.subject]
    sizes = np.bincount(document, counted)
    limit = _MOST_INFLUENCE * np.quantile(sizes[sizes > 0], _LARGE_QUANTILE) if counted.any() else 1
    return np.asarray(limit / np.maximum(sizes, limit))[document]


def activations(network: Network) -> sparse.csr_array:
    """For each fact and rule, the chance that a body of the rule gives the fact."""
    head, rule = network.head[network.first_of_choice], network.rule[network.first_of_choice]
    if network.depth == 1:
        chance = network.activation(network.facts.confidence)
    else:
        chance = network.activation(network.approximate(network.depth - 1)) * network.weights_and_discounts[1]
    return sparse.csr_array((chance, (head, rule)), (len(network.facts), len(network.rules)))


def leave_one_out(program: Program, graph: Graph) -> Network:
    """One round of the rules, in which each stated fact is a candidate too, given by the others."""
    return ground(replace(program, depth=1), graph, stated_too=True, most=FIT_GROUNDINGS)


def violations_of(constraints: Constraints, graph: Graph, candidates: Graph) -> sparse.csr_array:
    """A row for each candidate, with a 1 for each constraint that it would break in the graph."""
    checker, parts = ConstraintChecker(constraints, graph), []
    for block in blocks(len(candidates)):
        some = candidates.where(block)
        candidate, constraint, _ = checker.violations(some.subject, some.predicate, some.object)
        shape = len(block), len(constraints)
        parts.append(sparse.csr_array((np.ones(len(candidate)), (candidate, constraint)), shape))
    return sparse.vstack(parts, format="csr")


def matrix_of(features: Features, candidates: int, keys: Ints) -> sparse.csr_array:
    """A row for each candidate, and a column for each of these sorted keys."""
    column = find(keys, features.key)
    known = column >= 0
    return sparse.csr_array(
        (features.value[known], (features.candidate[known], column[known])), (candidates, len(keys))
    )
