"""How the rest of a document bears on a rule's weight: constraints that the head would break, and its surroundings.

Both give a factor f on the rule's hazard, so that a weight w becomes 1 - (1 - w)^f. In a garbled document the weights
are also scaled, so that those of one head add up to no more than the document's reliability. All of these look at
stated facts alone, so the groundings stay the independent choices of a Bayesian logic program.
"""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from rulestream.inference.features import Effects, blocks
from rulestream.inference.garbling import Garbling
from rulestream.ontology.constraints import ConstraintChecker, Constraints
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.facts import Graph

SURE = 0.99
"""A rule of this weight has no known exception. Only constraints weigh against it."""
_NOTICEABLE_PENALTY = 0.8
_REPEATED_EVIDENCE, _LITTLE_EVIDENCE = 0.1, 0.05
"""What a chain counts for where stated facts already give its head, and the sum of weights from which they do. Both
were chosen on generated worlds and on splits of the review files."""


@dataclass(frozen=True)
class Context:
    constraints: Constraints = field(default_factory=Constraints)
    penalties: Floats = field(default_factory=lambda: np.empty(0))
    """For each constraint, the factor where it is broken. That of a declared one is 0."""
    effects: Effects = field(default_factory=Effects)
    discounts_chains: bool = False
    """Whether the weights were fitted, so that `chain_discounts` apply."""
    seldom_many_to_many: tuple[str, ...] = ()
    """The predicates by which a garbled document is told."""

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        constraints, effects = Constraints.restore(stored["constraints"]), Effects.restore(*stored["effects"])
        penalties, predicates = np.array(stored["penalties"], float), tuple(stored["seldom_many_to_many"])
        return cls(constraints, penalties, effects, bool(stored["discounts_chains"]), predicates)

    def stored(self) -> dict[str, Any]:
        return {
            "constraints": self.constraints.stored(),
            "penalties": self.penalties.tolist(),
            "effects": self.effects.stored(),
            "discounts_chains": self.discounts_chains,
            "seldom_many_to_many": list(self.seldom_many_to_many),
        }

    @property
    def is_empty(self) -> bool:
        """Whether it leaves every weight as it is."""
        return not ((self.penalties < 1).any() or len(self.effects.keys) or self.discounts_chains)

    @property
    def weighing(self) -> Constraints:
        """The constraints that make a difference."""
        return Constraints(tuple(compress(self.constraints, self.penalties <= _NOTICEABLE_PENALTY)))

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
        weight = np.where(factor == 1, weight, 1 - (1 - weight) ** factor)
        reliability = self.garbling(facts).reliability[facts.document[facts.subject]]
        return weight * np.where(reliability < 1, reliability / np.bincount(head, weight, len(facts)).clip(1), 1)[head]

    def garbling(self, facts: Graph) -> Garbling:
        return Garbling.of(facts, self.seldom_many_to_many)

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
    discount = _REPEATED_EVIDENCE + (1 - _REPEATED_EVIDENCE) * np.exp(-direct / _LITTLE_EVIDENCE)
    return np.where(is_chained & (weight < SURE), discount, 1)


def surroundings_factor(effect: Floats) -> Floats:
    """A sum of effects may lower a hazard to nothing, but no more than double it."""
    return np.asarray(1 + np.tanh(effect / 2))
