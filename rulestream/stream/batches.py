"""A batch of baskets, as arrays. It carries its own names, so it means the same in any model and at any time."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np

from rulestream.rules.arrays import Floats, Ints, offsets_of, spans
from rulestream.stream.values.cells import Numbers, narrow
from rulestream.stream.values.names import Vocabulary, column_name
from rulestream.stream.values.times import NO_TIME

MOST_ITEMS = 10_000
SAME_TIME = "\x01"
"""In a whole sequence, this name stands between two events that are in no order."""


@dataclass(frozen=True, eq=False)
class Baskets:
    """Basket `b` holds the names numbered `items[offsets[b]:offsets[b + 1]]`, where -1 is a blank."""

    names: list[str]
    items: Ints
    offsets: Ints
    times: Ints
    numbers: Numbers = field(default_factory=Numbers)
    """The numeric columns of table rows, which become items once they are cut into ranges."""
    keys: list[str] | None = None
    """Where baskets grow over time, whose each one is."""
    opened: Ints | None = None
    """With `keys`, the time of each basket's first event; `times` is that of its last."""
    whole: bool = False
    """With `keys`, whether these are all the rows of a table, in which those of one basket may lie anywhere."""
    item_times: Ints | None = None
    """Where baskets were gathered from events, when each of the `items` came, in microseconds."""
    amounts: Floats | None = None
    """What was spent on each of the `items`, as an `AmountReader` gives it."""
    segments: list[str] | None = None
    """The segment of each basket, such as its store, or a blank."""

    @classmethod
    def of(
        cls, baskets: Sequence[Collection[object]], times: Iterable[int] | None = None, names: Vocabulary | None = None
    ) -> Self:
        names = Vocabulary() if names is None else names
        offsets = offsets_of(np.fromiter(map(len, baskets), np.int64, len(baskets)))
        items = names.encode_rows(baskets, int(offsets[-1]))
        stamps = np.full(len(baskets), NO_TIME) if times is None else np.fromiter(times, np.int64, len(baskets))
        return cls(names.names, items, offsets, stamps)

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Ints) -> "Baskets":
        sizes = self.offsets[rows + 1] - self.offsets[rows]
        places = spans(self.offsets[rows], sizes)
        return Baskets(
            self.names,
            self.items[places],
            offsets_of(sizes),
            self.times[rows],
            self.numbers.take(rows),
            None if self.keys is None else [self.keys[row] for row in rows.tolist()],
            None if self.opened is None else self.opened[rows],
            self.whole,
            None if self.item_times is None else self.item_times[places],
            None if self.amounts is None else self.amounts[places],
            self.segments and [self.segments[row] for row in rows.tolist()],
        )

    def only(self, rows: Sequence[int] | Ints) -> "Baskets":
        """These baskets, without the names and the columns that only the others had."""
        return self[np.asarray(rows, np.int64)].with_used_names()

    def as_lists(self) -> list[list[str]]:
        held = self.items >= 0
        names, ends = list(map(self.names.__getitem__, self.items[held].tolist())), offsets_of(held.view(np.int8))
        return [names[first:end] for first, end in pairwise(ends[self.offsets].tolist())]

    def times_of_items(self) -> Ints:
        """Items whose own times were not kept follow their basket's opening, in order."""
        if self.item_times is not None:
            return self.item_times
        return spans(to_microseconds(self.times if self.opened is None else self.opened), np.diff(self.offsets))

    def amounts_or_nan(self) -> Floats:
        return np.full(len(self.items), np.nan) if self.amounts is None else self.amounts

    def encoded_in(self, names: Vocabulary) -> Ints:
        """The items, numbered by another vocabulary."""
        if self.names is names.names:
            return self.items
        return np.append(names.encode(self.names), np.int32(-1)).take(self.items)

    def with_used_names(self) -> "Baskets":
        used = np.zeros(len(self.names) + 1, np.bool_)
        used[self.items] = True
        numbers = np.cumsum(used, dtype=np.int32) - 1
        numbers[-1] = -1
        return replace(
            self,
            names=[self.names[item] for item in np.flatnonzero(used[:-1]).tolist()],
            items=numbers.take(self.items),
            numbers=self.numbers.with_used_columns(),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One batch from several, which must all have keys or all lack them."""
        if len(parts) == 1:
            return parts[0]
        names = Vocabulary()
        opened = [part.opened for part in parts if part.opened is not None]
        timed = any(part.item_times is not None for part in parts)
        priced, segmented = any(part.amounts is not None for part in parts), any(part.segments for part in parts)
        return cls(
            names.names,
            np.concatenate([part.encoded_in(names) for part in parts]),
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            np.concatenate([part.times for part in parts]),
            Numbers.join([part.numbers for part in parts], list(map(len, parts))),
            [key for part in parts for key in part.keys or ()] if opened else None,
            np.concatenate(opened) if opened else None,
            item_times=np.concatenate([part.times_of_items() for part in parts]) if timed else None,
            amounts=np.concatenate([part.amounts_or_nan() for part in parts]) if priced else None,
            segments=[name for part in parts for name in part.segments or [""] * len(part)] if segmented else None,
        )

    def to_arrays(self) -> dict[str, Any]:
        """Plain values for storing, in the narrowest types that hold them."""
        return self.numbers.to_arrays() | {
            "names": self.names,
            "items": self.items.astype(np.min_scalar_type(-len(self.names) - 1)),
            "sizes": narrow(np.diff(self.offsets)),
            "times": self.times if (self.times != NO_TIME).any() else None,
            "keys": self.keys,
            "opened": self.opened,
            "item_times": self.item_times,
            "amounts": self.amounts,
            "segments": self.segments,
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Self:
        times = np.full(len(arrays["sizes"]), NO_TIME) if arrays["times"] is None else arrays["times"]
        numbers = Numbers.from_arrays(arrays)
        items, offsets = arrays["items"].astype(np.int32), offsets_of(arrays["sizes"])
        newer: dict[str, Any] = {
            name: arrays.get(name) for name in ("item_times", "amounts", "segments")
        }  # not in format 1
        return cls(arrays["names"], items, offsets, times, numbers, arrays["keys"], arrays["opened"], **newer)


def to_microseconds(times: Any) -> Any:
    """From milliseconds, for one time or an array. What stands for no time stays as it is."""
    return times * np.where(times > NO_TIME // 2, 1000, 1)


def to_milliseconds(times: Any) -> Any:
    return times // np.where(times > NO_TIME // 2, 1000, 1)


def table_batch(columns: Mapping[str, Sequence[object] | Floats], times: Sequence[int] | Ints) -> Baskets:
    """Table rows from their columns. Floats are numbers, None and blanks are missing, and all else is a value."""
    names, items, numbers = Vocabulary(), np.full((len(times), len(columns)), -1, np.int32), {}
    for place, (name, cells) in enumerate(columns.items()):
        column = column_name(name, ignore_case=False)
        if isinstance(cells, np.ndarray):
            numbers[column] = cells
            continue
        if float in set(map(type, cells)):
            numbers[column] = np.array([cell if type(cell) is float else np.nan for cell in cells])
            cells = [None if type(cell) is float else cell for cell in cells]
        values = Vocabulary()
        codes = values.encode(cells)
        items[:, place] = np.append(names.encode(f"{column}={value}" for value in values.names), -1)[codes]
    held = items >= 0
    offsets = offsets_of(held.sum(axis=1))
    return Baskets(names.names, items[held], offsets, np.asarray(times, np.int64), Numbers.of(numbers))


def row_batch(rows: Sequence[Mapping[str, str | float]], times: Sequence[int]) -> Baskets:
    """Table rows from mappings that may each have columns of their own, whose names are clean."""
    columns, texts = Vocabulary(), Vocabulary()
    places, cells = columns.encode(chain.from_iterable(rows)), [cell for row in rows for cell in row.values()]
    ends = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    codes = texts.encode(["" if type(cell) is float else cell for cell in cells])
    values = np.array([cell if type(cell) is float else np.nan for cell in cells])
    is_text, is_number = codes >= 0, ~np.isnan(values)
    pairs, items = np.unique((places[is_text].astype(np.int64) << 32) | codes[is_text], return_inverse=True)
    names = [f"{columns.names[pair >> 32]}={texts.names[pair & 0xFFFFFFFF]}" for pair in pairs.tolist()]
    numbers = Numbers(columns.names, places[is_number], values[is_number], offsets_of(is_number.view(np.int8))[ends])
    offsets = offsets_of(is_text.view(np.int8))[ends]
    return Baskets(names, items.astype(np.int32), offsets, np.asarray(times, np.int64), numbers.with_used_columns())
