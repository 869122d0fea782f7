"""The `table` format: a record is a row. A text cell becomes `column=value`; numbers wait to be cut into ranges."""

import re
from collections.abc import Sequence
from typing import Any

from rulestream.errors import RulestreamError
from rulestream.stream.batches import Baskets, table_batch
from rulestream.stream.columns import ColumnFormat, Fields, cell_text, column_name
from rulestream.stream.records import Decoded, Header, Message, Row, decode_each
from rulestream.stream.settings import InputSettings
from rulestream.stream.times import format_time

MOST_MARKERS = 3
"""A numeric column may hold this many different texts, such as NA or ?, which stay items of their own."""

_DATE = re.compile(r"\d[/.-]\d\d?[/.-]\d{4}|\d{4}[/.-]\d\d?[/.-]\d|\d/\d\d?/\d\d|[A-Za-z]{3}.*\b(19|20)\d\d\b")


class TableFormat(ColumnFormat):
    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        self._not_items = {*self.key_columns, self.time_column, ""}
        self.text_columns: set[str] = set()
        self.numeric_columns: set[str] = set()
        self.required: list[str] = [settings.target.partition("=")[0]] if settings.target else []

    def own_columns(self) -> list[str]:
        return self.required

    def from_messages(self, messages: Sequence[Message]) -> Decoded[Baskets]:
        def decode(message: Message) -> tuple[Fields, int] | None:
            if (fields := self.passing_fields(message.value)) is None:
                return None
            time = self.event_time(fields.get(self.time_column or ""), message.timestamp)
            return {
                name: _json_cell(value, name) for name, value in fields.items() if name not in self._not_items
            }, time

        decoded = decode_each(messages, decode)
        rows = [fields for fields, _ in decoded.batch]
        columns = {
            name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)
        }
        return Decoded(table_batch(columns, [time for _, time in decoded.batch]), decoded.problems, decoded.skipped)

    def from_rows(self, rows: Sequence[Row], header: Header) -> Decoded[Baskets]:
        names = [column_name(name) for name in header.names]
        places = [place for place, name in enumerate(names) if name not in self._not_items]
        if twice := next((names[place] for place in places if header[names[place]] != place), None):
            raise RulestreamError(f"the header has two columns called {twice!r}")
        passing = self.row_filter(rows, header, numeric=places)
        time = header[self.time_column] if self.time_column else None

        def decode(row: Row) -> tuple[Row, int] | None:
            cells = passing(row)
            return None if cells is None else (cells, self.event_time(None if time is None else cells[time]))

        decoded = decode_each(rows, decode)
        columns = {
            names[place]: self._typed(names[place], [row[place] for row, _ in decoded.batch]) for place in places
        }
        return Decoded(table_batch(columns, [time for _, time in decoded.batch]), decoded.problems, decoded.skipped)

    def _typed(self, column: str, cells: list[str]) -> Sequence[str | float]:
        """The cells, with numbers as floats unless the column holds codes or much other text, and dates in ISO 8601."""
        distinct, values = set(cells), dict[str, str | float]()
        markers = 0
        for cell in () if column in self.text_columns else distinct:
            number = self.read_number(cell)
            values[cell] = cell if number is None else number
            markers += number is None and bool(cell.strip())
            is_text = markers > MOST_MARKERS or (number is None and cell.strip().isdecimal())
            if is_text and column not in self.numeric_columns:
                self.text_columns.add(column)
                break
        if column in self.text_columns or all(isinstance(value, str) for value in values.values()):
            values = self._dates(distinct)
        return list(map(values.__getitem__, cells)) if values else cells

    def _dates(self, cells: set[str]) -> dict[str, str | float]:
        """Each cell in one spelling, if all are dates."""
        if not all(_DATE.search(cell) for cell in cells if cell.strip()):
            return {}
        self.read_time.settle_order(sorted(cells))
        try:
            return {
                cell: cell.strip() and format_time(self.read_time(cell)).removesuffix("T00:00:00Z") for cell in cells
            }
        except ValueError:
            return {}


def _json_cell(value: Any, column: str) -> str | float:
    if type(value) in (int, float) and abs(value) < 1e15:
        return float(value)
    return cell_text(value, column)
