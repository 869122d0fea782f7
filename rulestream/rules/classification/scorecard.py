"""A learned classifier: a few weighted rules. Applying it needs numpy alone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.classification.examples import Condition, Examples
from rulestream.rules.measures import Contingency


class ClassRule(NamedTuple):
    conditions: Sequence[Condition]
    weight: float
    """In log-odds. A negative weight speaks against the class."""
    hits: int
    covered: int

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))


@dataclass(frozen=True)
class Scorecard:
    """A row's log-odds are `base` plus the weights of the rules that it matches or, unless `additive`, the highest."""

    rules: Sequence[ClassRule]
    base: float
    threshold: float
    positives: int
    rows: int
    additive: bool = True
    complete: Sequence[str] = ()
    """The columns in which no value was missing, so that the weights have not learned what a gap means."""

    def apply(self, examples: Examples) -> tuple[Floats, Ints, Ints]:
        """For each row, its probability and the rules that speak most for and most against the class, or -1."""
        total, highest, lowest = np.zeros((3, examples.size))
        for_, against = np.full((2, examples.size), -1)
        for number, rule in enumerate(self.rules):
            weights = examples.matching(rule.conditions) * rule.weight
            for_[weights > highest], against[weights < lowest] = number, number
            total += self._expected_weight(examples, rule)
            total, highest, lowest = total + weights, np.maximum(highest, weights), np.minimum(lowest, weights)
        return sigmoid(self.base + (total if self.additive else highest)), for_, against

    def _expected_weight(self, examples: Examples, rule: ClassRule) -> Floats | float:
        """A rule that fails only for gaps in `complete` columns counts by about the chance that it would match."""
        gaps = {c: examples.undecided(c) for c in rule.conditions if c.column in self.complete}
        if not any(rows.any() for rows in gaps.values()):
            return 0.0
        possible = np.all([examples.passing(c) | gaps.get(c, False) for c in rule.conditions], axis=0)
        unknown = np.sum(list(gaps.values()), axis=0) / len(rule.conditions)
        return np.where(possible & (unknown > 0), rule.weight * (rule.covered / self.rows) ** unknown, 0)

    def flags(self, probabilities: Floats) -> Bools:
        return probabilities >= self.threshold * (1 - 1e-12)

    @property
    def table(self) -> Contingency:
        hits, covered = np.array([(rule.hits, rule.covered) for rule in self.rules], np.int64).reshape(-1, 2).T
        return Contingency(hits, covered, np.full(len(hits), self.positives), self.rows)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"rules": [[list(map(list, conditions)), *rest] for conditions, *rest in self.rules]}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        rules = [ClassRule([Condition(*parts) for parts in conditions], *rest) for conditions, *rest in fields["rules"]]
        return replace(cls(**fields), rules=rules)


def sigmoid(log_odds: Any) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def log_odds(hits: Any, rows: Any) -> Any:
    return np.log((hits + 0.5) / (rows - hits + 0.5))
