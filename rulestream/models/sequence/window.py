"""The sequences in a window. Events are taken one at a time, so batches and restarts make no difference.

Times are in microseconds here, since a machine logs several events in a millisecond. The clock counts milliseconds.
"""

from array import array
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import inf
from operator import attrgetter, not_
from typing import NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Ints, offsets_of, spans, with_room
from rulestream.rules.sequential.log import SequenceLog, Snapshot
from rulestream.rules.sequential.sequences import UNTIMED, Sequences
from rulestream.stream.batches import MOST_ITEMS, SAME_TIME, Baskets, to_microseconds, to_milliseconds
from rulestream.stream.values.names import Vocabulary
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Clock, Window

FIRST_COMPACTION = 10_000
"""The log is first checked for removed rows when it holds so many events."""
_FIRST = attrgetter("first")


class Events(NamedTuple):
    """Those of one sequence, in order of time, each with the serial of the record that brought it."""

    codes: "array[int]"
    times: "array[int]"
    serials: "array[int]"


@dataclass(eq=False, slots=True)
class KeyedSequence:
    """A key's sequence. Its events are in a row of the log or, while it grows, at hand."""

    key: str
    first: int
    last: int
    events: Events | None
    row: int = -1


@dataclass(frozen=True, eq=False)
class WindowSnapshot:
    """A window at one moment, which any thread may read."""

    snapshot: Snapshot
    names: list[str]
    row_times: Ints
    """The time that places each row of the log in a window."""

    @classmethod
    def of(cls, sequences: Sequences, names: list[str], times: Ints) -> "WindowSnapshot":
        return cls(Snapshot.of(sequences), names, times)

    def __len__(self) -> int:
        return self.snapshot.size

    @property
    def sequences(self) -> Sequences:
        return self.snapshot.sequences

    @property
    def times(self) -> Ints:
        return self.row_times[self.snapshot.alive]

    def by_start(self) -> Ints:
        """The order in which the sequences began; that of arrival, where they have no times."""
        firsts = self.sequences.times[self.sequences.offsets[:-1]]
        return np.argsort(np.where(firsts > UNTIMED, firsts, self.times), kind="stable")

    def newest(self, events: int) -> Sequences:
        """The last sequences to begin that hold about so many events, the oldest first."""
        order = self.by_start()
        count = np.searchsorted(np.cumsum(self.sequences.sizes[order[::-1]]), events) + 1
        return self.sequences.take(order[-count:])

    def take(self, rows: Ints) -> "WindowSnapshot":
        return WindowSnapshot.of(self.sequences.take(rows), self.names, self.times[rows])


