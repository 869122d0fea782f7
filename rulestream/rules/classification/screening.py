"""Looking at the columns before a search: which to leave out, and which sums of two are worth testing."""

import re
from collections.abc import Iterable, Iterator
from heapq import nlargest
from itertools import combinations
from typing import Literal

import numpy as np

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.classification.bitmaps import COMMON_SHARE
from rulestream.rules.classification.conditions import Condition
from rulestream.rules.classification.examples import Examples, TextColumn
from rulestream.rules.classification.weighing import Outcomes

Reason = Literal["identifier", "unrelated"]

LEAST_IDENTIFIERS = 20
"""A column with fewer distinct values is no identifier."""
RECURRING_ROWS, RECURRING_SHARE = 10, 0.1
"""Text is an identifier, or free text, if under this share of its rows have a value that is on so many rows."""
MANY_VALUES = 50
"""Text with more values, like a date, offers so many conditions that it must first show a relation to the class."""
SIGNIFICANT_GAIN, GAIN_PER_CLASS = 8.0, 1.5
"""In log-likelihood. The best range of a column of noise gains as much about once in 1,000 times."""
OPEN_NOVELTY, CODE_SHARE = 0.02, 0.8
"""The share of rows with a new value in an open column, and that of a range's rows which a code holds."""
QUANTILES = 40
MOST_SUMMED, MOST_SUMS, SUM_SAMPLE = 10, 8, 20_000
"""The columns that are paired, the sums that are kept, and the rows that choose them."""
SUM_MARGIN = 1.15
"""A sum must gain this many times what either of its columns does."""
MOST_SPREAD_RATIO = 10

_NAMED_AS_IDENTIFIER = re.compile(r"(^|[\W_])(id|uuid|guid|key)$|^id[\W_]|^(index|unnamed: \d+)$")
_TIMESTAMPS = (5e8, 4e9), (5e11, 4e12)


def columns_to_leave_out(examples: Examples, outcomes: Outcomes) -> dict[str, Reason]:
    """Each column from which a rule could only memorise rows, with the reason."""
    reasons: dict[str, Reason] = {}
    for column in examples.columns:
        if column in examples.dates:
            if not _is_significant(_best_range_gain(examples.numbers[column], outcomes), outcomes):
                reasons[column] = "unrelated"
        elif column in examples.numbers:
            if len(examples.columns) > 1 and _is_serial(column, examples.numbers[column]):
                reasons[column] = "identifier"
        elif _is_unique_text(counts := examples.labels[column].counts()):
            reasons[column] = "identifier"
        elif np.count_nonzero(counts) > MANY_VALUES and not _is_related(examples.labels[column], outcomes):
            reasons[column] = "unrelated"
    return reasons


def is_open(counts: Ints) -> bool:
    """Whether a column of text keeps bringing new values, as names do. Good and Turing judge that by the lone ones."""
    return bool(np.count_nonzero(counts) > MANY_VALUES and np.count_nonzero(counts == 1) > OPEN_NOVELTY * counts.sum())


def likely_codes(examples: Examples, conditions: Iterable[Condition]) -> list[str]:
    """The columns of whole numbers in which a condition's range only singles out one common value among many."""
    found = set()
    for test in conditions:
        if test.kind == "number" and test.other is None and test.low is not None and test.high is not None:
            values = examples.numbers[test.column]
            distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
            inside = counts[(distinct > test.low) & (distinct <= test.high)]
            is_one = inside.max(initial=0) > max(CODE_SHARE * inside.sum(), COMMON_SHARE * examples.size)
            if is_one and len(distinct) > LEAST_IDENTIFIERS and not (distinct % 1).any():
                found.add(test.column)
    return sorted(found)


def _is_unique_text(counts: Ints) -> bool:
    recurring = counts[counts >= RECURRING_ROWS].sum()
    return bool(np.count_nonzero(counts) >= LEAST_IDENTIFIERS and recurring < RECURRING_SHARE * counts.sum())


def _is_serial(column: str, values: Floats) -> bool:
    """Whether numbers name their rows: they are whole, and called so, or long, or too seldom equal to be measured."""
    values = values[np.isfinite(values)]
    distinct = np.unique(values)
    if len(distinct) < LEAST_IDENTIFIERS or (distinct % 1).any() or np.abs(distinct).max() > 2**53:
        return False
    repeats = len(values) - len(distinct)
    if _NAMED_AS_IDENTIFIER.search(column.lower()):
        return len(distinct) > min(MANY_VALUES, repeats)
    if repeats > len(values) / 100:
        return False
    is_time = any(first <= distinct[0] and distinct[-1] <= last for first, last in _TIMESTAMPS)
    is_long = distinct[0] >= 1e6 and len(str(int(distinct[0]))) == len(str(int(distinct[-1])))
    steps = np.diff(distinct).astype(np.int64)
    repeats_by_chance = len(values) / 2 * np.gcd.reduce(steps) / steps.mean()
    return not is_time and bool(is_long or repeats_by_chance > 8 * (1 + repeats))


