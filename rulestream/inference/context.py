"""How the rest of a document bears on a rule's weight: constraints that the head would break, and its surroundings.

Both give a factor f on the rule's hazard, so that a weight w becomes 1 - (1 - w)^f. They look at stated facts alone,
so the groundings stay the independent choices of a Bayesian logic program.
"""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from rulestream.inference.features import Effects, blocks
from rulestream.ontology.constraints import ConstraintChecker, Constraints
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.facts import Graph

SURE = 0.99
"""A rule of this weight has no known exception. Only constraints weigh against it."""
_NOTICEABLE = 0.8
_NEWS, _REPEATED, _LITTLE_EVIDENCE = 1.0, 0.1, 0.05
"""These were chosen on generated worlds and on splits of the review files."""


@dataclass(frozen=True)
class Context:
    constraints: Constraints = field(default_factory=Constraints)
    penalties: Floats = field(default_factory=lambda: np.empty(0))
    """For each constraint, the factor where it is broken. That of a declared one is 0."""
    effects: Effects = field(default_factory=Effects)
    discounts_chains: bool = False
    """Whether the weights were fitted, so that `chain_discounts` apply."""

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        constraints, effects = Constraints.restore(stored["constraints"]), Effects.restore(*stored["effects"])
        return cls(constraints, np.array(stored["penalties"], float), effects, bool(stored["discounts_chains"]))

    def stored(self) -> dict[str, Any]:
        weighed = {"constraints": self.constraints.stored(), "penalties": self.penalties.tolist()}
        return weighed | {"effects": self.effects.stored(), "discounts_chains": self.discounts_chains}

    @property
    def is_empty(self) -> bool:
        return not (len(self.constraints) or len(self.effects.keys) or self.discounts_chains)

    @property
    def weighing(self) -> Constraints:
        """The constraints that make a difference."""
        return Constraints(tuple(compress(self.constraints, self.penalties <= _NOTICEABLE)))

    def declaring(self, declared: Constraints) -> Self:
        penalty = dict(zip(self.constraints, self.penalties.tolist(), strict=True))
        constraints = self.constraints | declared
        penalties = [0.0 if one.declared else penalty[one] for one in constraints]
        return replace(self, constraints=constraints, penalties=np.array(penalties, float))

    def weights(self, facts: Graph, head: Ints, weight: Floats) -> Floats:
        """The weights of some groundings, given their heads among the facts and their rules' own weights."""
        if self.is_empty:
            return weight
        unless_sure = surroundings_factor(self.effects.of_surroundings(facts))[head]
        factor = self._penalties_of(facts)[head] * np.where(weight >= SURE, 1, unless_sure)
        return np.where(factor == 1, weight, 1 - (1 - weight) ** factor)

    def _penalties_of(self, facts: Graph) -> Floats:
        checker, penalty = ConstraintChecker(self.constraints, facts), np.ones(len(facts))
        for block in blocks(len(facts)):
            broken = checker.violations(facts.subject[block], facts.predicate[block], facts.object[block])
            np.multiply.at(penalty, block[broken.candidate], self.penalties[broken.constraint])
        return penalty


def chain_discounts(head: Ints, weight: Floats, is_chained: Bools) -> Floats:
    """A factor on the weight of each grounding that needs an inferred fact.

    Where stated facts already give the head, that fact mostly repeats their evidence. Elsewhere it is news.
    """
    direct = np.bincount(head, weight * ~is_chained)[head]
    discount = _REPEATED + (_NEWS - _REPEATED) * np.exp(-direct / _LITTLE_EVIDENCE)
    return np.where(is_chained & (weight < SURE), discount, 1)


def surroundings_factor(effect: Floats) -> Floats:
    """A sum of effects may lower a hazard to nothing, but no more than double it."""
    return np.asarray(1 + np.tanh(effect / 2))
