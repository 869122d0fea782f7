"""Events into baskets. A basket counts from its first event, and each later one replaces it with a larger basket."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.stream.batches import Baskets
from rulestream.stream.names import Vocabulary
from rulestream.stream.times import parse_span

NO_GAP = 2**63 - 1
"""The gap of a long table, whose keys have one basket each."""


def gap_of(pause: str | None) -> int:
    return parse_span(pause) if pause else NO_GAP


class Session(NamedTuple):
    opened: int
    last: int
    serial: int
    items: tuple[str, ...]


class Sessions:
    """The baskets of each key that are in the window. Any of them may grow, so events may come in any order."""

    def __init__(self) -> None:
        self._of_key: dict[str, list[Session]] = {}
        self._by_serial: dict[int, tuple[str, int]] = {}

    def absorb(self, batch: Baskets, serials: Ints, gap: int) -> tuple[Baskets, list[int]]:
        """The baskets, each joined with those of its key within `gap` of it, and the serials of those it replaces."""
        assert batch.keys is not None
        assert batch.opened is not None
        merged, replaced = [], []
        rows = zip(
            batch.keys, batch.opened.tolist(), batch.times.tolist(), serials.tolist(), batch.as_lists(), strict=True
        )
        for key, opened, last, serial, items in rows:
            sessions = self._of_key.setdefault(key, [])
            first = end = bisect_left(sessions, opened - gap, key=attrgetter("last"))
            while end < len(sessions) and sessions[end].opened <= last + gap:
                end += 1
            for earlier in sessions[first:end]:
                opened, last, items = min(opened, earlier.opened), max(last, earlier.last), [*earlier.items, *items]
                replaced.append(earlier.serial)
                del self._by_serial[earlier.serial]
            session = Session(opened, last, serial, tuple(dict.fromkeys(items)))
            sessions[first:end] = [session]
            self._by_serial[serial] = key, opened
            merged.append(session)
        whole = Baskets.of([session.items for session in merged], (session.last for session in merged))
        return replace(whole, keys=batch.keys, opened=np.array([s.opened for s in merged], np.int64)), replaced

    def forget(self, serials: Iterable[int]) -> None:
        for key, opened in filter(None, (self._by_serial.pop(serial, None) for serial in serials)):
            sessions = self._of_key[key]
            del sessions[bisect_left(sessions, opened, key=attrgetter("opened"))]
            if not sessions:
                del self._of_key[key]

    def __len__(self) -> int:
        return len(self._by_serial)


def gather(events: Baskets, gap: int) -> Baskets:
    """One basket for each run of a key's events with no pause above `gap`, in the order of their last events."""
    assert events.keys is not None
    keys = Vocabulary().encode(events.keys)
    order = np.lexsort((events.times, keys))
    times = events.times[order]
    starts = np.flatnonzero(np.append(True, (np.diff(keys[order]) != 0) | (np.diff(times) > gap)))
    lasts, sorted_events = np.append(starts[1:], len(order)) - 1, replace(events, keys=None)[order]
    runs = Baskets(
        events.names,
        sorted_events.items,
        sorted_events.offsets[np.append(starts, len(order))],
        times[lasts],
        keys=[events.keys[row] for row in order[starts].tolist()],
        opened=times[starts],
    )
    return runs[np.argsort(np.maximum.reduceat(order, starts))]
