"""Numbers into readable ranges, such as `age<30`, `30<=age<45` and `age>=45`."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from rulestream.errors import UsageError
from rulestream.rules.arrays import Floats, Ints
from rulestream.stream.names import Vocabulary, column_name
from rulestream.stream.numbers import spell_number

Cuts = Sequence[float] | None
"""Where the ranges meet; None keeps each value as an item of its own."""

DRIFT = 0.05
"""Cut points move when fresh ones would put this share of the rows in another range."""


def parse_cuts(texts: Sequence[str]) -> dict[str, Cuts]:
    cuts: dict[str, Cuts] = {}
    for text in filter(None, texts):
        column, _, points = text.rpartition("=")
        try:
            cuts[column] = None if points.strip().lower() == "none" else [float(point) for point in points.split(",")]
        except ValueError:
            column = ""
        if not column:
            raise UsageError(f"--cuts takes a column and numbers, as in age=18,65, or zip=none; not {text!r}")
    return cuts


class Ranges:
    def __init__(
        self, bins: int = 4, binning: Literal["quantile", "width"] = "quantile", cuts: Mapping[str, Cuts] | None = None
    ) -> None:
        if not 2 <= bins <= 1000 or binning not in ("quantile", "width"):
            raise UsageError("--bins must be from 2 to 1,000, and --binning quantile or width")
        self._bins, self._binning = bins, binning
        self.fixed = {column_name(name): points and sorted(set(points)) for name, points in (cuts or {}).items()}
        self.cuts: dict[str, Cuts] = dict(self.fixed)

    def refit(self, columns: Mapping[str, Floats]) -> bool:
        """Follow the numbers now in the window, and say whether any cut point moved."""
        before = dict(self.cuts)
        for column in sorted(columns.keys() - self.fixed.keys()):
            values = np.sort(columns[column][np.isfinite(columns[column])])
            fresh = self._fit(values) if len(values) else self.cuts.get(column)
            if column not in self.cuts or _differ(self.cuts[column], fresh, values):
                self.cuts[column] = fresh
        return self.cuts != before

    def encode(self, column: str, values: Floats, names: Vocabulary) -> Ints:
        """Each value's item, or -1 where it is missing."""
        items, known = np.full(len(values), -1, np.int32), ~np.isnan(values)
        if points := self.cuts[column]:
            ends = list(map(spell_number, points))
            between = (f"{low}<={column}<{high}" for low, high in pairwise(ends))
            labels = [f"{column}<{ends[0]}", *between, f"{column}>={ends[-1]}"]
            places = np.searchsorted(points, values[known], side="right")
        else:
            distinct, places = np.unique(values[known], return_inverse=True)
            labels = [f"{column}={spell_number(value)}" for value in distinct]
        items[known] = names.encode(labels)[places]
        return items

    def _fit(self, values: Floats) -> Cuts:
        if np.count_nonzero(np.diff(values)) < self._bins:
            return None
        if self._binning == "width":
            room = (values[-1] - values[0]) / self._bins / 50
            even = np.linspace(values[0], values[-1], self._bins + 1)[1:-1]
            return [_roundest(point, point - room, point + room) for point in even]
        # A cut lies just above a quantile, so that a value shared by many rows stays in one range.
        quantiles = values[np.arange(1, self._bins) * (len(values) - 1) // self._bins]
        top = np.searchsorted(values, values[-1])
        ranks, room = np.unique(np.minimum(np.searchsorted(values, quantiles, side="right"), top)), len(values) // 200
        low, high = values[np.maximum(ranks - 1 - room, 0)], values[np.minimum(ranks + room, top)]
        return sorted(set(map(_roundest, values[ranks], low, high)))


def _roundest(point: float, above: float, most: float) -> float:
    """The number with the fewest digits that is near the point: over `above`, and up to `most`."""
    candidates = (float(f"{point:.{digits}g}") for digits in range(1, 16))
    return next((rounded for rounded in candidates if above < rounded <= most), float(spell_number(point)))


def _differ(old: Cuts, new: Cuts, values: Floats) -> bool:
    if not old or not new:
        return old != new
    ranks = [np.searchsorted(values, points) for points in (old, new)]
    apart = np.abs(ranks[0][:, None] - ranks[1])
    return bool(max(apart.min(axis=0).max(), apart.min(axis=1).max()) > DRIFT * len(values))
