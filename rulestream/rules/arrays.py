"""Array types, and the numpy idioms for ragged rows that the engines share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.float64]
Bools: TypeAlias = NDArray[np.bool_]


def offsets_of(lengths: Ints) -> Ints:
    """Where each of some consecutive rows starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def spans(starts: Ints, lengths: Ints) -> Ints:
    """The concatenation of `range(start, start + length)` for each start and length."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    """The array itself if it holds `size` rows, else a zero-padded copy with room to spare."""
    if size <= len(array):
        return array
    larger = np.zeros((size + size // 2, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


class Index:
    """Rows looked up by a small number that each one holds."""

    def __init__(self, owner: Ints, owners: int) -> None:
        self.order = np.argsort(owner, kind="stable")
        self.sizes = np.bincount(owner, minlength=owners)
        self.offsets = offsets_of(self.sizes)

    def __getitem__(self, owner: int) -> Ints:
        return self.order[self.offsets[owner] : self.offsets[owner + 1]]

    def join(self, owners: Ints) -> tuple[Ints, Ints]:
        """Every pair of a place in `owners` and a row that it owns."""
        sizes = self.sizes[owners]
        return np.repeat(np.arange(len(owners)), sizes), self.order[spans(self.offsets[owners], sizes)]
