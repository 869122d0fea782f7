"""From stored records to what class rules learn from: the examples, and the classes that a target names."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.rules.arrays import Bools, Floats, Ints, offsets_of
from rulestream.rules.association.naming import find_items
from rulestream.rules.classification.examples import Examples, TextColumn
from rulestream.stream.batches import Baskets
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import Vocabulary, clean, column_name
from rulestream.stream.values.numbers import NumberReader, spell_number

MOST_CLASSES = 30
LEAST_FILLED, MOST_SPARSE_CELLS = 0.0001, 30_000_000
STRAY_ROWS = 10
"""A label on fewer rows, and on under a tenth as many as the commonest, is taken for a mistake."""


def examples_of(batch: Baskets, table: bool, ignore_case: bool = False, as_labels: Collection[str] = ()) -> Examples:
    """A table's `column=value` items go back into their columns. Numbers in the columns `as_labels` become text."""
    names = Vocabulary(ignore_case)
    items = batch.encoded_in(names)
    rows = np.repeat(np.arange(len(batch)), np.diff(batch.offsets))[items >= 0]
    items = items[items >= 0]
    if not table:
        holders = np.split(rows[np.argsort(items, kind="stable")], offsets_of(np.bincount(items))[1:-1])
        return Examples(len(batch), items=dict(sorted(zip(names.names, holders, strict=False))))

    cells = [name.partition("=") for name in names.names]
    numbers = {column: values for column, values in sorted(batch.numbers.items()) if column not in as_labels}
    columns = sorted({column for column, _, _ in cells} | (batch.numbers.keys() - numbers.keys()))
    values, codes = {column: Vocabulary() for column in columns}, np.full((len(columns), len(batch)), -1, np.int32)
    places = {column: place for place, column in enumerate(columns)}
    place_of = np.array([places[column] for column, _, _ in cells], np.intp)
    codes[place_of[items], rows] = np.array([values[column][value] for column, _, value in cells], np.int32)[items]
    for column in batch.numbers.keys() - numbers.keys():
        _spell_into(codes[places[column]], batch.numbers[column], values[column])
    labels = {column: TextColumn(codes[places[column]], values[column].names) for column in columns}
    return Examples(len(batch), numbers, labels)


def examples_under(
    settings: InputSettings, records: Baskets, columns: Collection[str] | None = None, codes: Iterable[str] = ()
) -> Examples:
    """The records with the `columns` that a classifier tests, or else with all. Numbers in `codes` are text."""
    target, is_table = target_column(settings.target or ""), settings.format == "table"
    if is_table:
        records = with_columns(records, {target, *(filled_columns(records) if columns is None else columns)})
    elif settings.format == "events":
        records = until(records, settings.target or "")
    return examples_of(records, is_table, bool(settings.ignore_case), {*codes, target})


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


def _spell_into(codes: Ints, numbers: Floats, values: Vocabulary) -> None:
    known = ~np.isnan(numbers)
    distinct, places = np.unique(numbers[known], return_inverse=True)
    codes[known] = values.encode(map(spell_number, distinct))[places]


def target_column(target: str) -> str:
    return column_name(target.partition("=")[0])


def without_stray_labels(examples: Examples, target: str) -> tuple[Examples, list[str]]:
    """Blank the values of a target column that are too rare to be classes, and name them, the commonest first."""
    column = target_column(target)
    if "=" in target or column not in examples.labels:
        return examples, []
    codes, names = examples.labels[column]
    merged = np.append(Vocabulary(ignore_case=True).encode(names), -1)
    counts = np.bincount(merged[codes[codes >= 0]], minlength=len(names))
    if np.count_nonzero(counts) < 3:
        return examples, []
    second, first = np.sort(counts)[-2:]
    least = min(STRAY_ROWS, first / 10, second)
    if np.count_nonzero(counts >= least) > MOST_CLASSES and counts[counts < first / 100].sum() < counts.sum() / 10:
        least = min(first / 100, second)
    rows = counts[merged[:-1]]
    strays = sorted(np.flatnonzero((rows > 0) & (rows < least)), key=lambda code: (-rows[code], names[code]))
    labels = examples.labels | {column: TextColumn(np.where(np.isin(codes, strays), -1, codes), names)}
    return replace(examples, labels=labels), [names[code] for code in strays]


def split_target(examples: Examples, target: str, classes: Collection[str] = ()) -> tuple[Examples, dict[str, Bools]]:
    """The rows whose class is known, without the target, and which rows are in each class.

    For `column=value` or an item there is one class. For a column there is one for each of its values, or for
    those among `classes` if they are given.
    """
    column, value = target_column(target), clean(target.partition("=")[2])
    if column not in examples.labels:
        item = clean(target)
        spellings = find_items(item, examples.items, patterns=False)
        held = np.zeros(examples.size, np.bool_)
        for name in spellings:
            held[examples.items[name]] = True
        others = {name: rows for name, rows in examples.items.items() if name not in spellings}
        return replace(examples, items=others), {min(spellings, default=item): held}

    codes, names = examples.labels[column]
    lower, known = Vocabulary(ignore_case=True), np.flatnonzero(codes >= 0)
    codes = lower.encode(names)[codes[known]]
    spelling = {lower[name]: name for name in sorted(names, reverse=True)}
    if value.lower() not in lower and (number := NumberReader("point")(value)) is not None:
        value = spell_number(number)
    wanted = [lower[value]] if value else sorted(np.unique(codes).tolist(), key=spelling.__getitem__)
    if classes and not value:
        chosen = {name.lower() for name in classes}
        wanted = [code for code in wanted if f"{column}={spelling[code]}".lower() in chosen]
    if len(wanted) > MOST_CLASSES:
        raise RulestreamError(f"{column} has {len(wanted):,} values, and a target may have {MOST_CLASSES} classes")
    rest = replace(examples, labels={name: labels for name, labels in examples.labels.items() if name != column})
    return rest[known], {f"{column}={spelling.get(code, value)}": codes == code for code in wanted}
