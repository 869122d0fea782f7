"""The `baskets` format: a record is a list of items."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from math import nan
from typing import Annotated, Any, NotRequired

from pydantic import AliasChoices, ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from rulestream.errors import AmbiguousFileError, UsageError
from rulestream.stream.base import Decoder, Format
from rulestream.stream.batches import MOST_ITEMS, Baskets
from rulestream.stream.files.file import SAMPLE_LINES, File
from rulestream.stream.formats.basket_layouts import BasketLayout, basket_layout
from rulestream.stream.formats.columns import conditions_of, passing_elements
from rulestream.stream.formats.sales import SaleFields
from rulestream.stream.formats.samples import filled, numbered_names
from rulestream.stream.formats.titles import MOST_TITLE_ROWS, skip_titles
from rulestream.stream.formats.validation import decode_each
from rulestream.stream.records import Decoded, Message, TooLarge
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

        class Sale(Basket):
            prices: NotRequired[Annotated[Any, Field(validation_alias=_in_any_case(settings.price or ""))]]
            quantities: NotRequired[Annotated[Any, Field(validation_alias=_in_any_case(settings.quantity or ""))]]
            segment: NotRequired[Annotated[Any, Field(validation_alias=_in_any_case(settings.by or ""))]]

        self._sales = SaleFields(settings, NumberReader(settings.decimal))
        self._as_list = TypeAdapter(Items, config=_NUMBERS_ARE_NAMES).validator
        self._as_object = TypeAdapter(with_config(_NUMBERS_ARE_NAMES)(Sale if self._sales else Basket)).validator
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
        named["by"] = [settings.by] if settings.by else []
        for setting in ("price", "quantity") if len(file.sample_rows()) > 1 else ():
            self.unused[setting] = f"`{setting}` needs a row for each item, with `key` and `item`, or baskets in JSON"
        self._layout, top = layout_in(
            file, settings.item, [*named["key"], *named["by"], *filter(None, [settings.time])]
        )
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

    def as_messages(self, records: Sequence[Any]) -> Iterable[Any]:
        """The rows of a data frame may have any layout that a file has."""
        if not (records and all(isinstance(record, Mapping) for record in records)):
            return ([item for item in one if item is not None] if isinstance(one, tuple) else one for one in records)
        field = self.settings.item or "items"
        kept = [name.lower() for name in (self.settings.time or "time", self.settings.by) if name]
        items = {str(name).lower(): value for name, value in records[0].items()}.get(field.lower())
        if self.paths or not (isinstance(items, str) or (items is None and not self.settings.item)):
            return records
        rows = text_rows(records)
        if not (layout := basket_layout(rows[:SAMPLE_LINES], items and field, [*(self.settings.key or ()), *kept])):
            return records
        others = ({name: value for name, value in record.items() if str(name).lower() in kept} for record in records)
        return (fields | {field: layout.items(row)} for fields, row in zip(others, rows[1:], strict=True))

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

        def decode_sale(message: Message) -> tuple[Any, ...] | None:
            if message.value is None:
                return None
            basket = decoder.decode(message.value, self._as_object, self._as_list)
            fields = {"items": basket} if type(basket) is list else basket
            items, amounts = self._sales.lines(fields["items"], fields.get("prices"), fields.get("quantities"))
            if fields["items"] and (not items or (amounts and all(amount < 0 for amount in amounts))):
                return None  # a credit note is no basket
            time = self.event_time(fields.get("time"), message.timestamp)
            return items, time, amounts, self._sales.segment(fields.get("segment"))

        return self._batched(decode_each(messages, decode_sale if self._sales else decode))

    def from_rows(self, rows: Sequence[TextRow], header: Header) -> Decoded[Baskets]:
        if not (self._layout or self.needs_times or max(map(len, rows), default=0) > MOST_ITEMS):
            return Decoded(Baskets.of(rows), {})
        timed = header.find(self.settings.time) if self.settings.time else None
        by = header.find(self._sales.by) if self._sales.by else None
        if timed is not None:
            self.read_time.detect_order(row[timed] for row in rows if timed < len(row))

        def decode(row: TextRow) -> tuple[Any, ...]:
            items = self._layout.items(row) if self._layout else row
            if len(items) > MOST_ITEMS:
                raise ValueError(TooLarge(f"it has {len(items):,} items, and a basket may have {MOST_ITEMS:,}"))
            time, segment = (row[place] if place is not None and place < len(row) else None for place in (timed, by))
            unknown = [nan] * len(items) if self._sales.money else []
            return items, self.event_time(time), unknown, self._sales.segment(segment)

        return self._batched(decode_each(rows, decode))

    def _batched(self, decoded: Decoded[list[tuple[Any, ...]]]) -> Decoded[Baskets]:
        """A record has its items and its time; then, if the settings ask for either, its amounts and its segment."""
        records = decoded.batch
        baskets = Baskets.of([record[0] for record in records], (record[1] for record in records))
        if self._sales:
            amounts = [amount for record in records for amount in record[2]]
            baskets = self._sales.add_to(baskets, amounts, [record[3] for record in records], self.notes)
        return Decoded(baskets, decoded.problems, decoded.skipped)


def layout_in(file: File, item: str | None = None, others: Sequence[str] = ()) -> tuple[BasketLayout | None, int]:
    """The layout of a file's rows, and how many rows of titles lie above it."""
    if file.syntax and file.syntax.formats:
        return None, 0
    rows = file.sample_rows()
    widest = max(map(len, map(filled, rows[MOST_TITLE_ROWS:])), default=0)
    for top in range(1 if file.header or file.skip is not None else MOST_TITLE_ROWS + 1):
        if (layout := basket_layout(rows[top:], item, others)) and (not top or _are_titles(rows, top)):
            return layout, top
        if top >= len(rows) or len(filled(rows[top])) > max(2, widest - 1):
            break
    return None, 0


def _are_titles(rows: Sequence[TextRow], count: int) -> bool:
    """Whether so many first rows have words, and none of their cells comes again."""
    above = set(chain.from_iterable(map(filled, rows[:count])))
    return sum(map(str.isalpha, "".join(above))) > count and above.isdisjoint(chain.from_iterable(rows[count:]))


def _in_any_case(field: str) -> AliasChoices:
    return AliasChoices(field, field.lower(), field.title(), field.upper())
