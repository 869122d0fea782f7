"""A learned classifier: a few weighted rules for each class. Applying it needs numpy alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.classification.conditions import Condition, matching
from rulestream.rules.classification.examples import Examples
from rulestream.rules.measures import Contingency


class ClassRule(NamedTuple):
    conditions: Sequence[Condition]
    weight: float
    """In log-odds. A negative weight speaks against the class."""
    hits: int = 0
    covered: int = 0

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))

    def degrees(self, examples: Examples) -> Floats:
        """How far each row matches. Only a gap makes it less than 1 and more than 0."""
        return np.asarray(np.prod([condition.degrees(examples) for condition in self.conditions], axis=0))


@dataclass(frozen=True)
class Scorecard:
    """A row's score is `base` plus the weights of the rules that it matches or, unless `additive`, the highest."""

    rules: Sequence[ClassRule]
    base: float
    threshold: float = 0.5
    positives: int = 0
    rows: int = 0
    additive: bool = True

    def apply(self, examples: Examples) -> tuple[Floats, Ints, Ints]:
        """For each row, its score and the rules that speak most for and most against the class, or -1."""
        total, highest, lowest = np.zeros((3, examples.size))
        for_, against = np.full((2, examples.size), -1)
        for number, rule in enumerate(self.rules):
            degrees = rule.degrees(examples)
            weights = (degrees == 1) * rule.weight
            for_[weights > highest], against[weights < lowest] = number, number
            total += degrees * rule.weight
            highest, lowest = np.maximum(highest, weights), np.minimum(lowest, weights)
        return self.base + (total if self.additive else highest), for_, against

    def flags(self, probabilities: Floats) -> Bools:
        return probabilities >= self.least_probability

    @property
    def least_probability(self) -> float:
        """The threshold, with room for rounding."""
        return self.threshold * (1 - 1e-12)

    def rescaled(self, shift: float, scale: float) -> Self:
        rules = [rule._replace(weight=scale * rule.weight) for rule in self.rules]
        return replace(self, rules=rules, base=float(shift + scale * self.base))

    def counted(self, examples: Examples, members: Bools) -> Self:
        """The card with its rules counted in these rows."""
        matches = [matching(rule.conditions, examples) for rule in self.rules]
        rules = [
            rule._replace(hits=int(np.count_nonzero(rows & members)), covered=int(np.count_nonzero(rows)))
            for rule, rows in zip(self.rules, matches, strict=True)
        ]
        return replace(self, rules=rules, positives=int(members.sum()), rows=examples.size)

    @property
    def base_rate(self) -> float:
        return self.positives / self.rows

    @property
    def table(self) -> Contingency:
        hits, covered = np.array([(rule.hits, rule.covered) for rule in self.rules], np.int64).reshape(-1, 2).T
        return Contingency(hits, covered, np.full(len(hits), self.positives), self.rows)

    @property
    def influences(self) -> Floats:
        """How much of the class each rule explains: Pratt's measure, its weight times its covariance with the class."""
        return np.asarray([rule.weight for rule in self.rules] * self.table.measure("leverage"))

    def to_json(self) -> dict[str, Any]:
        rules = [[[test._asdict() for test in conditions], *rest] for conditions, *rest in self.rules]
        return vars(self) | {"rules": rules}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        rules = [ClassRule(_conditions(tests, counts[-1], fields), *counts) for tests, *counts in fields["rules"]]
        return replace(cls(**{name: value for name, value in fields.items() if name != "complete"}), rules=rules)


def _conditions(tests: list[Any], covered: int, card: dict[str, Any]) -> list[Condition]:
    if isinstance(tests[0], dict):
        return [Condition(**test | {"values": tuple(test["values"])}) for test in tests]
    chance = (covered / card["rows"]) ** (1 / len(tests))
    return [
        _from_format_1(name, test, value, chance * (name in card.get("complete", ()))) for name, test, value in tests
    ]


def _from_format_1(column: str, test: str, value: Any, gap: float) -> Condition:
    match test:
        case "<=" | ">":
            return Condition(column, "number", value if test == ">" else None, value if test == "<=" else None, gap=gap)
        case "=" | "!=":
            return Condition(column, "text", values=(value,), negated=test == "!=", gap=gap)
        case "missing":
            return Condition(column, "text").missing()
    return Condition(column, "item", negated=test == "lacks")


def probabilities_of(scores: Floats) -> Floats:
    """By card and row. The scores of several cards compete, and that of a lone card is its log-odds."""
    if len(scores) == 1:
        return sigmoid(scores)
    odds = np.exp(scores - scores.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


def choices(cards: Sequence[Scorecard], probabilities: Floats) -> Ints:
    """Each row's card: the most probable of several; or a lone card from its threshold on, and else -1."""
    return np.asarray(cards[0].flags(probabilities[0]) - 1 if len(cards) == 1 else probabilities.argmax(axis=0))


def sigmoid(log_odds: Any) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def log_odds(hits: Any, rows: Any) -> Any:
    return np.log((hits + 0.5) / (rows - hits + 0.5))
