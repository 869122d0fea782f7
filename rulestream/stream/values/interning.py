"""Numbering many names at once, in a compiled hash table. A dict spends its time waiting for scattered strings."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rulestream.rules.arrays import Ints, with_room
from rulestream.rules.jit import borrowing_kernel, natural

END = "\0"
PACKED = 7
"""A name of up to this many bytes is its own key. A longer one has a hash, and is compared with the stored text."""


class Interner:
    """A cache in front of a slower way to `number` names."""

    def __init__(self) -> None:
        self._table = np.zeros((1024, 2), np.int64)  # a key, and the place of its name plus one
        self._text, self._starts = np.empty(0, np.uint8), np.zeros(1, np.int64)
        self._numbers, self._size = np.empty(0, np.int32), 0

    def encode(self, text: str, count: int, number: Callable[[list[str]], Ints]) -> Ints | None:
        """The number of each name in a text that has `END` between them; None unless there are `count`."""
        data = np.frombuffer(f"{text}{END}".encode(errors="surrogatepass"), np.uint8)
        if len(data) - np.count_nonzero(data) != count:
            return None
        places, known, done, at = np.empty(count, np.int32), self._size, 0, 0
        self._text = with_room(self._text, self._starts[known] + len(data))
        while done < count:
            if 2 * self._size >= len(self._table):
                self._grow()
            self._starts = with_room(self._starts, len(self._table) // 2 + 1)
            done, at, self._size = _look_up(data, done, at, places, self._table, self._text, self._starts, self._size)
        if self._size > known:
            fresh = self._text[self._starts[known] : self._starts[self._size] - 1].tobytes()
            self._numbers = with_room(self._numbers, self._size)
            self._numbers[known : self._size] = number(fresh.decode(errors="surrogatepass").split(END))
        return self._numbers.take(places)

    def _grow(self) -> None:
        self._table, places = np.zeros((4 * len(self._table), 2), np.int64), np.empty(self._size, np.int32)
        stored = np.frombuffer(self._text[: self._starts[self._size]].tobytes(), np.uint8)
        _look_up(stored, 0, 0, places, self._table, self._text, self._starts, 0)


@borrowing_kernel
def _look_up(
    data: Any, done: int, at: int, places: Any, table: Any, text: Any, starts: Any, size: int
) -> tuple[int, int, int]:
    """Go on from name `done` at byte `at`, until the end or until the table is half full."""
    while done < len(places) and 2 * size < len(table):
        first, key = at, 0
        while data[natural(at)]:
            key = (key << 8 if at - first < PACKED else key * 0x100000001B3) ^ data[natural(at)]
            at += 1
        at += 1
        length = at - first
        key = key if length <= PACKED + 1 else key | -(2**63)
        row = ((key * 0x2545F4914F6CDD1D) >> 32) & (len(table) - 1)
        while table[natural(row), 1] and not (
            table[natural(row), 0] == key and (key >= 0 or _same(data, first, text, starts[table[row, 1] - 1], length))
        ):
            row = (row + 1) & (len(table) - 1)
        if not table[natural(row), 1]:
            for step in range(length):
                text[starts[size] + step] = data[first + step]
            starts[size + 1] = starts[size] + length
            size += 1
            table[row, 0], table[row, 1] = key, size
        places[natural(done)] = table[natural(row), 1] - 1
        done += 1
    return done, at, size


@borrowing_kernel
def _same(one: Any, one_start: int, other: Any, other_start: int, length: int) -> bool:
    step = 0
    while step < length and one[natural(one_start + step)] == other[natural(other_start + step)]:
        step += 1
    return step == length
