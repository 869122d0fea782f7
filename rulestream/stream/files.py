"""A text file or standard input, opened once and read forwards, so that a pipe serves as well as a file on disk."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
from xopen import xopen

from rulestream.errors import RulestreamError, UsageError
from rulestream.stream.delimited import Delimiter, find_delimiter, is_blank, split_rows
from rulestream.stream.records import Row

BLOCK_CHARACTERS = 1 << 22
SAMPLE_LINES = 500
NOT_TEXT = re.compile("[\0\udc80-\udcff]")

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_JSON_LINES = (".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv", ".dat")
_EXCEL_DELIMITER = re.compile(r"sep=(.)\n", re.IGNORECASE)


class File:
    def __init__(self, path: str, encoding: str = "utf-8", delimiter: str | None = None) -> None:
        self.name = "standard input" if path == "-" else path
        self.identity = str(Path(path).resolve()) if path != "-" and Path(path).is_file() else None
        """What a model remembers its position under. A pipe has none: whatever it brings is new."""
        self._suffix = next((s for s in reversed(Path(path.lower()).suffixes) if s not in _COMPRESSED), "")
        self._blocks = _read_blocks(path, self.name, encoding)
        self._first = next(self._blocks, [])
        self._chosen_delimiter = delimiter and {"tab": "\t", r"\t": "\t", "space": " "}.get(delimiter, delimiter)
        if self._chosen_delimiter and len(self._chosen_delimiter) > 1:
            raise UsageError(f"a delimiter is one character, 'tab' or 'space', not {delimiter!r}")
        if any("\0" in line for line in self._first[:1]) or sum("\0" in line for line in self.sample) > 10:
            raise RulestreamError(f"{self.name} is not {encoding} text; if it is in another encoding, give --encoding")
        if self._first and (declared := _EXCEL_DELIMITER.fullmatch(self._first[0])):
            self._first[0], self._chosen_delimiter = "\n", self._chosen_delimiter or declared[1]
        self.is_json = self._looks_like_json()
        if self.is_json and (self._suffix not in _JSON_LINES or self._opens_json()):
            self._unfold_json()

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

    def blocks(self) -> Iterator[list[str]]:
        """All the lines, each with its line feed, a few megabytes at a time."""
        yield self._first
        yield from self._blocks

    def sample_rows(self) -> list[Row]:
        return [row for row in split_rows(self.sample, self.delimiter).rows if not is_blank(row)]

    def rows(self) -> list[Row]:
        """The whole of a small file that is of no use in part."""
        lines = [line for block in self.blocks() for line in block]
        rows, _, misquoted, _ = split_rows(lines, self.delimiter)
        if faulty := misquoted or [number for number, line in enumerate(lines) if NOT_TEXT.search(line)]:
            raise RulestreamError(f"line {faulty[0] + 1} of {self.name} has a stray quote, or is not UTF-8 text")
        return [row for row in rows if not is_blank(row)]

    def sample_values(self) -> list[Any]:
        return [_json_value(line) for line in self.sample if not line.isspace()]

    def _looks_like_json(self) -> bool:
        lines = [line.strip() for line in self.sample if not line.isspace()][:20]
        if self._suffix in (".json", *_JSON_LINES) or self._opens_json():
            return True
        enough = all if self._suffix in _DELIMITED else any
        return bool(lines) and enough(isinstance(_json_value(line), list | dict) for line in lines)

    def _opens_json(self) -> bool:
        return next((line.strip() for line in self.sample if not line.isspace()), "") in ("[", "{")

    def _unfold_json(self) -> None:
        """Where the whole file is one JSON value, make a line of it, or of each record in it."""
        values = self.sample_values()
        if len(values) != 1 and sum(isinstance(value, list | dict) for value in values[:1]):
            return
        self._first = [line for block in self.blocks() for line in block]
        whole = _json_value("".join(self._first))
        holds_records = isinstance(whole, list) and any(isinstance(value, list | dict) for value in whole[:1])
        if isinstance(whole, list | dict):
            self._first = [orjson.dumps(value).decode() + "\n" for value in (whole if holds_records else [whole])]


def _json_value(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None


def _read_blocks(path: str, name: str, encoding: str) -> Iterator[list[str]]:
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    try:
        # Bytes that do not decode are kept, so that they cost only the line that holds them.
        with xopen(path, "rt", threads=0, encoding=codec, errors="surrogateescape") as text:
            while lines := text.readlines(BLOCK_CHARACTERS):
                if not lines[-1].endswith("\n"):
                    lines[-1] += "\n"
                yield lines
    except Exception as error:  # each decompressor has an error of its own
        raise RulestreamError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
