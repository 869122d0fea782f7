"""The numeric cells of the table rows in a window, kept so that the rows can be cut into other ranges."""

from dataclasses import replace

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints, offsets_of, spans, with_room
from rulestream.stream.values.cells import Numbers

ALL, CHECKED = range(2)


class CellLog:
    """A row is known by where its cells start and by their number."""

    def __init__(self) -> None:
        self._place_of: dict[str, int] = {}
        self._columns: list[str] = []
        self._places: Ints = np.empty(0, np.int32)
        self._values: Floats = np.empty(0)
        self._counts = np.zeros((0, 2), np.int64)  # for each column, its cells, and those of them in checked rows
        self.used = self.live = 0

    def append(self, numbers: Numbers, checked: Bools) -> Ints:
        """Add rows, and return where each starts."""
        self._columns += [column for column in numbers if column not in self._place_of]
        places, first, end = numbers.places_in(self._place_of), self.used, self.used + len(numbers.data)
        self._places, self._values = with_room(self._places, end), with_room(self._values, end)
        self._places[first:end], self._values[first:end], self.used = places, numbers.data, end
        self._counts = with_room(self._counts, len(self._columns))
        self._count(places, np.repeat(checked, np.diff(numbers.offsets)), 1)
        return first + numbers.offsets[:-1]

    def remove(self, starts: Ints, sizes: Ints, checked: Bools) -> None:
        self._count(self._places[spans(starts, sizes)], np.repeat(checked, sizes), -1)

    def take(self, starts: Ints, sizes: Ints) -> Numbers:
        cells = spans(starts, sizes)
        used = Numbers(self._columns, self._places[cells], self._values[cells], offsets_of(sizes)).with_used_columns()
        return replace(used, columns=list(used.columns))

    def mark_checked(self) -> None:
        self._counts[:, CHECKED] = self._counts[:, ALL]

    def columns(self, more_than: int = 0) -> set[str]:
        """The columns with more than so many cells."""
        return self._named(self._counts[:, ALL] > more_than)

    def unchecked(self, more_than: int) -> set[str]:
        """The columns with more than so many cells, none of which is in a checked row."""
        return self._named((self._counts[:, ALL] > more_than) & (self._counts[:, CHECKED] == 0))

    def size_of(self, column: str) -> int:
        return int(self._counts[self._place_of[column], ALL]) if column in self._place_of else 0

    def is_checked(self, column: str) -> bool:
        return column in self._place_of and bool(self._counts[self._place_of[column], CHECKED])

    def _named(self, chosen: Bools) -> set[str]:
        return {self._columns[place] for place in np.flatnonzero(chosen).tolist()}

    def _count(self, places: Ints, checked: Bools, change: int) -> None:
        np.add.at(self._counts[:, ALL], places, change)
        np.add.at(self._counts[:, CHECKED], places[checked], change)
        self.live += change * len(places)
