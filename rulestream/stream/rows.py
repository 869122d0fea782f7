"""The rows of a delimited file or a sheet, and the header that names their cells."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rulestream.stream.values.names import clean, column_name

TextRow = list[str]

_FORMULA = re.compile(r"'*[-=+@\t\r]")


def protected(text: str) -> str:
    """With a leading quote, if a spreadsheet would take it for a formula or `unprotected` would take one away."""
    return f"'{text}" if _FORMULA.match(text) else text


def unprotected(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


class Header:
    """The column names of a delimited file, which match in any letter case."""

    def __init__(self, names: TextRow, delimiter: str | None = ",") -> None:
        self.cells = names
        self.names = [clean(name) for name in names]
        self.delimiter = delimiter
        self._places = {column_name(name): place for place, name in reversed(list(enumerate(names)))}

    def find(self, name: str) -> int | None:
        return self._places.get(column_name(name))

    def __getitem__(self, name: str) -> int:
        return self._places[column_name(name)]

    def fit(self, row: TextRow) -> TextRow:
        """The row with one cell for each column. Spreadsheets drop and add empty cells at the end."""
        width = len(self.names)
        if len(row) == width:
            return row
        if any(map(str.strip, row[width:])) or (len(row) == 1 and width > 2):
            raise ValueError(f"its cells number {len(row)}, and the header's {width}")
        return (row + [""] * width)[:width]


def text_rows(records: Sequence[Mapping[Any, Any]]) -> list[TextRow]:
    """Records as a delimited file would hold them, under a header of the first one's fields."""
    names = list(records[0])
    cells = (map(record.get, names) for record in records)
    return [list(map(str, names)), *(list(map(_text, row)) for row in cells)]


def _text(cell: Any) -> str:
    """A column of whole numbers with a gap holds them as floats."""
    if isinstance(cell, float):
        return "" if cell != cell else str(cell).removesuffix(".0")
    return "" if cell is None else str(cell)


def is_one_hot(numbers: Any) -> bool:
    """Whether an array holds only 1 for present, and 0 or NaN for absent."""
    return bool(((numbers == 0) | (numbers == 1) | (numbers != numbers)).all())


def frame_rows(frame: Any) -> list[Any]:
    """A data frame's rows as dicts, or as tuples if its columns have no names. A missing value is None."""
    import narwhals

    table = narwhals.from_native(frame, eager_only=True)
    rows = zip(*map(column_values, table.iter_columns()), strict=True)
    is_named = any(isinstance(name, str) for name in table.columns)
    return [dict(zip(map(str, table.columns), row, strict=True)) for row in rows] if is_named else list(rows)


def column_values(column: Any) -> list[Any]:
    """A column's values, with None for whatever the library counts as missing."""
    values: list[Any] = column.to_list()
    for row in np.flatnonzero(column.is_null().to_numpy()).tolist():
        values[row] = None
    return values
