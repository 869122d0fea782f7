"""Numbers into readable ranges, such as `age<30`, `30<=age<45` and `age>=45`."""

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from rulestream.errors import UsageError
from rulestream.rules.arrays import Floats, Ints
from rulestream.stream.values.cells import Numbers
from rulestream.stream.values.names import Vocabulary, column_name
from rulestream.stream.values.numbers import spell_number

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
            raise UsageError(f"`cuts` takes a column and numbers, as in age=18,65, or zip=none; not {text!r}")
    return cuts


class Ranges:
    def __init__(
        self, bins: int = 4, binning: Literal["quantile", "width"] = "quantile", cuts: Mapping[str, Cuts] | None = None
    ) -> None:
        if not 2 <= bins <= 1000 or binning not in ("quantile", "width"):
            raise UsageError("`bins` must be from 2 to 1,000, and `binning` quantile or width")
        self.bins, self._binning = bins, binning
        self.fixed = {column_name(name): points and sorted(set(points)) for name, points in (cuts or {}).items()}
        self.cuts: dict[str, Cuts] = dict(self.fixed)
        """A column that is not here keeps its values."""

    def fit(self, numbers: Numbers, columns: Iterable[str], steady: Container[str] = ()) -> dict[str, Cuts]:
        """Cut points for those of the columns that need some. The `steady` keep theirs, unless these have drifted."""
        cuts: dict[str, Cuts] = {}
        for column in sorted(set(columns) - self.fixed.keys()):
            values = numbers.data[numbers.cells(column)]
            values = np.sort(values[np.isfinite(values)])
            old, fresh = self.cuts.get(column), self._fit(values)
            if points := old if column in steady and not _differ(old, fresh, values) else fresh:
                cuts[column] = points
        return cuts

    def encode(self, numbers: Numbers, names: Vocabulary) -> Ints:
        """Each cell's item."""
        items = np.empty(len(numbers.data), np.int32)
        for column in numbers:
            cells = numbers.cells(column)
            values = numbers.data[cells]
            if points := self.cuts.get(column):
                ends = list(map(spell_number, points))
                between = (f"{low}<={column}<{high}" for low, high in pairwise(ends))
                labels = [f"{column}<{ends[0]}", *between, f"{column}>={ends[-1]}"]
                items[cells] = names.encode(labels)[np.searchsorted(points, values, side="right")]
            elif len(cells) <= self.bins:  # too few to be worth sorting
                items[cells] = [names[f"{column}={spell_number(value)}"] for value in values.tolist()]
            else:
                distinct, places = np.unique(values, return_inverse=True)
                items[cells] = names.encode(f"{column}={spell_number(value)}" for value in distinct.tolist())[places]
        return items

    def _fit(self, values: Floats) -> Cuts:
        if np.count_nonzero(np.diff(values)) < self.bins:
            return None
        if self._binning == "width":
            slack = (values[-1] - values[0]) / self.bins / 50
            even = np.linspace(values[0], values[-1], self.bins + 1)[1:-1]
            return [_roundest(point, point - slack, point + slack) for point in even]
        # A cut lies just above a quantile, so that a value shared by many rows stays in one range.
        quantiles = values[np.arange(1, self.bins) * (len(values) - 1) // self.bins]
        top = np.searchsorted(values, values[-1])
        ranks, slack = np.unique(np.minimum(np.searchsorted(values, quantiles, side="right"), top)), len(values) // 200
        low, high = values[np.maximum(ranks - 1 - slack, 0)], values[np.minimum(ranks + slack, top)]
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