def _is_related(labels: TextColumn, outcomes: Outcomes) -> bool:
    """Whether one value stands out, or all of them together differ more than chance would have them."""
    table = outcomes.by_code(labels.codes + 1)
    table = table[table.sum(axis=1) > 0]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    freedom = (len(table) - 1) * (outcomes.class_count - 1)
    chi_squared = ((table - expected) ** 2 / np.maximum(expected, 1e-9)).sum()
    spread = np.sqrt(2 * freedom + (1 / np.maximum(expected, 1e-9)).sum())  # it is wider where few rows are expected
    best = _gains(table, table.sum(axis=0)).max()
    return bool(chi_squared > freedom + 3.5 * spread) or _is_significant(best + 5 - np.log(len(table)), outcomes)


def telling_columns(examples: Examples, outcomes: Outcomes, most: int) -> list[str]:
    """The columns with the range or the value that says most about the class."""

    def gain(column: str) -> float:
        if column in examples.numbers:
            return _best_range_gain(examples.numbers[column], outcomes)
        return float(_gains(outcomes.by_code(examples.labels[column].codes + 1), outcomes.sizes).max())

    return examples.columns if len(examples.columns) <= most else nlargest(most, examples.columns, key=gain)


def telling_sums(examples: Examples, outcomes: Outcomes) -> list[Condition]:
    """The sums and differences of like columns that say more about the class than either of the two."""
    rows = np.arange(0, examples.size, examples.size // SUM_SAMPLE + 1)
    numbers = {column: values[rows] for column, values in examples.numbers.items() if column not in examples.dates}
    numbers = {column: values for column, values in numbers.items() if len(np.unique(values[np.isfinite(values)])) > 2}
    sample, outcomes = Examples(len(rows), numbers), outcomes.part(rows)
    units = [_unit(column) for column in numbers]
    gains = {c: _best_range_gain(numbers[c], outcomes) for c in numbers if units.count(_unit(c)) > 1}

    def offers() -> Iterator[tuple[float, Condition]]:
        for one, other in combinations(sorted(gains, key=gains.__getitem__, reverse=True)[:MOST_SUMMED], 2):
            smaller, larger = sorted(np.std(numbers[c], where=np.isfinite(numbers[c])) for c in (one, other))
            if _unit(one) == _unit(other) and larger < MOST_SPREAD_RATIO * smaller:
                for sign in (1, -1):
                    subject = Condition(one, "number", other=other, sign=sign)
                    yield _best_range_gain(subject.numbers(sample), outcomes) - SUM_MARGIN * gains[one], subject

    best = sorted(offers(), key=lambda offer: -offer[0])[:MOST_SUMS]
    return [subject for gain, subject in best if _is_significant(gain, outcomes)]


def _unit(column: str) -> str:
    """The last word of a name, which says what is measured, as in `day_minutes`, `night_minutes` or `minutes2`."""
    return str(["", *re.findall(r"[^\W\d_]+", column.lower())][-1])


def _is_significant(gain: float, outcomes: Outcomes) -> bool:
    return bool(gain > SIGNIFICANT_GAIN + GAIN_PER_CLASS * outcomes.class_count)


def _best_range_gain(values: Floats, outcomes: Outcomes) -> float:
    """The most log-likelihood that is gained by setting apart a range of the values, or the missing ones."""
    known = np.sort(values[~np.isnan(values)])
    cuts = np.unique(known[np.arange(1, QUANTILES) * len(known) // QUANTILES]) if len(known) else known
    table = outcomes.by_code(np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values)))
    running = np.vstack([np.zeros(outcomes.class_count), table.cumsum(axis=0)])
    firsts, ends = np.triu_indices(len(running), 1)
    return float(_gains(running[ends] - running[firsts], running[-1]).max())


def _gains(parts: Floats, whole: Floats) -> Floats:
    """The log-likelihood that is gained by setting each part apart from the rest. Each is its rows in each class."""

    def likelihood(counts: Floats) -> Floats:
        shares = np.maximum(counts, 1e-12) / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-12)
        return np.asarray((counts * np.log(shares)).sum(axis=-1))

    return likelihood(parts) + likelihood(whole - parts) - likelihood(whole)
