"""The `table` format: a record is a row. A text cell becomes `column=value`; numbers wait to be cut into ranges."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from rulestream.errors import RulestreamError
from rulestream.stream.base import Decoder
from rulestream.stream.batches import MOST_ITEMS, Baskets, row_batch, table_batch
from rulestream.stream.files.file import File
from rulestream.stream.formats.columns import ColumnFormat, Fields, cell_text
from rulestream.stream.formats.sales import SaleFields
from rulestream.stream.formats.validation import decode_each
from rulestream.stream.paths import Paths, flattened
from rulestream.stream.records import Decoded, Message, TooLarge
from rulestream.stream.rows import Header, TextRow
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import column_name
from rulestream.stream.values.numbers import MISSING, NumberReader, is_number, spell_number
from rulestream.stream.values.ranges import parse_cuts
from rulestream.stream.values.times import AmbiguousDateError, format_time

MOST_TEXTS = 3
"""A numeric column may hold this many different texts, or one for every ten numbers. They stay items of their own."""
LONGEST_DATE = 40

_DATE = re.compile(r"\d[/.-]\d\d?[/.-]\d{4}|\d{4}[/.-]\d\d?[/.-]\d|\d/\d\d?/\d\d|[A-Za-z]{3}.*\b(19|20)\d\d\b")


class TableFormat(ColumnFormat):
    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        self._sales = SaleFields(settings, self.read_number)
        self._not_items = {*self.key_columns, self.time_column, self._sales.by, ""}
        cuts = {column_name(column): points for column, points in parse_cuts(settings.cuts or []).items()}
        self.text_columns = {column for column, points in cuts.items() if points is None}
        self.numeric_columns = cuts.keys() - self.text_columns
        self.paths = Paths([])  # every nested field becomes a column
        self._expected: set[str] = set()
        self.required: list[str] = [settings.target.partition("=")[0]] if settings.target else []

    @property
    def dialect(self) -> dict[str, Any]:
        return super().dialect | {"text": sorted(self.text_columns)}

    def restore_dialect(self, dialect: Mapping[str, Any]) -> None:
        super().restore_dialect(dialect)
        self.text_columns |= set(dialect.get("text", ())) - self.numeric_columns

    def expect(self, numeric: Collection[str], text: Collection[str], required: Collection[str]) -> None:
        """Read records for rules that were learned with these types, and that test the `required` columns."""
        self.numeric_columns, self.text_columns = set(numeric), set(text) - set(numeric)
        self.required, self._expected = [*self.required, *sorted(required)], {*numeric, *text}

    def inspect_file(self, file: File) -> None:
        if file.syntax and not self._expected:
            self.text_columns |= set(map(column_name, file.syntax.text_columns)) - self.numeric_columns

    def own_columns(self) -> list[str]:
        return [*self.required, *self._sales.columns]

    def passing(self, record: Fields) -> Fields | None:
        return super().passing(flattened(record))

    def from_messages(self, messages: Sequence[Message], decoder: Decoder) -> Decoded[Baskets]:
        def decode(message: Message) -> tuple[Fields, int, str] | None:
            if (fields := self.passing_fields(message.value, decoder)) is None:
                return None
            if len(fields) > MOST_ITEMS:
                raise ValueError(TooLarge(f"it has {len(fields):,} fields, and a row may have {MOST_ITEMS:,}"))
            if self._expected and self._expected.isdisjoint(fields):
                raise ValueError("it has none of the fields that the model learned from")
            time = self.event_time(fields.get(self.time_column or ""), message.timestamp)
            cells = {name: self._cell(value, name) for name, value in fields.items() if name not in self._not_items}
            return cells, time, self._sales.segment(fields.get(self._sales.by)) if self._sales else ""

        decoded = decode_each(messages, decode)
        rows = [fields for fields, _, _ in decoded.batch]
        self._note_quoted_numbers(rows[:20])
        batch = row_batch(rows, [time for _, time, _ in decoded.batch])
        if self._sales:
            batch = self._sales.add_to(batch, [], [segment for _, _, segment in decoded.batch], self.notes)
        return Decoded(batch, decoded.problems, decoded.skipped)

    def _note_quoted_numbers(self, rows: Sequence[Fields]) -> None:
        for name in {name for row in rows for name in row} - self.text_columns:
            first = [cell for row in rows if (cell := row.get(name))]
            if first and all(isinstance(cell, str) and is_number(cell) for cell in first):
                self.notes.add(
                    f"The field {name} holds numbers in quotes, so each is an item of its own; "
                    f"`cuts='{name}=POINT,POINT'` makes ranges of them."
                )

    def from_rows(self, rows: Sequence[TextRow], header: Header) -> Decoded[Baskets]:
        names = [column_name(name) for name in header.names]
        places = [place for place, name in enumerate(names) if name not in self._not_items]
        if twice := next((names[place] for place in places if header[names[place]] != place), None):
            raise RulestreamError(f"the header has two columns called {twice!r}")
        passing = self.row_filter(rows, header, numeric=places)
        time = header[self.time_column] if self.time_column else None

        def decode(row: TextRow) -> tuple[TextRow, int] | None:
            cells = passing(row)
            return None if cells is None else (cells, self.event_time(None if time is None else cells[time]))

        decoded = decode_each(rows, decode)
        columns = {
            names[place]: self._typed(names[place], [row[place] for row, _ in decoded.batch]) for place in places
        }
        batch = table_batch(columns, [time for _, time in decoded.batch])
        if self._sales:
            by = header[self._sales.by]
            batch = self._sales.add_to(batch, [], [row[by].strip() for row, _ in decoded.batch], self.notes)
        return Decoded(batch, decoded.problems, decoded.skipped)

    def _typed(self, column: str, cells: list[str]) -> Sequence[str | float]:
        """The cells, with numbers as floats unless the column holds codes or much other text, and dates in ISO 8601."""
        distinct, values = set(cells), dict[str, str | float]()
        if column not in self.text_columns:
            numbers = {cell: number for cell in distinct if (number := self.read_number(cell)) is not None}
            texts = {cell for cell in distinct - numbers.keys() if not MISSING.fullmatch(cell)}
            is_text = len(texts) > max(MOST_TEXTS, len(numbers) / 10) or any(t.strip().isdecimal() for t in texts)
            if column in self.numeric_columns or (numbers and not is_text):
                values = {cell: numbers.get(cell, cell if cell in texts else "") for cell in distinct}
            elif is_text:
                self.text_columns.add(column)
        values = values or self._dates(distinct)
        return list(map(values.__getitem__, cells)) if values else cells

    def _cell(self, value: Any, column: str) -> str | float:
        if type(value) in (int, float) and abs(value) < 1e15:
            return spell_number(value) if column in self.text_columns else float(value)
        text = cell_text(value, column)
        number = NumberReader("point")(text) if column in self.numeric_columns else None
        if number is None and 6 <= len(text) <= LONGEST_DATE and _DATE.search(text):
            try:
                return self._spell_date(text)
            except AmbiguousDateError:
                raise
            except ValueError:
                return text
        return text if number is None else number

    def _spell_date(self, text: str) -> str:
        return format_time(self.read_time(text)).removesuffix("T00:00:00Z")

    def _dates(self, cells: set[str]) -> dict[str, str | float]:
        """Each cell in one spelling, if all are dates."""
        if not all(_DATE.search(cell) for cell in cells if cell.strip()):
            return {}
        self.read_time.detect_order(sorted(cells))
        try:
            return {cell: cell.strip() and self._spell_date(cell) for cell in cells}
        except ValueError:
            return {}
