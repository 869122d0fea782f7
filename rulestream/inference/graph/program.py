"""What a graph model believes. Reading it needs no kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from rulestream.inference.program import Program
from rulestream.ontology.constraints import Constraints
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.facts import NONE, numbers_among
from rulestream.rules.relational.rules import Cardinality, HornRules

if TYPE_CHECKING:
    from scipy import sparse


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
class Similarities:
    """The entities that are most like each one, as the parts of a sparse matrix with a row and a column for each."""

    entities: Sequence[str] = ()
    first: Ints = field(default_factory=lambda: np.zeros(1, int))
    other: Ints = field(default_factory=lambda: np.zeros(0, int))
    similarity: Floats = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(cls, matrix: "sparse.csr_array", entities: Sequence[str]) -> Self:
        used = np.union1d(np.flatnonzero(np.diff(matrix.indptr)), matrix.indices)
        matrix = matrix[used][:, used]
        return cls([entities[number] for number in used.tolist()], matrix.indptr, matrix.indices, matrix.data)

    def matrix(self, entities: Sequence[str]) -> "sparse.csr_array":
        """Numbered for these entities."""
        from scipy import sparse

        number = numbers_among(self.entities, entities)[:-1]
        row, column = np.repeat(number, np.diff(self.first)), number[self.other]
        known = (row != NONE) & (column != NONE)
        return sparse.csr_array((self.similarity[known], (row[known], column[known])), (len(entities), len(entities)))


@dataclass(frozen=True)
class GraphProgram:
    learned: Program
    imported: Program = field(default_factory=lambda: Program(HornRules.of([])))
    constraints: Constraints = field(default_factory=Constraints)
    calibration: Calibration | None = None
    """For the learned rules. Without it, their weights are taken as they stand."""
    ranking_room: Cardinality = field(default_factory=dict)
    """The cardinality factors that the calibration reads, which do not take a question to have an answer."""
    similarities: Similarities = field(default_factory=Similarities)
