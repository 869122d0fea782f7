"""The `long` and `events` formats: a record is one item, and a key says whose basket it joins."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from rulestream.errors import UsageError
from rulestream.stream.base import Decoder, GroupedFormat
from rulestream.stream.batches import Baskets, to_milliseconds
from rulestream.stream.formats.columns import ColumnFormat, cell_text, cells_of
from rulestream.stream.formats.sales import SaleFields
from rulestream.stream.formats.validation import decode_each
from rulestream.stream.records import Decoded, Message, MissingField
from rulestream.stream.rows import Header, TextRow
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import clean, column_name
from rulestream.stream.values.times import NO_TIME

Event = tuple[Any, ...]
"""A key, an item, and a time in microseconds; then, if the settings ask for either, an amount and a segment."""

_QUANTITY = re.compile(r"quantity|\bqty\b|^units$", re.IGNORECASE)
_NEGATIVE = re.compile(r"\s*-[.,0]*[1-9]")


class LongFormat(ColumnFormat, GroupedFormat[Baskets]):
    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        if not settings.key or not settings.item:
            raise UsageError("the long format needs `key=COLUMN`, which names the basket, and `item=COLUMN`")
        self._item_column = column_name(settings.item)
        self._sales = SaleFields(settings, self.read_number)

    def own_columns(self) -> list[str]:
        return [self._item_column, *self._sales.columns]

    def from_messages(self, messages: Sequence[Message], decoder: Decoder) -> Decoded[Baskets]:
        def decode(message: Message) -> Event | None:
            if (fields := self.passing_fields(message.value, decoder)) is None:
                return None
            key = self._key(*(cell_text(fields.get(column), column) for column in self.key_columns))
            item = cell_text(fields.get(self._item_column), self._item_column)
            event = self._event(key, item, self._microseconds(fields.get(self.time_column or ""), message.timestamp))
            return self._sold(event, *map(fields.get, sold)) if sold else event

        sold = self._sales.named if self._sales else ()
        return self._batched(decode_each(messages, decode))

    def from_rows(self, rows: Sequence[TextRow], header: Header) -> Decoded[Baskets]:
        money = [header[column] for column in self._sales.money]
        self._sales.amount.detect_mark(cells_of(rows, money), header.delimiter)
        sold = [header[column] if column else 0 for column in self._sales.named] if self._sales else []
        passing, key_of, time_of = self.row_filter(rows, header), cache(self._key), cache(self._microseconds)
        keys, item = [header[column] for column in self.key_columns], header[self._item_column]
        time = header[self.time_column] if self.time_column else None

        def decode(row: TextRow) -> Event | None:
            if (cells := passing(row)) is None:
                return None
            key = key_of(*map(cells.__getitem__, keys))
            event = self._event(key, cells[item], time_of(None if time is None else cells[time]))
            return self._sold(event, cells[sold[0]], cells[sold[1]], cells[sold[2]]) if sold else event

        if not self.conditions and not self._sales.quantity:
            self._note_negative_quantities(rows, header)
        return self._batched(decode_each(rows, decode))

    def join(self, batches: Sequence[Baskets]) -> Baskets:
        return replace(Baskets.join(batches), whole=True)

    def _microseconds(self, stated: object, timestamp: int | None = None) -> int:
        if (time := self.event_time(stated, timestamp)) == NO_TIME:
            return time
        return max(1000 * time, self.read_time.microseconds(stated))

    def _key(self, *parts: str) -> str:
        names = [clean(part) for part in parts]
        if not all(names):
            raise ValueError(MissingField(f"its {self.key_columns[names.index('')]} is missing or empty"))
        return "\x1f".join(names)

    def _event(self, key: str, item: str, time: int) -> Event:
        if not item.strip():
            raise ValueError(MissingField(f"its {self._item_column} is missing or empty"))
        return key, item, time

    def _sold(self, event: Event, price: Any, quantity: Any, segment: Any) -> Event | None:
        amount = self._sales.amount(price, quantity)
        return None if amount is None else (*event, amount, self._sales.by and self._sales.segment(segment))

    def _batched(self, decoded: Decoded[list[Event]]) -> Decoded[Baskets]:
        rows = decoded.batch
        events = Baskets.of([(row[1],) for row in rows], (row[2] for row in rows))
        keys, times = [row[0] for row in rows], to_milliseconds(events.times)
        keyed = replace(events, keys=keys, times=times, opened=times, item_times=events.times)
        if self._sales:
            keyed = self._sales.add_to(keyed, [row[3] for row in rows], [row[4] for row in rows], self.notes)
        return Decoded(keyed, decoded.problems, decoded.skipped)

    def _note_negative_quantities(self, rows: Sequence[TextRow], header: Header) -> None:
        for place, name in enumerate(header.names):
            if _QUANTITY.search(name) and any(place < len(row) and _NEGATIVE.match(row[place]) for row in rows):
                self.notes.add(f"Rows with a negative {name} were counted; `where='{name}>0'` leaves them out.")


class EventFormat(LongFormat):
    def __init__(self, settings: InputSettings) -> None:
        key, item, time = settings.key or ["key"], settings.item or "event", settings.time or "time"
        super().__init__(replace(settings, key=key, item=item, time=time))
        self.required_time = settings.time

    def event_time(self, stated: object, timestamp: int | None = None) -> int:
        if (time := super().event_time(stated, timestamp)) == NO_TIME:
            raise ValueError(MissingField(f"its {self.time_column} is missing or empty"))
        return time
