"""The `table` format: a record is a row. A text cell becomes `column=value`; numbers wait to be cut into ranges."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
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
from rulestream.stream.values.cell_types import is_missing, looks_like_date, numbers_among, times_among
from rulestream.stream.values.names import column_name
from rulestream.stream.values.numbers import NumberReader, is_number, spell_number
from rulestream.stream.values.ranges import parse_cuts
from rulestream.stream.values.times import AmbiguousDateError, format_time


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
        self._headings: dict[str, str] = {}
        """Each column's name as it was first written, which exports need."""
        self._met: set[str] = set()
        self._wanted = {column_name((settings.target or "").partition("=")[0])}
        self.required: list[str] = [settings.target.partition("=")[0]] if settings.target else []

    @property
    def dialect(self) -> dict[str, Any]:
        return super().dialect | {"text": sorted(self.text_columns), "headings": dict(self._headings)}

    def restore_dialect(self, dialect: Mapping[str, Any]) -> None:
        super().restore_dialect(dialect)
        self.text_columns |= set(dialect.get("text", ())) - self.numeric_columns
        self._headings |= dialect.get("headings", {})

    def expect(self, numeric: Collection[str], text: Collection[str], tested: Set[str], keys: Set[str]) -> None:
        """Read records for rules that were learned with these types. The `keys` are kept as they are written."""
        self.numeric_columns = set(numeric) - keys
        self.text_columns = {*text, *keys} - self.numeric_columns
        self.required, self._expected = [*self.required, *sorted(tested | keys)], {*numeric, *text}
        self._wanted |= tested | keys

    def inspect_file(self, file: File) -> None:
        if file.syntax and not self._expected:
            self.text_columns |= set(map(column_name, file.syntax.text_columns)) - self.numeric_columns

    def own_columns(self) -> list[str]:
        return [*self.required, *self._sales.columns]

    def passing(self, record: Fields) -> Fields | None:
        record = flattened(record)
        if not self._met.issuperset(record):
            self._meet(record)
        return super().passing(record)

    def _meet(self, headings: Iterable[str]) -> None:
        if len(self._met) > MOST_ITEMS:  # fields that keep changing must not fill the memory
            self._met.clear()
        for heading in headings:
            self._met.add(heading)
            if len(self._headings) < MOST_ITEMS:
                self._headings.setdefault(column_name(heading), heading)
            if self.settings.ignores(name := column_name(heading)) and name not in self._wanted:
                self._not_items.add(name)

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
        if not self.settings.target and not self._expected:  # class rules read them as numbers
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
        self._meet(header.cells)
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
        distinct, is_numeric = set(cells), column in self.numeric_columns
        values: Mapping[str, str | float] | None = None
        if column not in self.text_columns:
            values = numbers_among(distinct, self.read_number, is_numeric)
        if values is None:
            self.text_columns.add(column)
        values = values or {cell: _spell_date(time) for cell, time in times_among(distinct, self.read_time).items()}
        if not (values or is_numeric):
            return cells
        others = {cell: "" if is_missing(cell) else cell for cell in distinct - values.keys()}
        return list(map({**values, **others}.__getitem__, cells))

    def _cell(self, value: Any, column: str) -> str | float:
        if type(value) in (int, float) and abs(value) < 1e15:
            return spell_number(value) if column in self.text_columns else float(value)
        text = cell_text(value, column)
        number = NumberReader("point")(text) if column in self.numeric_columns else None
        if number is None and looks_like_date(text):
            try:
                return _spell_date(self.read_time(text))
            except AmbiguousDateError:
                raise
            except ValueError:
                return text
        return text if number is None else number


def _spell_date(time: int) -> str:
    return format_time(time).removesuffix("T00:00:00Z")
