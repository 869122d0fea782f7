"""What the formats with named columns share: messages read as rows, times, and `--where`."""

import operator
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import compress
from typing import Any

from pydantic import JsonValue, TypeAdapter

from rulestream.errors import UsageError
from rulestream.stream.base import Decoder, Format
from rulestream.stream.batches import Baskets
from rulestream.stream.records import MissingField
from rulestream.stream.rows import Header, TextRow
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import clean, column_name
from rulestream.stream.values.numbers import NumberReader
from rulestream.stream.values.times import TimeReader

Fields = dict[str, Any]

OBJECT = TypeAdapter(dict[str, JsonValue]).validator
_TEST = re.compile(r"(.+?)(<=|>=|!=|==|=|<|>)(.*)")
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def cell_text(value: Any, column: str) -> str:
    """A NaN, which Python's JSON writer gives for a gap in a frame, is as empty as a null."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        raise ValueError(f"{column} should be text or a number, not a list or an object")
    return "" if value is None or value != value else str(value).lower()


class RowCondition:
    """One `--where`. It compares numbers or times if its value is one, and else text in any letter case."""

    def __init__(self, text: str, read_number: NumberReader, read_time: TimeReader) -> None:
        if not (match := _TEST.fullmatch(text)) or not match[1].strip():
            raise UsageError(f"`where` takes a column, one of = != < <= > >=, and a value, not {text!r}")
        self.column, self._compare, value = column_name(match[1]), _OPERATORS[match[2]], match[3].strip().strip("'\"")
        self._ordering = match[2][0] in "<>"
        self._read: Callable[[str], Any] = partial(clean, ignore_case=True)
        self._value: Any = self._read(value)
        if (number := NumberReader("point")(value)) is not None:
            self._read, self._value = read_number, number
        elif self._ordering:
            try:
                self._read, self._value = read_time, read_time(value)
            except ValueError:
                raise UsageError(f"`where={text!r}` needs a number or a date after {match[2]}") from None
        self._read = lru_cache(maxsize=4096)(self._read)
        self._read_json_number = number is not None

    def value_in(self, fields: Fields) -> Any:
        if self.column not in fields:
            raise ValueError(MissingField(f"it has no field {self.column}, which `where` tests"))
        return fields[self.column]

    def holds(self, value: Any) -> bool:
        if self._read_json_number and type(value) in (int, float):
            return self._compare(value, self._value)
        cell = cell_text(value, self.column)
        if self._ordering and not cell.strip():
            return False
        if (found := self._read(cell)) is None and self._ordering:
            raise ValueError(f"`where` compares {self.column} with a number, but it is {cell!r}")
        return self._compare(found, self._value)


def conditions_of(settings: InputSettings, read_number: NumberReader, read_time: TimeReader) -> list[RowCondition]:
    return [RowCondition(text, read_number, read_time) for text in settings.where or () if text.strip()]


def passing_elements(record: Fields, conditions: Sequence[RowCondition], items: str) -> Fields | None:
    """For a record with a list of `items`: a test of one value keeps or drops it whole, and one of a list each item."""
    fields = {column_name(name): value for name, value in record.items()}
    if type(listed := fields.get(items)) is not list:
        return record
    kept = [True] * len(listed)
    for condition in conditions:
        if type(tested := condition.value_in(fields)) is not list:
            if not condition.holds(tested):
                return None
        elif len(tested) == len(listed):
            kept = [is_kept and condition.holds(value) for is_kept, value in zip(kept, tested, strict=True)]
        else:
            raise ValueError(f"`where` tests {condition.column}, which has no value for each of its items")
    if all(kept):
        return record
    aligned = (name for name, value in record.items() if type(value) is list and len(value) == len(kept))
    return record | {name: list(compress(record[name], kept)) for name in aligned} if any(kept) else None


class ColumnFormat(Format[Baskets]):
    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        self.read_number = NumberReader(settings.decimal)
        self.conditions = conditions_of(settings, self.read_number, self.read_time)
        self.key_columns = [column_name(name) for name in settings.key or ()]
        self.time_column = settings.time and column_name(settings.time)

    @property
    def dialect(self) -> dict[str, Any]:
        return super().dialect | {"decimal": self.read_number.mark or self.read_number.remembered}

    def restore_dialect(self, dialect: Mapping[str, Any]) -> None:
        super().restore_dialect(dialect)
        self.read_number.remembered = dialect.get("decimal")

    @abstractmethod
    def own_columns(self) -> Sequence[str]:
        """The columns that the format needs besides those of the key, the time and the conditions."""

    def columns(self) -> list[str]:
        times = [self.time_column] if self.time_column else []
        return [*self.key_columns, *self.own_columns(), *times, *(condition.column for condition in self.conditions)]

    def passing_fields(self, value: bytes | None, decoder: Decoder) -> Fields | None:
        """A message's fields by column name, or None if it is null or fails a `--where`."""
        return None if value is None else self.passing(decoder.decode(value, OBJECT))

    def passing(self, record: Fields) -> Fields | None:
        fields = {column_name(name): cell for name, cell in record.items()}
        values = [condition.value_in(fields) for condition in self.conditions]
        return fields if all(map(RowCondition.holds, self.conditions, values)) else None

    def row_filter(
        self, rows: Sequence[TextRow], header: Header, numeric: Iterable[int] = ()
    ) -> Callable[[TextRow], TextRow | None]:
        """Detect how these rows write dates and numbers, and return what fits a row to the header and tests it."""
        tests = [(condition.holds, header[condition.column]) for condition in self.conditions]
        if self.time_column:
            self.read_time.detect_order(cells_of(rows, [header[self.time_column]]))
        self.read_number.detect_mark(cells_of(rows, [*numeric, *(place for _, place in tests)]), header.delimiter)

        def passing(row: TextRow) -> TextRow | None:
            row = header.fit(row)
            for holds, place in tests:
                if not holds(row[place]):
                    return None
            return row

        return passing


def cells_of(rows: Sequence[TextRow], places: Sequence[int]) -> Iterable[str]:
    return (row[place] for place in places for row in rows if place < len(row))
