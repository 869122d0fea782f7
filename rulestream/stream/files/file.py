"""A file or standard input as lines, opened once and read forwards, so that a pipe serves as well as a file on disk."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from rulestream.errors import RulestreamError, UsageError
from rulestream.stream.files.delimited import Delimiter, Split, find_delimiter, is_blank, split_rows
from rulestream.stream.files.sheets import PARQUET, WORKBOOKS, Sheet, open_parquet, open_workbook
from rulestream.stream.files.text import TextFile
from rulestream.stream.rows import TextRow

BLOCK_CHARACTERS = 1 << 22
SAMPLE_LINES = 500
NOT_TEXT = re.compile("[\0\udc80-\udcff]")

CUT = "its compressed data stops short of its end"

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_JSON_LINES = (".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv", ".dat")
_IN_WORDS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", None: "spaces"}
_WITH_SHEET = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, WORKBOOKS))}))#(.+)", re.IGNORECASE)
_EXCEL_DELIMITER = re.compile(r"sep=(.)\n", re.IGNORECASE)


class File:
    """A text file, a workbook or Parquet, open for reading. The path `book.xlsx#Orders` names one sheet."""

    def __init__(self, path: str, encoding: str = "utf-8", delimiter: str | None = None) -> None:
        self.name = "standard input" if path == "-" else path
        path, sheet = match.groups() if (match := _WITH_SHEET.fullmatch(path)) else (path, None)
        self.identity = str(Path(path).resolve()) if path != "-" and Path(path).is_file() else None
        """What a model remembers its position under. A pipe has none: whatever it brings is new."""
        self._suffix = next((s for s in reversed(Path(path.lower()).suffixes) if s not in _COMPRESSED), "")
        self._chosen_delimiter = delimiter and {"tab": "\t", r"\t": "\t", "space": " "}.get(delimiter, delimiter)
        if self._chosen_delimiter and len(self._chosen_delimiter) > 1:
            raise UsageError(f"a delimiter is one character, 'tab' or 'space', not {delimiter!r}")
        self._sheet = self._open_sheet(path, sheet)
        self.text = TextFile(path, encoding)
        self._blocks = self._guarded(self._sheet.blocks if self._sheet else self.text.blocks(BLOCK_CHARACTERS))
        self._first = next(self._blocks, [])
        if len(self._first) == 1:
            self._check_complete()
        self.header = self._sheet.header if self._sheet else None
        """The columns' names, where the file keeps them apart from its rows."""
        if self._sheet:
            self.is_json, self._chosen_delimiter = self._sheet.nested, ","
            self.identity = self.identity and self.identity + (f"#{self._sheet.name}" if self._sheet.name else "")
        else:
            self._inspect_text(encoding)

    def _open_sheet(self, path: str, sheet: str | None) -> Sheet | None:
        with self._reading():
            if self._suffix in WORKBOOKS:
                return open_workbook(path, sheet)
            return open_parquet(path) if self._suffix in PARQUET else None

    def _inspect_text(self, encoding: str) -> None:
        if any("\0" in line for line in self._first[:1]) or sum("\0" in line for line in self.sample) > 10:
            raise RulestreamError(
                f"{self.name} is not {encoding} text; give its `encoding`, which is utf-16 for Excel's Unicode text, "
                "or for a workbook or Parquet, a name that ends in .xlsx or .parquet"
            )
        if self._first and (declared := _EXCEL_DELIMITER.fullmatch(self._first[0])):
            self._first[0], self._chosen_delimiter = "\n", self._chosen_delimiter or declared[1]
        self.is_json = self._looks_like_json()
        if self.is_json and (self._suffix not in _JSON_LINES or self._opens_json()):
            self._split_json_value()

    @property
    def sample(self) -> list[str]:
        return self._first[:SAMPLE_LINES]

    @property
    def is_empty(self) -> bool:
        return all(map(str.isspace, self._first))

    @cached_property
    def delimiter(self) -> Delimiter:
        if self._chosen_delimiter:
            return None if self._chosen_delimiter == " " else self._chosen_delimiter
        return find_delimiter([line for line in self.sample if not line.isspace()], self._suffix)

    @property
    def layout(self) -> str | None:
        """The sheet or the delimiter, in words."""
        if self._sheet:
            return self._sheet.name and f"sheet {self._sheet.name}"
        return None if self.is_json else f"split at {_IN_WORDS.get(self.delimiter, repr(self.delimiter))}"

    def blocks(self) -> Iterator[list[str]]:
        """All the lines, each with its line feed, a few megabytes at a time."""
        yield from self.blocks_so_far()
        self._check_complete()

    def blocks_so_far(self) -> Iterator[list[str]]:
        """All the lines that can be read, even of a compressed file that is still being written."""
        yield self._first
        yield from self._blocks

    def _check_complete(self) -> None:
        if self.text.is_cut:
            raise RulestreamError(f"cannot read {self.name}: {CUT}")

    def split(self, lines: list[str], more: bool = False) -> Split:
        return self._sheet.split(lines) if self._sheet else split_rows(lines, self.delimiter, more)

    def sample_rows(self) -> list[TextRow]:
        return self._with_header(self.split(self.sample).rows)

    def rows(self) -> list[TextRow]:
        """The whole of a small file that is of no use in part."""
        lines = [line for block in self.blocks() for line in block]
        rows, _, misquoted, *_ = self.split(lines)
        if faulty := misquoted or [number for number, line in enumerate(lines) if NOT_TEXT.search(line)]:
            raise RulestreamError(f"line {faulty[0] + 1} of {self.name} has a stray quote, or is not UTF-8 text")
        return self._with_header(rows)

    def _with_header(self, rows: list[TextRow]) -> list[TextRow]:
        return [row for row in (self.header or [], *rows) if not is_blank(row)]

    def sample_values(self) -> list[Any]:
        return [_json_value(line) for line in self.sample if not line.isspace()]

    def _looks_like_json(self) -> bool:
        lines = [line.strip() for line in self.sample if not line.isspace()][:20]
        if self._suffix in (".json", *_JSON_LINES) or self._opens_json():
            return True
        enough = all if self._suffix in _DELIMITED else any
        return bool(lines) and enough(_is_record(_json_value(line)) for line in lines)

    def _opens_json(self) -> bool:
        return next((line.strip() for line in self.sample if not line.isspace()), "") in ("[", "{")

    def _is_one_value(self, values: list[Any]) -> bool:
        spans_lines = self._opens_json() or "".join(self._first[:1]).rstrip().endswith(",")
        return spans_lines and sum(map(_is_record, values)) <= len(values) / 2

    def _split_json_value(self) -> None:
        """Where the whole file is one JSON value, make a line of it, or of each record in it."""
        values = self.sample_values()
        if len(values) != 1 and values and _is_record(values[0]):
            return
        self._first = [line for block in self.blocks_so_far() for line in block]
        text = "".join(self._first)
        whole = _json_value(text)
        holds_records = isinstance(whole, list) and any(map(_is_record, whole[:1]))
        if holds_records or (_is_record(whole) and len(values) > 1):
            self._first = [orjson.dumps(value).decode() + "\n" for value in (whole if holds_records else [whole])]
            self.text.ends_mid_line = False
        elif whole is None and self._is_one_value(values):  # its last line may pass for a record, but no other
            with self._reading():
                self._check_complete()
                orjson.loads(text.encode(errors="surrogateescape"))

    def _guarded(self, blocks: Iterator[list[str]]) -> Iterator[list[str]]:
        with self._reading():
            yield from blocks

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except RulestreamError:
            raise
        except Exception as error:  # each decompressor and reader has an error of its own
            raise RulestreamError(f"cannot read {self.name}: {getattr(error, 'strerror', None) or error}") from None


def _is_record(value: Any) -> bool:
    return isinstance(value, list | dict)


def _json_value(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
