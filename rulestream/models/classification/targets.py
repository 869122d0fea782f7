"""From stored records to what class rules learn from: the examples, and the classes that a target names."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.models.classification.cells import basket_examples, table_examples, typed
from rulestream.rules.arrays import Bools
from rulestream.rules.classification.conditions import Kind
from rulestream.rules.classification.examples import Examples, TextColumn, folded
from rulestream.stream.batches import Baskets
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import clean, column_name
from rulestream.stream.values.numbers import NumberReader, spell_number
from rulestream.stream.values.times import TimeReader

MOST_CLASSES = 30
LEAST_FILLED, MOST_SPARSE_CELLS = 0.0001, 30_000_000
STRAY_ROWS = 10
"""A label on fewer rows, and on under a tenth as many as the commonest, is taken for a mistake."""
AFFIRMATIVE = ("1", "1.0", "yes", "y", "true", "t", "positive")


def examples_under(
    settings: InputSettings, records: Baskets, kinds: Mapping[str, Kind] | None = None, codes: Collection[str] = ()
) -> Examples:
    """The records with the columns that a classifier tests, in their `kinds`, or else all. `codes` hold no numbers."""
    target = target_column(settings.target or "")
    if settings.format != "table":
        examples = basket_examples(until(records, settings.target or "") if settings.format == "events" else records)
        ignored = {folded(clean(name)) for name in settings.ignore or ()} - {folded(clean(settings.target or ""))}
        return examples.without({item for item in examples.items if folded(item) in ignored})
    if kinds is None:
        columns = {column for column in filled_columns(records) if not settings.ignores(column)}
    else:
        columns, codes = set(kinds), [column for column, kind in kinds.items() if kind == "text"]
    examples = table_examples(with_columns(records, {target, *columns}), {*codes, target})
    return typed(examples, {**(kinds or {}), target: "text"}, codes, TimeReader(settings.dates))


def until(batch: Baskets, target: str) -> Baskets:
    """Baskets of events without those that came with the target or after it, which could not have foretold it."""
    is_target = np.array([*(clean(name, True) == clean(target, True) for name in batch.names), False])[batch.items]
    times, owners = batch.times_of_items(), np.repeat(np.arange(len(batch)), np.diff(batch.offsets))
    ends = np.full(len(batch), np.iinfo(np.int64).max)
    np.minimum.at(ends, owners[is_target], times[is_target])
    return replace(batch, items=np.where(is_target | (times < ends[owners]), batch.items, -1)).with_used_names()


def filled_columns(batch: Baskets) -> set[str]:
    """The columns of a table that class rules learn from, since each takes memory for every row, filled or not."""
    cells = Counter(batch.numbers.sizes)
    for name, count in zip(batch.names, np.bincount(batch.items[batch.items >= 0]).tolist(), strict=False):
        cells[name.partition("=")[0]] += count
    filled = [column for column in cells if cells[column] >= LEAST_FILLED * len(batch)]
    most = max(MOST_SPARSE_CELLS, 4 * cells.total()) // max(len(batch), 1)
    return set(sorted(filled, key=lambda column: (-cells[column], column))[:most])


def with_columns(batch: Baskets, columns: Collection[str]) -> Baskets:
    """A table's rows with only these columns."""
    wanted = {column_name(column) for column in columns}
    kept = np.array([*(column_name(name.partition("=")[0]) in wanted for name in batch.names), False])
    numbers = batch.numbers.with_columns({column for column in batch.numbers if column_name(column) in wanted})
    return replace(batch, items=np.where(kept[batch.items], batch.items, -1), numbers=numbers).with_used_names()


def target_column(target: str) -> str:
    return column_name(target.partition("=")[0])


def without_stray_labels(examples: Examples, target: str) -> tuple[Examples, list[str]]:
    """Blank the values of a target column that are too rare to be classes, and name them, the commonest first."""
    column = target_column(target)
    if "=" in target or column not in examples.labels:
        return examples, []
    codes, names = examples.labels[column]
    counts = examples.labels[column].counts()
    if np.count_nonzero(counts) < 3:
        return examples, []
    second, first = np.sort(counts)[-2:]
    least = min(STRAY_ROWS, first / 10, second)
    if np.count_nonzero(counts >= least) > MOST_CLASSES and counts[counts < first / 100].sum() < counts.sum() / 10:
        least = min(first / 100, second)
    strays = sorted(np.flatnonzero((counts > 0) & (counts < least)), key=lambda code: (-counts[code], names[code]))
    labels = examples.labels | {column: TextColumn(np.where(np.isin(codes, strays), -1, codes), names)}
    return replace(examples, labels=labels), [names[code] for code in strays]


def split_target(examples: Examples, target: str, classes: Collection[str] = ()) -> tuple[Examples, dict[str, Bools]]:
    """The rows whose class is known, without the target, and which rows are in each class.

    For `column=value` or an item there is one class. For a column there is one for each of its values, or for
    those among `classes` if they are given.
    """
    column, value = target_column(target), clean(target.partition("=")[2])
    if column not in examples.labels:
        item = next((name for name in examples.items if folded(name) == folded(clean(target))), clean(target))
        return examples.without({item}), {item: examples.holding(item)}

    labels = examples.labels[column]
    spellings = {folded(labels.values[code]): labels.values[code] for code in np.flatnonzero(labels.counts())}
    if folded(value) not in spellings and (number := NumberReader("point")(value)) is not None:
        value = spell_number(number)
    wanted = [spellings.get(folded(value), value)] if value else sorted(spellings.values())
    if classes and not value:
        wanted = [name.partition("=")[2] for name in classes]
    if len(wanted) > MOST_CLASSES:
        raise RulestreamError(f"{column} has {len(wanted):,} values, and a target may have {MOST_CLASSES} classes")
    known = np.flatnonzero(labels.codes >= 0)
    return examples.without({column})[known], {
        f"{column}={name}": examples.having(column, [name])[known] for name in wanted
    }


def one_of_two(classes: dict[str, Bools]) -> tuple[dict[str, Bools], str | None]:
    """Two classes need the rules of only one: that which says yes, or else the rarer. The other's name follows."""
    if len(classes) != 2:
        return classes, None
    first, other = sorted(
        classes, key=lambda name: (folded(name.partition("=")[2]) not in AFFIRMATIVE, classes[name].sum())
    )
    return {first: classes[first]}, other
