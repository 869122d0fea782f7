"""The rows that class rules are learned from."""

from collections.abc import Collection, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints


def folded(name: str) -> str:
    """The spelling in which names are compared. It changes letter by letter, so that SQL can do the same."""
    return name.lower().replace("ς", "σ")  # noqa: RUF001


class TextColumn(NamedTuple):
    """A column of text: each row's place in `values`, or -1. No two values differ only by letter case."""

    codes: Ints
    values: list[str]

    def counts(self, rows: Bools | slice = slice(None)) -> Ints:
        return np.bincount(self.codes[rows] + 1, minlength=len(self.values) + 1)[1:]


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
    dates: Set[str] = frozenset()
    """The columns whose numbers are whole seconds since 1970."""

    def __getitem__(self, rows: Ints) -> "Examples":
        """Some rows, in this order. Where there are items, they must be distinct."""
        places = np.full(self.size, -1)
        places[rows] = np.arange(len(rows))
        held = {item: places[holders] for item, holders in self.items.items()}
        return replace(
            self,
            size=len(rows),
            numbers={column: values[rows] for column, values in self.numbers.items()},
            labels={column: TextColumn(codes[rows], values) for column, (codes, values) in self.labels.items()},
            items={item: holders[holders >= 0] for item, holders in held.items()},
        )

    @property
    def columns(self) -> list[str]:
        return sorted(self.numbers | self.labels)

    def without(self, names: Collection[str]) -> "Examples":
        """The same rows without these columns or items."""
        return replace(
            self,
            numbers={column: values for column, values in self.numbers.items() if column not in names},
            labels={column: values for column, values in self.labels.items() if column not in names},
            items={item: holders for item, holders in self.items.items() if item not in names},
        )

    def numbers_in(self, column: str) -> Floats:
        return self.numbers[column] if column in self.numbers else np.full(self.size, np.nan)

    def labels_in(self, column: str) -> TextColumn:
        return self.labels[column] if column in self.labels else TextColumn(np.full(self.size, -1), [])

    def having(self, column: str, values: Collection[str]) -> Bools:
        """The rows in which a column has one of these values, in any letter case."""
        (codes, names), places = self.labels_in(column), self._places.get(column, {})
        wanted = np.zeros(len(names) + 1, np.bool_)
        wanted[[places[value] for value in map(folded, values) if value in places]] = True
        return wanted.take(codes)

    def holding(self, item: str) -> Bools:
        """The rows that hold an item, in any letter case."""
        held = np.zeros(self.size, np.bool_)
        held[self._holders.get(folded(item), [])] = True
        return held

    @cached_property
    def _places(self) -> dict[str, dict[str, int]]:
        return {
            column: {folded(value): place for place, value in enumerate(values)}
            for column, (_, values) in self.labels.items()
        }

    @cached_property
    def _holders(self) -> dict[str, Ints]:
        return {folded(item): rows for item, rows in self.items.items()}