class SequenceWindow:
    """A sequence has the time of its last event, and moves to the newest place in the window as it grows."""

    def __init__(self, window: Window, gap: int | None, ignore_case: bool) -> None:
        self.window, self.gap, self.clock = window, gap, Clock(window.span)
        self.names = Vocabulary(ignore_case)
        self.size = self.records = self.late = self.cuts = 0
        self.of_key: dict[str, list[KeyedSequence]] = {}
        self.grown: dict[KeyedSequence, int] = {}
        """The sequences that the last batch added to, each with the earliest time that it added."""
        self._growing = OrderedDict[KeyedSequence, None]()
        self._compact_at = FIRST_COMPACTION
        self._reset()

    def _reset(self) -> None:
        self._log, self._head = SequenceLog(), 0  # no row before the head is alive
        self._runs: list[KeyedSequence | None] = []
        self._row_times, self._serials = np.empty(0, np.int64), np.empty(0, np.int64)

    def add(self, batch: Baskets, serials: Ints, expire: bool = True) -> None:
        """Take keyed events and whole sequences. Records known to be in the window need not `expire` others."""
        self.grown = {}
        if batch.keys is None or all(batch.keys):
            return (self._add_whole if batch.keys is None else self._add_events)(batch, serials, expire)
        keyed = np.array(list(map(bool, batch.keys)))
        for rows in np.split(np.arange(len(batch)), np.flatnonzero(np.diff(keyed)) + 1):
            (self._add_events if keyed[rows[0]] else self._add_whole)(batch[rows], serials[rows], expire)
        return None

    def contents(self) -> WindowSnapshot:
        self.flush()
        return WindowSnapshot(self._log.snapshot(), self.names.names, self._row_times[: self._log.size])

    def serials(self) -> Ints:
        """Those of the records that are in the window, in order."""
        self.flush()
        log = self._log
        held = self._serials[: log.events][np.repeat(log.alive[: log.size], np.diff(log.rows.offsets[: log.size + 1]))]
        held.sort()
        return held[np.diff(held, prepend=-1) > 0]

    def records_held(self) -> tuple[Baskets, Ints]:
        """Records that would make this window again, in order of arrival, and their serials."""
        contents = self.contents()
        rows, sequences = np.flatnonzero(contents.snapshot.alive), contents.sequences
        serials = self._serials[spans(self._log.rows.offsets[rows], sequences.sizes)]
        order = np.argsort(serials, kind="stable")
        serials, owners, times = serials[order], sequences.owners[order], sequences.times[order]
        starts = np.diff(serials, prepend=-1) > 0
        tied = np.flatnonzero(~starts & (np.diff(times, prepend=0) == 0))
        items = np.insert(sequences.events[order], tied, len(contents.names))
        firsts = np.flatnonzero(starts)
        offsets = np.append(firsts + np.searchsorted(tied, firsts), len(items))
        keys = [run.key if (run := self._runs[row]) else "" for row in rows[owners[firsts]].tolist()]
        times = np.where(
            times[firsts] > UNTIMED,
            times[firsts],
            np.where(np.array(list(map(not_, keys)), np.bool_), contents.times[owners[firsts]], NO_TIME),
        )
        batch = Baskets([*contents.names, SAME_TIME], items, offsets, to_milliseconds(times)).with_used_names()
        if any(keys):
            batch = replace(batch, keys=keys, opened=batch.times, item_times=np.repeat(times, np.diff(offsets)))
        return batch, serials[firsts]

    def events_of(self, run: KeyedSequence) -> Events:
        if run.events:
            return run.events
        rows = self._log.rows
        part = slice(rows.offsets[run.row], rows.offsets[run.row + 1])
        codes, times, serials = rows.events[part].tobytes(), rows.times[part].tobytes(), self._serials[part].tobytes()
        return Events(array("i", codes), array("q", times), array("q", serials))

    def flush(self) -> None:
        """Write the growing sequences to the log, drop those that have expired, and reclaim their room."""
        self._write_growing()
        log = self._log
        if self.window.span:
            is_old = self._row_times[: log.size] < to_microseconds(self.clock.cutoff)
            self._drop_rows(np.flatnonzero(log.alive[: log.size] & is_old))
        elif self.window.records:
            self._trim(self.window.records)
        if log.events > self._compact_at:
            if 2 * np.diff(log.rows.offsets[: log.size + 1])[log.alive[: log.size]].sum() < log.events:
                self._compact()
            self._compact_at = self._log.events * 5 // 4 + FIRST_COMPACTION

    def _add_whole(self, batch: Baskets, serials: Ints, expire: bool) -> None:
        self._write_growing()
        late = batch.times < self.clock.advance(batch.times) if expire else np.zeros(len(batch), np.bool_)
        sequences = _in_order(batch, self.names)
        self.records, self.late = self.records + int(np.count_nonzero(sequences.sizes)), self.late + int(late.sum())
        rows = np.flatnonzero(~late & (sequences.sizes > 0))
        sequences = sequences.take(rows)
        times = to_microseconds(batch.times[rows])
        self._append(sequences, np.repeat(serials[rows], sequences.sizes), times, [None] * len(rows))
        self.size += len(rows)
        if expire and self.window.records:
            self._trim(self.window.records)

    def _add_events(self, batch: Baskets, serials: Ints, expire: bool) -> None:
        assert batch.keys is not None and batch.opened is not None  # noqa: PT018
        cutoffs = self.clock.advance(batch.times) if expire else np.full(len(batch), NO_TIME)
        codes = np.append(batch.encoded_in(self.names), -1)[batch.offsets[:-1]]
        codes[np.diff(batch.offsets) == 0] = -1
        are_unstated, stated = batch.opened == NO_TIME, np.append(batch.times_of_items(), 0)[batch.offsets[:-1]]
        times = np.where(are_unstated, to_microseconds(batch.times), stated)
        columns = codes, times, are_unstated, serials, to_microseconds(cutoffs)
        room, gap = self.window.records if expire and self.window.records else inf, self.gap or inf
        for key, code, time, unstated, serial, cutoff in zip(batch.keys, *(c.tolist() for c in columns), strict=True):
            if code < 0:
                continue
            runs = self.of_key.get(key)
            while runs and runs[0].last < cutoff:
                self._drop(runs[0])
            if runs and unstated:  # such rows keep their order
                time = max(time, runs[-1].last + 1)
            run = runs[-1] if runs and 0 <= time - runs[-1].last <= gap else self._run_for(key, time, cutoff)
            if run is None:
                continue
            events = self._open(run)
            place = len(events.times) if time >= run.last else bisect_right(events.times, time)
            events.codes.insert(place, code)
            events.times.insert(place, time)
            events.serials.insert(place, serial)
            run.first, run.last = events.times[0], events.times[-1]
            if time < self.grown.get(run, inf):
                self.grown[run] = time
            if len(events.times) > MOST_ITEMS:
                self._cut(run)
            if self.size > room:
                self._trim(int(room))

    def _run_for(self, key: str, time: int, cutoff: int) -> KeyedSequence | None:
        """The sequence that an event joins or starts; none if it is too late for the window."""
        runs, gap = self.of_key.get(key) or [], self.gap or inf
        place = bisect_right(runs, time, key=_FIRST)
        before = runs[place - 1] if place and time - runs[place - 1].last <= gap else None
        after = runs[place] if place < len(runs) and runs[place].first - time <= gap else None
        if before and after and after.first - before.last > gap:  # the event bridges the pause between them
            for ours, theirs in zip(self._open(before), self._open(after), strict=True):
                ours.extend(theirs)
            before.last = after.last
            self._drop(after)
            self.records -= 1
        if run := before or after:
            return run
        self.records += 1
        if time < cutoff:
            self.late += 1
            return None
        runs.insert(place, run := KeyedSequence(key, time, time, Events(array("i"), array("q"), array("q"))))
        self.of_key[key], self._growing[run] = runs, None
        self.size += 1
        return run

    def _cut(self, run: KeyedSequence) -> None:
        """A sequence that passes the limit becomes two, so that a key that never pauses goes on being learned."""
        events, runs = self._open(run), self.of_key[run.key]
        half = len(events.times) // 2
        later = KeyedSequence(run.key, events.times[half], run.last, Events(*(column[half:] for column in events)))
        for column in events:
            del column[half:]
        run.last, self._growing[later], self.grown[later] = events.times[-1], None, self.grown[run]
        runs.insert(runs.index(run) + 1, later)
        self.size, self.records, self.cuts = self.size + 1, self.records + 1, self.cuts + 1

    def _open(self, run: KeyedSequence) -> Events:
        if run.events:
            self._growing.move_to_end(run)
            return run.events
        run.events, self._growing[run] = self.events_of(run), None
        self._log.alive[run.row], self._runs[run.row] = False, None
        return run.events

    def _drop(self, run: KeyedSequence) -> None:
        if run.events:
            del self._growing[run]
        else:
            self._log.alive[run.row], self._runs[run.row] = False, None
        self.grown.pop(run, None)
        (runs := self.of_key[run.key]).remove(run)
        if not runs:
            del self.of_key[run.key]
        self.size -= 1

    def _drop_rows(self, rows: Ints) -> None:
        keyed = [run for run in map(self._runs.__getitem__, rows.tolist()) if run] if self.of_key else []
        for run in keyed:
            self._drop(run)
        self._log.alive[rows] = False
        self.size -= len(rows) - len(keyed)

    def _trim(self, room: int) -> None:
        """Drop the sequences that have gone longest without an event."""
        log = self._log
        while (excess := self.size - room) > 0:
            if self._head == log.size:
                self._drop(next(iter(self._growing)))
            elif excess == 1 and (run := self._runs[self._head]):
                self._drop(run)
            else:
                end = min(self._head + max(excess, 64), log.size)
                rows = self._head + np.flatnonzero(log.alive[self._head : end])
                self._drop_rows(rows[:excess])
                self._head = int(rows[excess]) if len(rows) > excess else end
            while self._head < log.size and not log.alive[self._head]:
                self._head += 1

    def _write_growing(self) -> None:
        if runs := list(self._growing):
            sequences, serials = as_sequences(map(self.events_of, runs))
            self._append(sequences, serials, sequences.times[sequences.offsets[1:] - 1], [*runs])
            self._growing.clear()

    def _append(self, sequences: Sequences, serials: Ints, times: Ints, runs: list[KeyedSequence | None]) -> None:
        log, first, start = self._log, self._log.size, self._log.events
        log.append(sequences)
        self._row_times, self._serials = with_room(self._row_times, log.size), with_room(self._serials, log.events)
        self._row_times[first : log.size], self._serials[start : log.events] = times, serials
        self._runs += runs
        for row, run in enumerate(runs if self.of_key else (), first):
            if run:
                run.row, run.events = row, None

    def _compact(self) -> None:
        """Start a new log, with only the rows and the names that are in use."""
        log, rows = self._log, np.flatnonzero(self._log.alive[: self._log.size])
        sequences, runs, times = log.rows.take(rows), [self._runs[row] for row in rows.tolist()], self._row_times[rows]
        serials = self._serials[spans(log.rows.offsets[rows], sequences.sizes)]
        used = Baskets(self.names.names, sequences.events, sequences.offsets, times).with_used_names()
        self.names = Vocabulary(self.names.ignore_case)
        self._reset()
        self._append(sequences._replace(events=used.encoded_in(self.names)), serials, times, runs)


