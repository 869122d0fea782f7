"""A batch of baskets, as arrays. It carries its own names, so it means the same in any model and at any time."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from rulestream.rules.arrays import Floats, Ints, offsets_of, spans
from rulestream.stream.names import Vocabulary, column_name
from rulestream.stream.times import NO_TIME

MOST_ITEMS = 10_000


@dataclass(frozen=True, eq=False)
class Baskets:
    """Basket `b` holds the names numbered `items[offsets[b]:offsets[b + 1]]`, where -1 is a blank."""

    names: list[str]
    items: Ints
    offsets: Ints
    times: Ints
    numbers: dict[str, Floats] = field(default_factory=dict)
    """The numeric columns of table rows, which become items once they are cut into ranges."""
    keys: list[str] | None = None
    """Where baskets grow over time, whose each one is."""
    opened: Ints | None = None
    """With `keys`, the time of each basket's first event; `times` is that of its last."""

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
        sizes = np.diff(self.offsets)[rows]
        return Baskets(
            self.names,
            self.items[spans(self.offsets[rows], sizes)],
            offsets_of(sizes),
            self.times[rows],
            {column: values[rows] for column, values in self.numbers.items()},
            None if self.keys is None else [self.keys[row] for row in rows.tolist()],
            None if self.opened is None else self.opened[rows],
        )

    def only(self, rows: Sequence[int]) -> "Baskets":
        """These baskets, without the names and the columns that only the others had."""
        kept = self[np.array(rows, np.int64)].with_used_names()
        return replace(kept, numbers={name: cells for name, cells in kept.numbers.items() if not np.isnan(cells).all()})

    def as_lists(self) -> list[list[str]]:
        items, ends = self.items.tolist(), self.offsets.tolist()
        return [[self.names[item] for item in items[a:b] if item >= 0] for a, b in pairwise(ends)]

    def encoded_in(self, names: Vocabulary) -> Ints:
        """The items, numbered by another vocabulary."""
        return (
            self.items
            if self.names is names.names
            else np.append(names.encode(self.names), np.int32(-1)).take(self.items)
        )

    def with_used_names(self) -> "Baskets":
        used = np.zeros(len(self.names) + 1, np.bool_)
        used[self.items] = True
        numbers = np.cumsum(used, dtype=np.int32) - 1
        numbers[-1] = -1
        return replace(
            self,
            names=[self.names[item] for item in np.flatnonzero(used[:-1]).tolist()],
            items=numbers.take(self.items),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One batch from several, which must all have keys or all lack them."""
        if len(parts) == 1:
            return parts[0]
        names, columns = Vocabulary(), dict.fromkeys(column for part in parts for column in part.numbers)
        opened = [part.opened for part in parts if part.opened is not None]
        return cls(
            names.names,
            np.concatenate([part.encoded_in(names) for part in parts]),
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            np.concatenate([part.times for part in parts]),
            {c: np.concatenate([part.numbers.get(c, np.full(len(part), np.nan)) for part in parts]) for c in columns},
            [key for part in parts for key in part.keys or ()] if opened else None,
            np.concatenate(opened) if opened else None,
        )

    def to_arrays(self) -> dict[str, Any]:
        """Plain values for storing, in the narrowest types that hold them."""
        sizes = np.diff(self.offsets)
        return {
            "names": self.names,
            "items": self.items.astype(np.min_scalar_type(-len(self.names) - 1)),
            "sizes": sizes.astype(np.min_scalar_type(sizes.max(initial=0))),
            "times": self.times if (self.times != NO_TIME).any() else None,
            "columns": list(self.numbers),
            "numbers": np.array(list(self.numbers.values())),
            "keys": self.keys,
            "opened": self.opened,
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Self:
        times = np.full(len(arrays["sizes"]), NO_TIME) if arrays["times"] is None else arrays["times"]
        numbers = dict(zip(arrays["columns"], arrays["numbers"], strict=True))
        items, offsets = arrays["items"].astype(np.int32), offsets_of(arrays["sizes"])
        return cls(arrays["names"], items, offsets, times, numbers, arrays["keys"], arrays["opened"])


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
    return Baskets(names.names, items[held], offsets_of(held.sum(axis=1)), np.asarray(times, np.int64), numbers)
