"""From a batch of records to examples: a table's items go back into their columns, and each column gets its type."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from rulestream.rules.arrays import Ints, offsets_of
from rulestream.rules.classification.conditions import Kind
from rulestream.rules.classification.examples import Examples, TextColumn, folded
from rulestream.stream.batches import Baskets
from rulestream.stream.values.cell_types import is_missing, looks_like_date, numbers_among, times_among
from rulestream.stream.values.names import Vocabulary
from rulestream.stream.values.numbers import NumberReader, spell_number
from rulestream.stream.values.times import TimeReader

SAMPLED_VALUES = 20
GAP_MARKS = ("null", "nan", "n/a", "#n/a")
"""What programs write for a gap in text. NA and None may be real values."""


def basket_examples(batch: Baskets) -> Examples:
    names = Vocabulary()
    items, rows = _entries(batch, names)
    items, spellings = _merging_case(items, names.names)
    holders = np.split(rows[np.argsort(items, kind="stable")], offsets_of(np.bincount(items))[1:-1])
    return Examples(len(batch), items=dict(sorted(zip(spellings, holders, strict=False))))


def table_examples(batch: Baskets, as_labels: Collection[str] = ()) -> Examples:
    """The cells as they were read, for `typed`. Numbers in the columns `as_labels` become text."""
    names = Vocabulary()
    items, rows = _entries(batch, names)
    cells = [name.partition("=") for name in names.names]
    numbers = {column: values for column, values in sorted(batch.numbers.items()) if column not in as_labels}
    columns = sorted({column for column, _, _ in cells} | (batch.numbers.keys() - numbers.keys()))
    values, codes = {column: Vocabulary() for column in columns}, np.full((len(columns), len(batch)), -1, np.int32)
    places = {column: place for place, column in enumerate(columns)}
    place_of = np.array([places[column] for column, _, _ in cells], np.intp)
    codes[place_of[items], rows] = np.array([values[column][value] for column, _, value in cells], np.int32)[items]
    for column in batch.numbers.keys() - numbers.keys():
        known = ~np.isnan(whole := batch.numbers[column])
        distinct, groups = np.unique(whole[known], return_inverse=True)
        codes[places[column], known] = values[column].encode(map(spell_number, distinct))[groups]
    return Examples(len(batch), numbers, {c: TextColumn(codes[places[c]], values[c].names) for c in columns})


def typed(examples: Examples, kinds: Mapping[str, Kind], codes: Collection[str], read_time: TimeReader) -> Examples:
    """The examples with numbers and dates that are written as text read as such, and letter case merged.

    A column that is not in `kinds` is judged by its values. Those in `codes` hold no numbers.
    """
    numbers, labels, dates = dict(examples.numbers), dict(examples.labels), set()
    for column, (places, values) in examples.labels.items():
        kind, parsed = kinds.get(column, "number" if column in numbers else None), dict[str, float]()
        if kind == "number" or (not kind and column not in codes):
            read_number = NumberReader()
            read_number.detect_mark(values, ",")
            parsed = numbers_among(values, read_number, kind == "number") or {}
        if kind == "date" or (not kind and not parsed and any(map(looks_like_date, islice(values, SAMPLED_VALUES)))):
            parsed = {cell: time // 1000 for cell, time in times_among(values, read_time, kind == "date").items()}
            dates |= {column} if parsed else set()
        if parsed or kind in ("number", "date"):
            read = np.array([*(parsed.get(value, np.nan) for value in values), np.nan])[places]
            numbers[column] = np.where(places >= 0, read, examples.numbers_in(column))
            odd = [place for place, value in enumerate(values) if value not in parsed and not is_missing(value)]
            renumbered = np.full(len(values) + 1, -1, np.int32)
            renumbered[odd] = np.arange(len(odd))
            labels[column] = TextColumn(renumbered[places], [values[place] for place in odd])
            if not odd:
                del labels[column]
    labels = {column: _without_gap_marks(*_merging_case(*column_labels)) for column, column_labels in labels.items()}
    return replace(examples, numbers=dict(sorted(numbers.items())), labels=labels, dates=dates)


def _without_gap_marks(codes: Ints, names: list[str]) -> TextColumn:
    marks = [place for place, name in enumerate(names) if name.lower() in GAP_MARKS]
    return TextColumn(np.where(np.isin(codes, marks), -1, codes) if marks else codes, names)


def _entries(batch: Baskets, names: Vocabulary) -> tuple[Ints, Ints]:
    """Each item of the batch, and its row."""
    items = batch.encoded_in(names)
    return items[items >= 0], np.repeat(np.arange(len(batch)), np.diff(batch.offsets))[items >= 0]


def _merging_case(codes: Ints, names: list[str]) -> TextColumn:
    """Names that differ only by letter case become one, in its commonest spelling."""
    if len(set(keys := list(map(folded, names)))) == len(names):
        return TextColumn(codes, names)
    counts, spellings = TextColumn(codes, names).counts().tolist(), dict[str, str]()
    for _, name, key in sorted(zip((-count for count in counts), names, keys, strict=True)):
        spellings.setdefault(key, name)
    places = {key: place for place, key in enumerate(spellings)}
    return TextColumn(np.array([*map(places.__getitem__, keys), -1], np.int32)[codes], list(spellings.values()))
