"""The rows that class rules are learned from, and the conditions that rules put on them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints


class Condition(NamedTuple):
    """A missing value passes no test but `missing`. For `has` and `lacks`, the column is an item."""

    column: str
    test: Literal["<=", ">", "=", "!=", "missing", "has", "lacks"]
    value: float | str | None = None

    def __str__(self) -> str:
        match self.test:
            case "has":
                return self.column
            case "lacks":
                return f"no {self.column}"
            case "missing":
                return f"{self.column} is missing"
        return f"{self.column}{self.test}{self.value if isinstance(self.value, str) else format(self.value, '.15g')}"


class TextColumn(NamedTuple):
    """A column of text: each row's place in `values`, or -1."""

    codes: Ints
    values: list[str]


@dataclass(frozen=True, eq=False)
class Examples:
    size: int
    numbers: dict[str, Floats] = field(default_factory=dict)
    """NaN where a row has no number. A column may have labels in some rows and numbers in others."""
    labels: dict[str, TextColumn] = field(default_factory=dict)
    items: dict[str, Ints] = field(default_factory=dict)
    """The rows that hold each item."""
    absences: bool = True
    """Whether a rule may ask for an item to be absent."""

    def __getitem__(self, rows: Ints) -> "Examples":
        """Some distinct rows, in this order."""
        places = np.full(self.size, -1)
        places[rows] = np.arange(len(rows))
        held = {item: places[holders] for item, holders in self.items.items()}
        return Examples(
            len(rows),
            {column: values[rows] for column, values in self.numbers.items()},
            {column: TextColumn(codes[rows], values) for column, (codes, values) in self.labels.items()},
            {item: holders[holders >= 0] for item, holders in held.items()},
            self.absences,
        )

    def passing(self, condition: Condition) -> Bools:
        column, test, value = condition
        match test:
            case "has" | "lacks":
                held = np.zeros(self.size, np.bool_)
                held[self.items.get(column, [])] = True
                return held if test == "has" else ~held
            case "missing":
                return np.asarray(np.isnan(self._numbers(column)) & (self._codes(column) < 0))
            case "<=":
                return np.asarray(self._numbers(column) <= np.float64(value))
            case ">":
                return np.asarray(self._numbers(column) > np.float64(value))
        values = self.labels[column].values if column in self.labels else []
        equal = self._codes(column) == (values.index(value) if value in values else -2)
        return np.asarray(equal if test == "=" else ~equal & ~self.passing(Condition(column, "missing")))

    def undecided(self, condition: Condition) -> Bools:
        """The rows that lack what the condition tests."""
        if condition.test in ("<=", ">"):
            return np.isnan(self._numbers(condition.column))
        return self.passing(condition._replace(test="missing")) & (condition.test in ("=", "!="))

    def matching(self, conditions: Iterable[Condition]) -> Bools:
        matches = np.ones(self.size, np.bool_)
        for condition in conditions:
            matches &= self.passing(condition)
        return matches

    def _numbers(self, column: str) -> Floats:
        return self.numbers[column] if column in self.numbers else np.full(self.size, np.nan)

    def _codes(self, column: str) -> Ints:
        return self.labels[column].codes if column in self.labels else np.full(self.size, -1)
