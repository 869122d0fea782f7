"""Workbooks and Parquet files. Each row becomes a line of JSON, so that they resume and reject as text files do."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from io import BytesIO
from itertools import chain, islice, repeat, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import orjson
from xopen import xopen

from rulestream.errors import RulestreamError, UsageError
from rulestream.stream.files.delimited import Split
from rulestream.stream.files.syntax import BLOCK_CELLS, Blocks, Syntax
from rulestream.stream.rows import TextRow
from rulestream.stream.values.numbers import TypedNumber

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")


@dataclass
class Sheet(Syntax):
    lines: Blocks
    width: int
    title: str | None = None
    header: TextRow | None = None
    nested: bool = False
    """Whether each line is a record as a `.jsonl` file holds it, and not a list of cells."""

    def __post_init__(self) -> None:
        self.name = self.title and f"sheet {self.title}"

    def split(self, lines: list[str], more: bool) -> Split:
        rows = [[cell if type(cell) is str else _text(cell) for cell in orjson.loads(line)] for line in lines]
        return Split([row + [""] * (self.width - len(row)) for row in rows], range(len(rows)), {}, len(rows))


def open_workbook(path: str, wanted: str | None) -> Sheet:
    """The sheet of that name, or the only visible one that holds anything."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with xopen(path, "rb", threads=0) as file:
        book = CalamineWorkbook.from_filelike(BytesIO(file.read()))
    listed = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    chosen = (
        about.name
        for about in listed
        if (about.name.lower() == wanted.lower() if wanted else about.visible == SheetVisibleEnum.Visible)
    )
    merges = ".ods" not in path.lower()  # the library does not find those
    sheets = [s for name in chosen if (s := book.get_sheet_by_name(name, load_merged_cells=merges)).height or wanted]
    if wanted is None and not sheets:
        return Sheet(iter([]), 0)
    if len(sheets) != 1:
        names = [sheet.name for sheet in sheets] or [about.name for about in listed]
        problem = "has several sheets" if sheets else f"has no sheet {wanted!r}"
        raise UsageError(f"{path} {problem}; name one of {', '.join(names)}, as in '{path}#{names[0]}'")
    [sheet] = sheets
    rows, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges if merges else ():
        if first >= top and 0 <= column - left < sheet.width:  # a cell that spans rows belongs to each
            for row in rows[first - top : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    above: Iterator[list[Any]] = repeat([], top)  # to keep the rows' numbers
    lines, size = map(_cells_line, chain(above, rows)), BLOCK_CELLS // max(sheet.width, 1)
    return Sheet(iter(lambda: list(islice(lines, size)), []), sheet.width, sheet.name)


def parquet_parts(folder: str) -> list[str]:
    """The files of a folder of Parquet, in order. Its writers hide others behind an underscore or a dot."""
    inside = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.suffix.lower() in PARQUET)
    parts = [Path(folder, path) for path in inside if not any(name.startswith(("_", ".")) for name in path.parts)]
    if Path(folder, "_delta_log").exists() or any(Path(folder).glob("metadata/*.metadata.json")):
        raise UsageError(f"{folder} is a Delta or Iceberg table, whose files hold deleted rows too; export it first")
    if not (names := [str(part) for part in parts if part.is_file()]):
        raise UsageError(f"{folder} is a folder with no Parquet in it; name its files, as in {Path(folder, '*')}")
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(20), name))


def open_parquet(parts: Sequence[str]) -> Sheet:
    """The rows of Parquet files with the same columns. Those with lists or structures give JSON records instead."""
    try:
        from pyarrow import parquet, types
    except ImportError:
        raise RulestreamError(f'{parts[0]} is Parquet: pip install ".[parquet]" in a clone of rulestream') from None
    with xopen(parts[0], "rb", threads=0) as file:
        schema = parquet.read_schema(file)
    fields = [field for field in schema if not field.name.startswith("__index_level_")]  # pandas's row labels
    stored, nested = [field.name for field in fields], any(types.is_nested(field.type) for field in fields)
    partitioned = [name for name in _partition(parts[0]) if name not in stored]
    names, block_rows = stored + partitioned, max(BLOCK_CELLS // max(len(stored), 1), 1000)
    is_list_of_items = (
        len(names) == 1 and nested and not types.is_nested(getattr(fields[0].type, "value_type", fields[0].type))
    )

    def record_line(cells: Sequence[Any]) -> str:
        values = [_without_gaps(cell) for cell in cells]
        return _line(values[0] if is_list_of_items else dict(zip(names, values, strict=True)))

    def blocks() -> Blocks:
        for part in parts:
            shared = list(map(_partition(part).get, partitioned))
            with xopen(part, "rb", threads=0) as file:
                for batch in parquet.ParquetFile(file).iter_batches(block_rows, columns=stored):
                    columns = [*map(_values, batch.select(stored).columns), *([cell] * len(batch) for cell in shared)]
                    yield list(map(record_line if nested else _cells_line, zip(*columns, strict=True)))

    return Sheet(blocks(), len(names), header=names, nested=nested)


def _partition(path: str) -> dict[str, str | None]:
    """The columns that a file keeps in the names of its folders, as in `year=2026/month=3/part-0.parquet`."""
    folders = list(takewhile(lambda name: "=" in name, reversed(Path(path).absolute().parent.parts)))
    pairs = (map(unquote, name.split("=", 1)) for name in reversed(folders))
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}


def _values(column: Any) -> list[Any]:
    import pyarrow as pa

    if pa.types.is_float32(column.type):  # or 0.1 would be 0.10000000149
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_timestamp(column.type):  # in UTC, and no finer than Python's times
        column = column.cast(pa.timestamp("us"), safe=False)
    elif pa.types.is_time64(column.type):
        column = column.cast(pa.time64("us"), safe=False)
    elif pa.types.is_duration(column.type):
        column = column.cast(pa.duration("us"), safe=False)
    return list(column.to_pylist())


def _without_gaps(cell: Any) -> Any:
    return [_whole(part) for part in cell if part is not None] if isinstance(cell, list) else _whole(cell)


def _cells_line(cells: Sequence[Any]) -> str:
    """The row without the empty cells at its end, so that a wider row below leaves its digest as it was."""
    values = [_whole(cell) if type(cell) is float else cell for cell in cells]
    while values and values[-1] in ("", None):
        values.pop()
    return _line(values)


def _line(value: Any) -> str:
    return orjson.dumps(value, default=_for_json, option=orjson.OPT_APPEND_NEWLINE).decode()


def _whole(value: Any) -> Any:
    """Excel holds the invoice number 536365 as 536365.0, and so does pandas in a column with a gap."""
    return int(value) if type(value) is float and value.is_integer() and abs(value) < 2**63 else value


def _for_json(value: Any) -> Any:
    if isinstance(value, Decimal):
        return _whole(float(value)) if abs(value) < 1e15 else str(value)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _text(cell: Any) -> str:
    if type(cell) is float:
        return TypedNumber(cell)
    return "" if cell is None else str(cell).lower()
