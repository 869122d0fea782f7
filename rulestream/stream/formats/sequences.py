"""The `sequences` format: a record is one event with its key, or a whole sequence, as a list or in SPMF's syntax."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import JsonValue, TypeAdapter

from rulestream.errors import UsageError
from rulestream.stream.base import Decoder
from rulestream.stream.batches import MOST_ITEMS, SAME_TIME, Baskets, to_milliseconds
from rulestream.stream.formats.columns import OBJECT, Fields, RowCondition, cell_text, passing_elements
from rulestream.stream.formats.events import LongFormat
from rulestream.stream.formats.titles import skip_titles
from rulestream.stream.formats.validation import decode_each
from rulestream.stream.records import BadTime, Decoded, Message, TooLarge
from rulestream.stream.rows import Header, TextRow
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import column_name
from rulestream.stream.values.times import DAY, NO_TIME, TimeReader

if TYPE_CHECKING:
    from rulestream.stream.files.file import File

SequenceRecord = tuple[str, list[str], int, int]
"""A key, which is empty for a whole sequence; the events; the record's time; and in microseconds, any time that
it stated."""

_LIST = TypeAdapter(list[JsonValue]).validator
_LIKE_A_TIME = re.compile(r"time|date|^ts$|_at$", re.IGNORECASE)
_XES_COLUMNS = "case:concept:name", "concept:name", "time:timestamp"
"""The key, the event and the time in the standard of process mining."""
_LIFECYCLE = "lifecycle:transition"
_HEADER_ROWS = 20
_YEAR = 365 * DAY
_TABLE_ROWS = 5
"""It takes so many rows of one width, under cells that never come again, to tell a table from sequences."""


class SequenceFormat(LongFormat):
    def __init__(self, settings: InputSettings) -> None:
        key, item, time = settings.key or ["key"], settings.item or "event", settings.time or "time"
        super().__init__(replace(settings, key=key, item=item, time=time))
        self._given, self._list_field = settings, self._item_column if settings.item else "items"
        self.required_time = settings.time
        if settings.time == "none":
            self.time_column = self.required_time = None
        self._has_header, self._usual_time = True, "time"
        self._is_spmf = False

    @property
    def takes_lists(self) -> bool:
        """Without a key, a list is a whole sequence."""
        return not self._given.key

    def inspect_file(self, file: "File") -> None:
        rows, given = [] if file.is_json else file.sample_rows(), self._given
        if not (given.key or given.item or given.time):
            key, self._item_column, self._usual_time = _XES_COLUMNS if is_xes(rows) else ("key", "event", "time")
            self.key_columns = [key]
        headers = map(Header, rows[:_HEADER_ROWS])
        header = next((header for header in headers if header.find(self._item_column) is not None), None)
        named = header and header.find(self.key_columns[0]) is not None
        self._has_header = bool(given.key or given.item or given.where or named or _is_table(rows))
        self._is_spmf = bool(file.syntax and file.syntax.formats == ("sequences",))
        if file.syntax and "sequences" in file.syntax.formats:
            self._has_header = False
        elif rows and not self._has_header:
            skip_titles(file, self.notes)
        if not given.where:
            self._skip_started(rows)
        if not given.time:
            self.time_column = self._find_time(header, rows[_HEADER_ROWS:] or rows[-1:]) if header else self._usual_time

    def _find_time(self, header: Header, rows: Sequence[TextRow]) -> str | None:
        """The column of the usual name, or else the only one that is named like a time and holds dates."""
        alike = [name for name in header.names if _LIKE_A_TIME.search(name)]

        def years(name: str) -> set[bool]:
            """Whether each time is past 1970. Empty if some cannot be read."""
            cells = (row[header[name]] for row in rows if header[name] < len(row))
            times = decode_each(filter(str.strip, cells), TimeReader(self.settings.dates))
            return set() if times.problems else {time > _YEAR for time in times.batch}

        if header.find(self._usual_time) is not None:
            if header.find("date") is not None and years(self._usual_time) == {False}:
                raise UsageError(
                    "the columns date and time seem to hold one time between them; join them, name a column with "
                    "`time`, or keep the rows' order with `time=none`"
                )
            return self._usual_time
        if len(dated := [name for name in alike if years(name) == {True}]) == 1:
            self.notes.add(f"The times are those of the column {dated[0]}; `time` names another.")
            return column_name(dated[0])
        if alike:
            self.notes.add(f"The rows were taken in their order; a new model with `time={alike[0]}` reads their times.")
        return None

    def event_time(self, stated: object, timestamp: int | None = None) -> int:
        try:
            return super().event_time(stated, timestamp)
        except ValueError as error:
            if self._given.time or stated is None:
                raise
            remedy = "`time` names another column, and `time=none` keeps the rows' order"
            raise ValueError(BadTime(f"{error}; {remedy}")) from None

    def _skip_started(self, rows: Sequence[TextRow]) -> None:
        """A log that has a row for the start of each activity, and another for its end, would count it twice."""
        place = Header(rows[0]).find(_LIFECYCLE) if rows else None
        stages = {row[place].strip().lower() for row in rows if place is not None and place < len(row)}
        doubled = {"start", "complete"} <= stages
        self.conditions = [RowCondition(f"{_LIFECYCLE}=complete", self.read_number, self.read_time)] if doubled else []
        if doubled:
            self.notes.add(f"Each activity counts when its {_LIFECYCLE} is complete; `where` chooses other rows.")

    def columns(self) -> list[str] | None:  # type: ignore[override]
        return super().columns() if self._has_header else None

    def passing(self, record: Fields) -> Fields | None:
        if self.conditions:
            fields = {column_name(name): value for name, value in record.items()}
            if type(fields.get(self._list_field)) is list:
                return passing_elements(fields, self.conditions, self._list_field)
        return super().passing(record)

    def from_messages(self, messages: Sequence[Message], decoder: Decoder) -> Decoded[Baskets]:
        def decode(message: Message) -> SequenceRecord | None:
            if message.value is None:
                return None
            value = decoder.decode(message.value, OBJECT, _LIST)
            if type(value) is list:
                return "", _events(value), self.event_time(None, message.timestamp), NO_TIME
            if (fields := self.passing(value)) is None:
                return None
            stated = fields.get(self.time_column or "")
            time = self.event_time(stated, message.timestamp)
            if type(events := fields.get(self._list_field)) is list:
                return "", _events(events), time, NO_TIME
            key = self._key(*[cell_text(fields.get(column), column) for column in self.key_columns])
            _, event, _ = self._event(key, cell_text(fields.get(self._item_column), self._item_column), time)
            return key, [event], time, self.read_time.microseconds(stated)

        return _batched(decode_each(messages, decode))

    def from_rows(self, rows: Sequence[TextRow], header: Header) -> Decoded[Baskets]:
        if header.names:
            return super().from_rows(rows, header)
        if not self._is_spmf and not self.needs_times and max(map(len, rows), default=0) <= MOST_ITEMS:
            return Decoded(Baskets.of(rows), {})

        def decode(row: TextRow) -> SequenceRecord:
            events = _spmf_events(row) if self._is_spmf else _events(row)
            return "", events, self.event_time(None), NO_TIME

        return _batched(decode_each(rows, decode))

    def join(self, batches: Sequence[Baskets]) -> Baskets:
        keyed = any(batch.keys is not None for batch in batches)
        return super().join([_with_keys(batch) for batch in batches] if keyed else batches)


def _spmf_events(words: TextRow) -> list[str]:
    """In SPMF's files, -1 ends a set of events at one time, and -2 the sequence."""
    if words[-1] != "-2":
        raise ValueError("it does not end in -2, as a sequence does in SPMF's syntax")
    _events([word for word in words[:-1] if word != "-1"])
    events = []
    for before, word in pairwise(["-1", *words[:-1]]):
        if word != "-1":
            events += [SAME_TIME] * (before != "-1") + [word]
    return events


