"""What a graph model believes. Reading it needs no kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from rulestream.inference.program import Program
from rulestream.ontology.constraints import Constraints
from rulestream.rules.arrays import Floats
from rulestream.rules.relational.facts import numbers_among
from rulestream.rules.relational.rules import HornRules


@dataclass(frozen=True)
class Calibration:
    """Each array has a row for each of the predicates, and a last one for any other."""

    predicates: Sequence[str]
    unstated: Floats
    """The coefficients of the log-odds that a fact which is not stated is true."""
    stated: Floats
    """Those of the log-odds that a stated fact is true."""
    missing: Floats
    """The share of the true facts that are not stated."""

    def renumbered_for(self, predicates: Sequence[str]) -> Self:
        """The same, with a row for each of these predicates."""
        rows = numbers_among(predicates, self.predicates)
        return type(self)(predicates, self.unstated[rows], self.stated[rows], self.missing[rows])


@dataclass(frozen=True)
class GraphProgram:
    learned: Program
    imported: Program = field(default_factory=lambda: Program(HornRules.of([])))
    constraints: Constraints = field(default_factory=Constraints)
    calibration: Calibration | None = None
    """For the learned rules. Without it, their weights are taken as they stand."""
