"""What a class rule may ask of a row."""

import json
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Floats
from rulestream.rules.classification.examples import Examples

Kind = Literal["number", "date", "text", "item"]

_AMBIGUOUS = re.compile(r'[,{}"]| and | or missing$')


class Condition(NamedTuple):
    """A number or date is above `low` and at most `high`, a text is among `values`, or the item `column` is held."""

    column: str
    kind: Kind
    low: float | None = None
    high: float | None = None
    values: tuple[str, ...] = ()
    negated: bool = False
    gap: float = 0.0
    """How far a missing value passes: not at all, wholly, or by the chance that a known one would."""
    other: str | None = None
    """A second column of numbers, which is added to the first, or subtracted from it if `sign` is -1."""
    sign: int = 1

    @property
    def columns(self) -> list[str]:
        return [self.column] if self.other is None else [self.column, self.other]

    def numbers(self, examples: Examples) -> Floats:
        numbers = examples.numbers_in(self.column)
        return numbers if self.other is None else numbers + self.sign * examples.numbers_in(self.other)

    def missing(self) -> "Condition":
        """The condition that what this one tests is missing."""
        return self._replace(low=None, high=None, values=(), negated=self.kind != "text", gap=1.0)

    @property
    def tests_only_gaps(self) -> bool:
        return self.kind != "item" and self.low is None and self.high is None and not self.values

    def gaps(self, examples: Examples) -> Bools:
        """The rows that lack what is tested."""
        if self.kind == "item":
            return np.zeros(examples.size, np.bool_)
        no_number = np.isnan(self.numbers(examples))
        return no_number & (examples.labels_in(self.column).codes < 0) if self.kind == "text" else no_number

    def passing(self, examples: Examples) -> Bools:
        if self.kind == "item":
            return examples.holding(self.column) ^ self.negated
        if self.kind == "text":
            inside = examples.having(self.column, self.values)
        else:
            numbers, inside = self.numbers(examples), np.ones(examples.size, np.bool_)
            if self.low is not None:
                inside &= numbers > self.low
            if self.high is not None:
                inside &= numbers <= self.high
        gaps = self.gaps(examples)
        return (inside ^ self.negated) | gaps if self.gap == 1 else (inside ^ self.negated) & ~gaps

    def degrees(self, examples: Examples) -> Floats:
        """How far each row passes, from 0 to 1."""
        return np.where(self.gaps(examples), self.gap, self.passing(examples))

    def __str__(self) -> str:
        name = _quoted(self.column)
        if self.other is not None:
            name = f"({name} {'+' if self.sign > 0 else '-'} {_quoted(self.other)})"
        if self.kind == "item":
            return f"no {name}" if self.negated else name
        if self.tests_only_gaps:
            return f"{name} is {'missing' if self.gap == 1 else 'known'}"
        test = self._set(name) if self.kind == "text" else self._range(name)
        return f"({test} or missing)" if self.gap == 1 else test

    def _set(self, name: str) -> str:
        values = ", ".join(map(_quoted, self.values))
        if len(self.values) == 1:
            return f"{name}{'!=' if self.negated else '='}{values}"
        return f"{name} {'not in' if self.negated else 'in'} {{{values}}}"

    def _range(self, name: str) -> str:
        low, high = self.bounds
        after_low, before_high, above = ("<=", "<", ">=") if self.kind == "date" else ("<", "<=", ">")
        if high is None:
            return f"{name}{above}{low}"
        return f"{name}{before_high}{high}" if low is None else f"{low}{after_low}{name}{before_high}{high}"

    @property
    def bounds(self) -> list[str | None]:
        """As people write them. For dates, they are the first moment inside the range and the first after it."""
        spell = _moment_after if self.kind == "date" else _spell_exactly
        return [None if bound is None else spell(bound) for bound in (self.low, self.high)]


def matching(conditions: Iterable[Condition], examples: Examples) -> Bools:
    matches = np.ones(examples.size, np.bool_)
    for condition in conditions:
        matches &= condition.passing(examples)
    return matches


def kind_of(column: str, examples: Examples) -> Kind:
    """A column that has both numbers and labels counts as one of numbers."""
    return "date" if column in examples.dates else "number" if column in examples.numbers else "text"


def _moment_after(seconds: float) -> str:
    return str(np.datetime64(int(seconds) + 1, "s")).removesuffix("T00:00:00")


def _spell_exactly(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False) if _AMBIGUOUS.search(name) else name
