"""The `baskets` format: a record is a list of items."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Annotated, Any, NotRequired

from pydantic import AliasChoices, ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from rulestream.errors import AmbiguousFileError, UsageError
from rulestream.stream.base import Decoder, Format
from rulestream.stream.batches import MOST_ITEMS, Baskets
from rulestream.stream.files.file import File
from rulestream.stream.formats.basket_layouts import BasketLayout, basket_layout
from rulestream.stream.formats.columns import conditions_of, passing_elements
from rulestream.stream.formats.samples import filled, numbered_names
from rulestream.stream.formats.titles import MOST_TITLE_ROWS, skip_titles
from rulestream.stream.formats.validation import decode_each
from rulestream.stream.records import Decoded, Message
from rulestream.stream.rows import Header, TextRow, text_rows
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import column_name
from rulestream.stream.values.numbers import NumberReader

Items = Annotated[list[str], Field(max_length=MOST_ITEMS, fail_fast=True)]

_NUMBERS_ARE_NAMES = ConfigDict(coerce_numbers_to_str=True)


class BasketFormat(Format[Baskets]):
    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        self._conditions = conditions_of(settings, NumberReader(settings.decimal), self.read_time)

        class Basket(TypedDict):
            items: Annotated[Items, Field(validation_alias=_in_any_case(settings.item or "items"))]
            time: NotRequired[Annotated[Any, Field(validation_alias=_in_any_case(settings.time or "time"))]]

        self._as_list = TypeAdapter(Items, config=_NUMBERS_ARE_NAMES).validator
        self._as_object = TypeAdapter(with_config(_NUMBERS_ARE_NAMES)(Basket)).validator
        self._layout: BasketLayout | None = None

    @property
    def takes_lists(self) -> bool:
        return True

    @property
    def reshapes(self) -> bool:
        return bool(self.paths or self._conditions)

    def records_in(self, nested: list[Any]) -> list[Any]:
        records, items = super().records_in(nested), column_name(self.settings.item or "items")
        if not self._conditions:
            return records
        objects = (record if isinstance(record, dict) else {items: record} for record in records)
        passing = (passing_elements(record, self._conditions, items) for record in objects)
        return [record for record in passing if record is not None]

    def inspect_file(self, file: File) -> None:
        """Any row passes for a basket, so only the file as a whole can show that it holds something else."""
        settings, self._layout = self.settings, None
        if file.is_json or file.is_empty:
            self.unused["key"] = "a basket in JSON is one record, so it needs no `key`; `format=long` joins records"
            return
        if self._conditions:
            raise UsageError(
                f"`where` tests the fields of JSON or a table's columns, and {file.name} has a basket a line"
            )
        named = {"key": settings.key or [], "item": [settings.item] if settings.item else []}
        self._layout, top = layout_in(file, settings.item, [*named["key"], *filter(None, [settings.time])])
        if not self._layout and settings.item:  # it may be remembered from files of another layout
            self._layout, top = layout_in(file)
        header = self._layout.header if self._layout else None
        if top and not header:
            file.skip = file.line_of_row(top)
        for setting, columns in named.items():
            if absent := [column for column in columns if not header or header.find(column) is None]:
                self.unused[setting] = f"{file.name} has no column {absent[0]!r}, which `{setting}` names"
        if not header:
            skip_titles(file, self.notes)

    def check_new_file(self, file: File) -> None:
        rows = [] if file.is_json or self._layout else file.sample_rows()
        if len(rows) > 1 and min(map(len, rows)) > 2 and {cell.strip() for row in rows for cell in row} == {"0", "1"}:
            names = numbered_names(len(rows[0]))
            raise AmbiguousFileError(
                f"{file.name} has a column for each item, but no names for them", {"columns": names}
            )

    def inspect_records(self, records: Sequence[Any]) -> None:
        """The rows of a data frame may have any layout that a file has."""
        field = (self.settings.item or "items").lower()
        if records and all(isinstance(record, Mapping) for record in records) and not self.paths:
            value = {str(name).lower(): value for name, value in records[0].items()}.get(field)
            if isinstance(value, str) or (value is None and not self.settings.item):
                others = [*(self.settings.key or ()), *filter(None, [self.settings.time])]
                self._layout = basket_layout(text_rows(records), value and field, others)

    def as_message(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return [item for item in value if item is not None]
        if not (self._layout and isinstance(value, Mapping)):
            return value
        time = {name: cell for name, cell in value.items() if name.lower() == (self.settings.time or "time").lower()}
        return time | {self.settings.item or "items": self._layout.items(text_rows([value])[1])}

    @property
    def reading(self) -> str | None:
        return self._layout.name if self._layout else None

    def columns(self) -> list[str] | None:
        return self._layout.header.names if self._layout and self._layout.header else None

    def from_messages(self, messages: Sequence[Message], decoder: Decoder) -> Decoded[Baskets]:
        def decode(message: Message) -> tuple[list[str], int] | None:
            if message.value is None:
                return None
            basket = decoder.decode(message.value, self._as_object, self._as_list)
            if type(basket) is list:
                return basket, self.event_time(None, message.timestamp)
            return basket["items"], self.event_time(basket.get("time"), message.timestamp)

        return _batched(decode_each(messages, decode))

    def from_rows(self, rows: Sequence[TextRow], header: Header) -> Decoded[Baskets]:
        if not (self._layout or self.needs_times or max(map(len, rows), default=0) > MOST_ITEMS):
            return Decoded(Baskets.of(rows), {})
        timed = header.find(self.settings.time) if self.settings.time else None
        if timed is not None:
            self.read_time.detect_order(row[timed] for row in rows if timed < len(row))

        def decode(row: TextRow) -> tuple[TextRow, int]:
            items = self._layout.items(row) if self._layout else row
            if len(items) > MOST_ITEMS:
                raise ValueError(f"it has {len(items):,} items, and a basket may have {MOST_ITEMS:,}")
            return items, self.event_time(row[timed] if timed is not None and timed < len(row) else None)

        return _batched(decode_each(rows, decode))


def layout_in(file: File, item: str | None = None, others: Sequence[str] = ()) -> tuple[BasketLayout | None, int]:
    """The layout of a file's rows, and how many rows of titles lie above it."""
    if file.syntax and file.syntax.formats:
        return None, 0
    rows = file.sample_rows()
    widest = max(map(len, map(filled, rows[MOST_TITLE_ROWS:])), default=0)
    for top in range(1 if file.header or file.skip is not None else MOST_TITLE_ROWS + 1):
        if (layout := basket_layout(rows[top:], item, others)) and (layout.header or not top or _are_titles(rows, top)):
            return layout, top
        if top >= len(rows) or len(filled(rows[top])) > max(2, widest - 1):
            break
    return None, 0


def _are_titles(rows: Sequence[TextRow], count: int) -> bool:
    return set(chain.from_iterable(map(filled, rows[:count]))).isdisjoint(
        chain.from_iterable(map(filled, rows[count:]))
    )


def _in_any_case(field: str) -> AliasChoices:
    return AliasChoices(field, field.lower(), field.title(), field.upper())


def _batched(decoded: Decoded[list[tuple[list[str], int]]]) -> Decoded[Baskets]:
    baskets = Baskets.of([items for items, _ in decoded.batch], (time for _, time in decoded.batch))
    return Decoded(baskets, decoded.problems, decoded.skipped)
