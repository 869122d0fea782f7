"""Exact probabilities through a binary decision diagram, in which a fact shared by two proofs is one variable."""

from collections.abc import Hashable
from functools import cache

from rulestream.inference.reduction import ReducedNetwork
from rulestream.rules.relational.facts import NONE

MAX_STEPS = 100_000
MAX_VARIABLES = 250

FALSE, TRUE = 0, 1


class DiagramTooLargeError(Exception):
    """The diagram outgrew its limits."""


class Diagram:
    """Formulas over independent variables. A formula is a node's number, and equal formulas are the same node."""

    def __init__(self) -> None:
        self.chance = [0.0, 1.0]
        self._nodes = [(-1, FALSE, FALSE), (-1, TRUE, TRUE)]
        self._numbers: dict[tuple[int, int, int], int] = {}
        self._levels: dict[Hashable, int] = {}
        self._priors: list[float] = []
        self._joined: dict[tuple[int, int, int], int] = {}

    def variable(self, name: Hashable, chance: float) -> int:
        """The newest variable goes on top, where joining it to an older formula takes one step."""
        if chance in (0, 1):
            return int(chance)
        if name not in self._levels:
            if len(self._priors) == MAX_VARIABLES:
                raise DiagramTooLargeError
            self._levels[name] = len(self._priors)
            self._priors.append(chance)
        return self._node(self._levels[name], FALSE, TRUE)

    def both(self, one: int, other: int) -> int:
        return self._join(FALSE, one, other)

    def either(self, one: int, other: int) -> int:
        return self._join(TRUE, one, other)

    def _join(self, decisive: int, one: int, other: int) -> int:
        """`decisive` is the constant that decides the result alone: FALSE for AND, and TRUE for OR."""
        if one > other:
            one, other = other, one
        if one <= TRUE or one == other:
            return decisive if one == decisive else other
        if (key := (decisive, one, other)) not in self._joined:
            if len(self._joined) >= MAX_STEPS:
                raise DiagramTooLargeError
            (level, low, high), (other_level, other_low, other_high) = self._nodes[one], self._nodes[other]
            if level < other_level:
                level, low, high = other_level, one, one
            elif other_level < level:
                other_low = other_high = other
            low, high = self._join(decisive, low, other_low), self._join(decisive, high, other_high)
            self._joined[key] = low if low == high else self._node(level, low, high)
        return self._joined[key]

    def _node(self, level: int, low: int, high: int) -> int:
        number = self._numbers.setdefault((level, low, high), len(self._nodes))
        if number == len(self._nodes):
            self._nodes.append((level, low, high))
            self.chance.append(self.chance[low] + self._priors[level] * (self.chance[high] - self.chance[low]))
        return number


def exact_probability(reduced: ReducedNetwork, wanted: int) -> float:
    """A fact holds after some rounds if a body held a round earlier, so a cycle never supports itself."""
    diagram = Diagram()

    @cache
    def groundings(fact: int) -> list[tuple[list[int], int, float]]:
        rows = reduced.groundings[fact]
        if len(rows) > 4 * MAX_VARIABLES:
            raise DiagramTooLargeError
        columns = reduced.body[:, rows].T, reduced.choice[rows], reduced.weight[rows]
        return list(zip(*(column.tolist() for column in columns), strict=True))

    @cache
    def holds(fact: int, rounds: int) -> int:
        if fact == NONE:
            return TRUE
        if not rounds:
            return diagram.variable(("stated", fact), reduced.stated.item(fact))
        formula = FALSE
        # A proof that goes through the wanted fact has a shorter one inside it.
        for body, choice, weight in groundings(fact):
            if wanted not in body:
                proof = TRUE
                for premise in body:
                    proof = diagram.both(proof, holds(premise, rounds - 1))
                if proof != FALSE:
                    formula = diagram.either(formula, diagram.both(proof, diagram.variable(choice, weight)))
        formula = diagram.either(formula, diagram.variable(("direct", fact), reduced.direct.item(fact)))
        return diagram.either(formula, holds(fact, 0))

    return diagram.chance[holds(wanted, reduced.depth)]