def is_xes(rows: Sequence[TextRow]) -> bool:
    return bool(rows) and set(_XES_COLUMNS) <= set(rows[0])


def _is_table(rows: Sequence[TextRow]) -> bool:
    alike = len(rows) >= _TABLE_ROWS and len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    return alike and set(rows[0]).isdisjoint(cell for row in rows[1:] for cell in row) and not rows[0][0].isdigit()


def _events(values: Sequence[Any]) -> list[str]:
    if len(values) > MOST_ITEMS:
        raise ValueError(TooLarge(f"it has {len(values):,} events, and a sequence may have {MOST_ITEMS:,}"))
    return [cell_text(value, "an event") for value in values]


def _with_keys(batch: Baskets) -> Baskets:
    return batch if batch.keys is not None else replace(batch, keys=[""] * len(batch), opened=batch.times)


def _batched(decoded: Decoded[list[SequenceRecord]]) -> Decoded[Baskets]:
    keys, events, times, stated = zip(*decoded.batch, strict=True) if decoded.batch else ((), (), (), ())
    batch = Baskets.of(events, times)
    if any(keys):
        fine = np.array(stated, np.int64)
        batch = replace(batch, keys=list(keys), opened=to_milliseconds(fine))
        batch = replace(batch, item_times=np.repeat(fine, np.diff(batch.offsets)))
    return Decoded(batch, decoded.problems, decoded.skipped)
