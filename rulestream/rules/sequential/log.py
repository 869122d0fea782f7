"""The sequences in a window. A row never changes: a sequence that grows is removed, and appended again."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rulestream.rules.arrays import Bools, Ints, with_room
from rulestream.rules.jit import borrowing_kernel
from rulestream.rules.sequential.sequences import Sequences

MOST_SOUGHT = 64
"""With more patterns than this, reading every sequence is cheaper than ruling some out."""


class SequenceLog:
    def __init__(self) -> None:
        self.rows = Sequences(np.empty(0, np.int32), np.empty(0, np.int64), np.zeros(1, np.int64))
        self.alive = np.empty(0, np.bool_)
        """Its owner clears a row here to remove it."""
        self.size = 0
        self._signatures = np.empty(0, np.int64)  # a bit for each event of a sequence, which rules most searches out

    def append(self, sequences: Sequences) -> Ints:
        """Add sequences, and return their rows."""
        first, size = self.size, self.size + sequences.size
        start, end = self.events, self.events + len(sequences.events)
        events, times, offsets = self.rows
        self.rows = Sequences(with_room(events, end), with_room(times, end), with_room(offsets, size + 1))
        self.rows.events[start:end], self.rows.times[start:end] = sequences.events, sequences.times
        self.rows.offsets[first : size + 1] = start + sequences.offsets
        self.alive, self._signatures = with_room(self.alive, size), with_room(self._signatures, size)
        self.alive[first:size] = True
        _sign(self.rows.events, self.rows.offsets[first : size + 1], self._signatures[first:size])
        self.size = size
        return np.arange(first, size)

    @property
    def events(self) -> int:
        """How many the rows hold, with those that were removed."""
        return int(self.rows.offsets[self.size])

    def snapshot(self) -> "Snapshot":
        alive = self.alive[: self.size].copy()
        return Snapshot(self, self.rows, alive, self._signatures, int(np.count_nonzero(alive)))


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A log at one moment. It shares the log's rows, and any thread may read it while the log goes on."""

    log: SequenceLog
    rows: Sequences
    alive: Bools
    signatures: Ints
    size: int

    @classmethod
    def of(cls, sequences: Sequences) -> "Snapshot":
        log = SequenceLog()
        log.append(sequences)
        return log.snapshot()

    @cached_property
    def sequences(self) -> Sequences:
        return self.rows.take(np.flatnonzero(self.alive))

    def moved_since(self, earlier: "Snapshot") -> int:
        """How many sequences have left or come."""
        came = int(np.count_nonzero(self.alive[len(earlier.alive) :]))
        return 2 * came + earlier.size - self.size

    def changes_since(self, earlier: "Snapshot") -> list[tuple[Sequences, int]]:
        """The sequences that have left, with the sign -1, and those that have come, with the sign 1."""
        known = len(earlier.alive)
        left, came = np.flatnonzero(earlier.alive > self.alive[:known]), known + np.flatnonzero(self.alive[known:])
        return [(self.rows.take(rows), sign) for rows, sign in ((left, -1), (came, 1)) if len(rows)]

    def that_may_hold(self, events: Ints, offsets: Ints) -> Sequences:
        """Some sequences, among which are all that have the events of any of these patterns."""
        if len(offsets) - 1 > MOST_SOUGHT or not np.diff(offsets).all():
            return self.sequences
        wanted, found = np.empty(len(offsets) - 1, np.int64), np.zeros(len(self.alive), np.bool_)
        _sign(events, offsets, wanted)
        _match(self.signatures, wanted, found)
        return self.rows.take(np.flatnonzero(found & self.alive))


@borrowing_kernel
def _sign(events: Any, offsets: Any, signatures: Any) -> None:
    for row in range(len(signatures)):
        signature = 0
        for at in range(offsets[row], offsets[row + 1]):
            signature |= 1 << (events[at] & 63)
        signatures[row] = signature


@borrowing_kernel
def _match(signatures: Any, wanted: Any, found: Any) -> None:
    for bits in wanted:
        for row in range(len(found)):
            found[row] |= signatures[row] & bits == bits