def as_sequences(parts: Iterable[Events]) -> tuple[Sequences, Ints]:
    """The same events as arrays, and their serials."""
    codes, times, serials = zip(*parts, strict=True)
    offsets = offsets_of(np.fromiter(map(len, codes), np.int64, len(codes)))
    joined = np.frombuffer(bytearray().join(codes), np.int32), np.frombuffer(bytearray().join(times), np.int64)
    return Sequences(*joined, offsets), np.frombuffer(b"".join(serials), np.int64)


def _in_order(batch: Baskets, names: Vocabulary) -> Sequences:
    """Whole sequences, whose events have places in an order instead of times."""
    events, places = batch.encoded_in(names), np.arange(NO_TIME, NO_TIME + len(batch.items))
    kept: Bools = events >= 0
    if SAME_TIME in names and (marks := events == names[SAME_TIME]).any():
        places -= 2 * np.cumsum(marks) - 2 * np.count_nonzero(marks)
        kept &= ~marks
    sequences = Sequences(events, places, batch.offsets)
    return sequences if kept.all() else sequences.keep(kept)


def in_time_order(batch: Baskets, window: Window) -> Ints | None:
    """How to take a whole table's rows, if not as they lie: a window of time would find those of later keys late."""
    return np.argsort(batch.times, kind="stable") if batch.whole and window.span else None
