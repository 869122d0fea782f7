"""The `baskets` format: a record is a list of items."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NotRequired

from pydantic import AliasChoices, ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from rulestream.errors import RulestreamError, UsageError
from rulestream.stream.base import Decoder, Format
from rulestream.stream.batches import MOST_ITEMS, Baskets
from rulestream.stream.files.file import File
from rulestream.stream.files.titles_and_totals import starts_with_title
from rulestream.stream.formats.validation import decode_each
from rulestream.stream.records import Decoded, Message
from rulestream.stream.rows import Header, TextRow
from rulestream.stream.settings import InputSettings

Items = Annotated[list[str], Field(max_length=MOST_ITEMS, fail_fast=True)]

_ONE_HOT_CELLS = frozenset(["", "0", "1", "true", "false"])
_NUMBERS_ARE_NAMES = ConfigDict(coerce_numbers_to_str=True)


class BasketFormat(Format[Baskets]):
    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        if settings.where:
            raise UsageError("`where` tests a column, and baskets have none; it applies to long, events and table")

        class Basket(TypedDict):
            items: Annotated[Items, Field(validation_alias=_in_any_case(settings.item or "items"))]
            time: NotRequired[Annotated[Any, Field(validation_alias=_in_any_case(settings.time or "time"))]]

        self._as_list = TypeAdapter(Items, config=_NUMBERS_ARE_NAMES).validator
        self._as_object = TypeAdapter(with_config(_NUMBERS_ARE_NAMES)(Basket)).validator

    @property
    def takes_lists(self) -> bool:
        return True

    def columns(self) -> None:
        return None

    def check_new_file(self, file: File) -> None:
        """Any row passes for a basket, so only the file as a whole can show that it holds something else."""
        rows = [] if file.is_json else file.sample_rows()
        marks = {cell.strip().lower() for row in rows[1:] for cell in row}
        if marks and marks <= _ONE_HOT_CELLS and len(rows[0]) > 2 and _ONE_HOT_CELLS.isdisjoint(filter(None, rows[0])):
            raise RulestreamError(f"{file.name} has a column for each item, not a list; give `format=table`")
        self.notes.update(title_notes(file, "basket"))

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
        if self.needs_times or max(map(len, rows), default=0) > MOST_ITEMS:
            return _batched(decode_each(rows, self._check_row))
        return Decoded(Baskets.of(rows), {})

    def _check_row(self, row: TextRow) -> tuple[TextRow, int]:
        if len(row) > MOST_ITEMS:
            raise ValueError(f"it has {len(row):,} items, and a basket may have {MOST_ITEMS:,}")
        return row, self.event_time(None)


def title_notes(file: File, record: str) -> Iterator[str]:
    """A file of lists has no header, so a title in it would be learned."""
    if not file.header and starts_with_title(rows := file.sample_rows()):
        yield (
            f"The first {record} of {file.name} ({', '.join(filter(None, rows[0])):.60}) shares no item with "
            "those after it. If it is a title or a header, remove it and learn into a new model."
        )


def _in_any_case(field: str) -> AliasChoices:
    return AliasChoices(field, field.lower(), field.title(), field.upper())


def _batched(decoded: Decoded[list[tuple[list[str], int]]]) -> Decoded[Baskets]:
    baskets = Baskets.of([items for items, _ in decoded.batch], (time for _, time in decoded.batch))
    return Decoded(baskets, decoded.problems, decoded.skipped)
