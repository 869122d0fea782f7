"""The numeric cells of table rows. Only cells that hold a number take memory, however many columns there are."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from rulestream.rules.arrays import Floats, Index, Ints, offsets_of, spans


@dataclass(frozen=True, eq=False)
class Numbers(Mapping[str, Floats]):
    """Row `r` has the cells `offsets[r]:offsets[r + 1]`, each with its column's place and its value.

    As a mapping it makes a whole column on request, with NaN where a row has no number.
    """

    columns: list[str] = field(default_factory=list)
    places: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    data: Floats = field(default_factory=lambda: np.empty(0))
    offsets: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    """Without columns it need not have an entry for each row."""

    @classmethod
    def of(cls, columns: Mapping[str, Floats]) -> Self:
        if not columns:
            return cls()
        table = np.column_stack(list(columns.values()))
        held = ~np.isnan(table)
        return cls(list(columns), np.nonzero(held)[1].astype(np.int32), table[held], offsets_of(held.sum(axis=1)))

    def __len__(self) -> int:
        return len(self.columns)

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __contains__(self, column: object) -> bool:
        return column in self._place_of

    def __getitem__(self, column: str) -> Floats:
        whole, cells = np.full(len(self.offsets) - 1, np.nan), self.cells(column)
        whole[self.rows[cells]] = self.data[cells]
        return whole

    def cells(self, column: str) -> Ints:
        """Where a column's cells are in `data` and `rows`."""
        return self._by_column[self._place_of[column]]

    @cached_property
    def rows(self) -> Ints:
        """Each cell's row."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @property
    def sizes(self) -> dict[str, int]:
        """The number of cells in each column."""
        return dict(zip(self.columns, np.bincount(self.places, minlength=len(self)).tolist(), strict=True))

    def take(self, rows: Ints) -> Self:
        if not self:
            return self
        sizes = self.offsets[rows + 1] - self.offsets[rows]
        cells = spans(self.offsets[rows], sizes)
        return replace(self, places=self.places[cells], data=self.data[cells], offsets=offsets_of(sizes))

    def with_columns(self, columns: Collection[str]) -> Self:
        if len(columns) == len(self):
            return self
        kept = np.array([column in columns for column in self.columns])[self.places]
        offsets = offsets_of(kept)[self.offsets]
        return replace(self, places=self.places[kept], data=self.data[kept], offsets=offsets).with_used_columns()

    def with_used_columns(self) -> Self:
        used = np.bincount(self.places, minlength=len(self)) > 0
        if used.all():
            return self
        columns = [self.columns[place] for place in np.flatnonzero(used).tolist()]
        return replace(self, columns=columns, places=(np.cumsum(used, dtype=np.int32) - 1)[self.places])

    def places_in(self, columns: dict[str, int]) -> Ints:
        """The cells' places among other columns, to which new ones are added."""
        return np.array([columns.setdefault(column, len(columns)) for column in self.columns], np.int32)[self.places]

    @classmethod
    def join(cls, parts: Sequence[Self], lengths: Sequence[int]) -> Self:
        """The cells of these parts in turn. `lengths` are their numbers of rows."""
        if not any(parts):
            return cls()
        columns: dict[str, int] = {}
        places = np.concatenate([part.places_in(columns) for part in parts])
        sizes = [np.diff(part.offsets) if part else np.zeros(n, int) for part, n in zip(parts, lengths, strict=True)]
        values = np.concatenate([part.data for part in parts])
        return cls(list(columns), places, values, offsets_of(np.concatenate(sizes)))

    def to_arrays(self) -> dict[str, Any]:
        places, cells = narrow(self.places), narrow(np.diff(self.offsets))
        return {"columns": self.columns, "numbers": self.data, "places": places, "cells": cells} if self else {}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Self:
        if "places" not in arrays:  # format 1 has whole columns
            return cls.of(dict(zip(arrays.get("columns", ()), arrays.get("numbers", ()), strict=True)))
        return cls(arrays["columns"], arrays["places"].astype(np.int32), arrays["numbers"], offsets_of(arrays["cells"]))

    @cached_property
    def _place_of(self) -> dict[str, int]:
        return {column: place for place, column in enumerate(self.columns)}

    @cached_property
    def _by_column(self) -> Index:
        return Index(narrow(self.places), len(self))  # numpy sorts narrow types in linear time


def narrow(counts: Ints) -> Ints:
    """The counts in the smallest type that holds them."""
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))
