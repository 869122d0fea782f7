"""Sequences of events as plain arrays."""

from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Ints, offsets_of, spans

SECOND = 1_000_000
UNTIMED = -(2**61)
"""A time below this is only a place in an order, so no delay is measured from it."""


class Sequences(NamedTuple):
    """Sequence `s` has the positions `offsets[s]:offsets[s + 1]`, in order of time. Times are in microseconds."""

    events: Any
    times: Any
    offsets: Any

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Ints:
        return np.asarray(np.diff(self.offsets))

    @property
    def owners(self) -> Ints:
        """The sequence of each position."""
        return np.repeat(np.arange(self.size), self.sizes)

    @property
    def depths(self) -> Ints:
        """How many events of its sequence come before each position."""
        return np.asarray(np.arange(len(self.events)) - np.repeat(self.offsets[:-1], self.sizes))

    def take(self, rows: Ints) -> "Sequences":
        """These sequences, in this order. A consecutive run of them is not copied."""
        if len(rows) and (np.diff(rows) == 1).all():
            offsets = self.offsets[rows[0] : rows[-1] + 2]
            run = slice(offsets[0], offsets[-1])
            return Sequences(self.events[run], self.times[run], offsets - offsets[0])
        sizes = self.offsets[rows + 1] - self.offsets[rows]
        positions = spans(self.offsets[rows], sizes)
        return Sequences(self.events[positions], self.times[positions], offsets_of(sizes))

    def keep(self, kept: Bools) -> "Sequences":
        """The same sequences with only the events at these positions."""
        return Sequences(self.events[kept], self.times[kept], offsets_of(kept.view(np.int8))[self.offsets])
