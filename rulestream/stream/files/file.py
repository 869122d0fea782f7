"""A file or standard input as lines, opened once and read forwards, so that a pipe serves as well as a file on disk."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from rulestream.errors import RulestreamError, UsageError
from rulestream.stream.files.arff import Arff, is_arff
from rulestream.stream.files.delimited import Delimiter, Split, find_delimiter, is_blank, split_rows
from rulestream.stream.files.extractions import fixed_syntax
from rulestream.stream.files.neo4j import neo4j_syntax
from rulestream.stream.files.rdf import RdfDocument, rdf_syntax
from rulestream.stream.files.sheets import PARQUET, WORKBOOKS, Sheet, open_parquet, open_workbook, parquet_parts
from rulestream.stream.files.spmf import spmf_syntax
from rulestream.stream.files.syntax import Blocks, Syntax
from rulestream.stream.files.text import TextFile
from rulestream.stream.rows import TextRow

BLOCK_CHARACTERS = 1 << 22
SAMPLE_LINES = 500
SURVEY_LINES = 5000
"""A longer sample, where it matters which values come again."""
NOT_TEXT = re.compile("[\0\udc80-\udcff]")

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_JSON_LINES = (".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv", ".dat")
_IN_WORDS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", None: "spaces"}
_WITH_SHEET = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, WORKBOOKS))}))#(.+)", re.IGNORECASE)
_HEADER_LINES = 10
_FENCE = re.compile(r"```\w*\s*")
_EXCEL_DELIMITER = re.compile(r"sep=(.)\n", re.IGNORECASE)


class File:
    """A text file, a workbook, or a file or folder of Parquet, open for reading. `book.xlsx#Orders` names one sheet."""

    def __init__(
        self,
        path: str,
        encoding: str = "utf-8",
        delimiter: str | None = None,
        skip: int | None = None,
        columns: str | None = None,
        is_plain: bool = False,
    ) -> None:
        """`is_plain` says that text is taken as it stands, and not in a syntax such as Turtle's."""
        self.name = "standard input" if path == "-" else path
        path, title = match.groups() if (match := _WITH_SHEET.fullmatch(path)) else (path, None)
        self.parts = parquet_parts(path) if path != "-" and Path(path).is_dir() else []
        self.identity = str(Path(path).resolve()) if path != "-" and (self.parts or Path(path).is_file()) else None
        """What a model remembers its position under. A pipe has none: whatever it brings is new."""
        self._samples: dict[tuple[int, int | None], list[TextRow]] = {}
        self.skip = skip
        """How many lines at the top are neither header nor records, if that has been said or found."""
        self.suffix = next((s for s in reversed(Path(path.lower()).suffixes) if s not in _COMPRESSED), "")
        self._chosen_delimiter = delimiter and {"tab": "\t", r"\t": "\t", "space": " "}.get(delimiter, delimiter)
        if self._chosen_delimiter and len(self._chosen_delimiter) > 1:
            raise UsageError(f"a delimiter is one character, 'tab' or 'space', not {delimiter!r}")
        sheet = self._open_sheet(path, title)
        self.syntax: Syntax | None = sheet
        self.text = TextFile(path, encoding)
        self._start(sheet.lines if sheet else self.text.blocks(BLOCK_CHARACTERS))
        if len(self._first) == 1:
            self._check_complete()
        if sheet:
            self.is_json, self._chosen_delimiter = sheet.nested, ","
            self.identity = self.identity and self.identity + (f"#{sheet.title}" if sheet.title else "")
        else:
            self._inspect_text(encoding, is_plain)
        self.header = self.syntax.header if self.syntax else None
        """The columns' names, where they are not among the rows."""
        if (columns or skip) and (self.is_json or (columns and self.header)):
            raise UsageError(f"`columns` and `skip` do not apply to {self.name}, which has a layout of its own")
        if columns:
            self.header = columns.split(",")

    def _start(self, blocks: Blocks) -> None:
        self._blocks = self._guarded(blocks)
        self._first = next(self._blocks, [])

    def _open_sheet(self, path: str, title: str | None) -> Sheet | None:
        with self._reading():
            if self.suffix in WORKBOOKS:
                return open_workbook(path, title)
            return open_parquet(self.parts or [path]) if self.parts or self.suffix in PARQUET else None

    def _inspect_text(self, encoding: str, is_plain: bool) -> None:
        if self._first and self._first[0].startswith("version https://git-lfs."):
            raise RulestreamError(f"{self.name} only points to a file in Git LFS; fetch that with git lfs pull")
        self._blank_wrappers()
        with self._reading():
            self.syntax = None if is_plain else self._find_syntax()
        if self.syntax:
            self.is_json = False
            self._start(self.syntax.blocks(chain([self._first], self._blocks)))
            return
        if any("\0" in line for line in self._first[:1]) or sum("\0" in line for line in self.sample) > 10:
            raise RulestreamError(
                f"{self.name} is not {encoding} text; give its `encoding`, which is utf-16 for Excel's Unicode text, "
                "or for a workbook or Parquet, a name that ends in .xlsx or .parquet"
            )
        self.is_json = self._looks_like_json()
        if self.is_json and (self.suffix not in _JSON_LINES or self._opens_json()):
            self._split_json_value()

    def _blank_wrappers(self) -> None:
        """Excel may name its delimiter on the first line, and a language model puts its answer in a Markdown fence."""
        lines = self._first
        if lines and (declared := _EXCEL_DELIMITER.fullmatch(lines[0])):
            lines[0], self._chosen_delimiter = "\n", self._chosen_delimiter or declared[1]
        elif lines and _FENCE.fullmatch(lines[0]):
            self._first = ["\n" if _FENCE.fullmatch(line) else line for line in lines]

    def _find_syntax(self) -> Syntax | None:
        """By the file's name or its first lines."""
        sample = self.sample
        if self.suffix in (".json", *_JSON_LINES):
            return None
        if is_arff(sample, self.suffix):
            while not any(line.lstrip().lower().startswith("@data") for line in self._first):
                if not (block := next(self._blocks, None)):
                    break
                self._first += block
            arff = Arff(self._first)
            self.skip = arff.header_lines
            return arff
        rdf = rdf_syntax(sample, self.suffix, self.identity)
        return rdf or self._find_neo4j() or fixed_syntax(sample) or spmf_syntax(self._first)

    def _find_neo4j(self) -> Syntax | None:
        """Its header may have a title above it."""
        for number, line in enumerate(self.top(_HEADER_LINES)):
            delimiter = self._chosen_delimiter or max(",;\t|", key=line.count)
            if syntax := neo4j_syntax(next(iter(split_rows([line], delimiter).rows), []), delimiter):
                self.skip = number or self.skip
                return syntax
        return None

    def take_as(self, format: str | None) -> None:
        """Another format than its syntax suggests may read the plain rows of a delimited file, but of no other."""
        if not (self.syntax and self.syntax.formats and format) or format in self.syntax.formats:
            return
        if not self.syntax.is_delimited:
            raise UsageError(f"{self.name} is {self.syntax.name}, and holds {self.syntax.formats[0]}, not {format}")
        self.syntax = self.header = None
        self._samples.clear()
        self.__dict__.pop("delimiter", None)

    @property
    def is_exact(self) -> bool:
        return bool(self.syntax and self.syntax.is_exact)

    @property
    def is_cut(self) -> bool:
        return self.text.is_cut or bool(self.syntax and self.syntax.is_cut)

    @property
    def ends_mid_line(self) -> bool:
        """Whether more text could change the last line. Both are known once the last block has been read."""
        return self.syntax.is_cut if isinstance(self.syntax, RdfDocument) else self.text.ends_mid_line

    @property
    def sample(self) -> list[str]:
        return self.top(SAMPLE_LINES)

    def top(self, lines: int) -> list[str]:
        """So many of the first lines, at most a block of them, after blank ones in place of those to skip."""
        skip = min(self.skip or 0, len(self._first))
        return ["\n"] * skip + self._first[skip : skip + lines]

    @property
    def is_empty(self) -> bool:
        return all(map(str.isspace, self._first))

    @cached_property
    def delimiter(self) -> Delimiter:
        if self.syntax and not self._chosen_delimiter:
            return ","
        if self._chosen_delimiter:
            return None if self._chosen_delimiter == " " else self._chosen_delimiter
        return find_delimiter([line for line in self.sample if not line.isspace()], self.suffix)

    @property
    def layout(self) -> str | None:
        """The sheet or the delimiter, in words."""
        if self.syntax:
            return self.syntax.name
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
        if self.is_cut:
            raise RulestreamError(f"cannot read {self.name}: {self.why_cut}")

    @property
    def why_cut(self) -> str:
        return "its compressed data stops short of its end" if self.text.is_cut else "the file ends within a statement"

    def split(self, lines: list[str], more: bool = False) -> Split:
        return self.syntax.split(lines, more) if self.syntax else split_rows(lines, self.delimiter, more)

    def sample_rows(self, lines: int = SAMPLE_LINES) -> list[TextRow]:
        """The first rows that are not blank, after any header that the file keeps apart."""
        if (lines, self.skip) not in self._samples:
            self._samples[lines, self.skip] = self._with_header(self.split(self.top(lines)).rows)
        return self._samples[lines, self.skip]

    def line_of_row(self, index: int) -> int:
        """How many lines come before one of the `sample_rows`."""
        split = self.split(self.sample)
        starts = [start for start, row in zip(split.starts, split.rows, strict=True) if not is_blank(row)]
        return starts[index] if index < len(starts) else split.used

    def has_gap_after(self, rows: int) -> bool:
        """Whether there are blank lines after so many rows, and not after the next."""
        before, at, after = map(self.line_of_row, (rows - 1, rows, rows + 1))
        return at - before > 1 and after - at == 1

    def rows(self) -> list[TextRow]:
        """The whole of a small file that is of no use in part."""
        lines = [line for block in self.blocks() for line in block]
        rows, _, problems, *_ = self.split(lines)
        if faulty := list(problems) or [number for number, line in enumerate(lines) if NOT_TEXT.search(line)]:
            raise RulestreamError(f"line {faulty[0] + 1} of {self.name} has a stray quote, or is not UTF-8 text")
        return self._with_header(rows)

    def _with_header(self, rows: list[TextRow]) -> list[TextRow]:
        return [row for row in (self.header or [], *rows) if not is_blank(row)]

    def sample_values(self) -> list[Any]:
        return [_json_value(line) for line in self.sample if not line.isspace()]

    def _looks_like_json(self) -> bool:
        lines = [line.strip() for line in self.sample if not line.isspace()][:20]
        if self.suffix in (".json", *_JSON_LINES) or self._opens_json():
            return True
        enough = all if self.suffix in _DELIMITED else any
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
