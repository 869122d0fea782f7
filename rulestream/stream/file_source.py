"""The records of a file as chunks, starting after the lines that a model has already learned."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from rulestream.errors import RulestreamError, UsageError
from rulestream.stream.delimited import find_header, is_blank
from rulestream.stream.files import NOT_TEXT, File
from rulestream.stream.margins import ends_with_totals, starts_with_title, starts_with_units
from rulestream.stream.records import Chunk, Decoded, Format, Header, Lines, Message

_MARKS = frozenset(["", "0", "1", "true", "false"])


class FileSource:
    """Creating one checks that the file is in the format, so that a wrong file is refused before anything changes.

    A position is a number of lines with their digest: a file that has grown still starts with them.
    """

    def __init__(self, file: File, format: Format[Any], position: dict[str, Any] | None = None) -> None:
        self.file, self.format = file, format
        self.lines_before = position["lines"] if position else 0
        self.on_progress: Callable[[], None] = lambda: None
        """Called after each block of lines, even where the chunks are held back to be joined."""
        self._lines, self._digest = 0, hashlib.sha256()
        self._blocks = file.blocks()
        format.look_at(file)
        self._header, self._header_line = self._find_header()
        self._pending: list[str] = []
        if position and position["lines"]:
            self._skip(position)
        else:
            self._check_format()
            self._check_baskets()

    @property
    def lines_read(self) -> int:
        return int(self._lines - self.lines_before)

    @property
    def understood(self) -> str:
        """What was settled from the file itself, so that the user can see a wrong guess."""
        habits = self.format.habits
        parts = [
            self.format.settings.format,
            self.file.layout,
            f"header on line {self._header_line + 1}" if self._header_line > 0 else None,
            {"dmy": "days before months", "mdy": "months before days"}.get(habits.get("dates", "")),
            "decimal commas" if habits.get("decimal") == "comma" else None,
        ]
        return ", ".join(filter(None, parts))

    def __iter__(self) -> Iterator[Chunk]:
        if self.file.is_empty:
            return
        if self.file.is_json or not self.format.grouped:
            yield from self._chunks()
        elif parts := list(map(self._without_text, self._chunks())):
            batches = [part.batch for part in parts]
            places: Any = np.concatenate([part.places for part in parts])
            starts = self.format.starts(batches)
            yield replace(
                parts[-1],
                batch=self.format.join(batches),
                rejects=[reject for part in parts for reject in part.rejects],
                skipped=sum(part.skipped for part in parts),
                places=places if starts is None else places[starts],
            )

    def _without_text(self, chunk: Chunk) -> Chunk:
        """A file that is committed whole is not held in memory as text too."""
        assert isinstance(chunk.origin, Lines)
        places: Any = np.array(chunk.places, np.int64) + chunk.origin.before
        return replace(chunk, origin=Lines(self.file.name), places=places)

    def _chunks(self) -> Iterator[Chunk]:
        lines = self._pending or next(self._blocks, [])
        while lines:
            following = next(self._blocks, [])
            chunk, used = self._decode(lines, more=bool(following))
            self._advance(lines[:used])
            if self.file.identity:
                chunk.positions[self.file.identity] = {"lines": self._lines, "digest": self._digest.hexdigest()}
            self.on_progress()
            yield chunk
            lines = lines[used:] + following

    def _advance(self, lines: list[str]) -> None:
        self._lines += len(lines)
        self._digest.update(_bytes("".join(lines)))

    def _skip(self, position: dict[str, Any]) -> None:
        for block in self._blocks:
            wanted = position["lines"] - self._lines
            self._advance(block[:wanted])
            if len(block) >= wanted:
                self._pending = block[wanted:]
                break
        if self._digest.hexdigest() != position["digest"]:
            raise RulestreamError(
                f"{self.file.name} has changed since its first {position['lines']:,} lines were learned; "
                "if all its records are new, add --again, else learn it into a new model"
            )

    def _find_header(self) -> tuple[Header, int]:
        columns = None if self.file.is_json or self.file.is_empty else self.format.columns()
        if columns is None:
            return Header([], self.file.delimiter), -1
        rows, starts = ([self.file.header], [-1]) if self.file.header else self.file.split(self.file.sample)[:2]
        if (found := find_header(rows, columns)) is None:
            likely = Header(rows[find_header(rows, []) or 0] if rows else [])
            missing = ", ".join(repr(name) for name in columns if likely.find(name) is None)
            raise RulestreamError(f"{self.file.name} has no column {missing}; it has {', '.join(likely.names):.300}")
        return Header(rows[found], self.file.delimiter), starts[found]

    def _check_format(self) -> None:
        lines = self.file.sample
        if self.file.is_empty:
            return
        with suppress(UsageError):  # such as doubtful dates, which the lines after the sample may settle
            chunk, _ = self._decode(lines, more=False)
            if chunk.rejects and not len(chunk.batch) and not chunk.skipped:
                first = chunk.rejects[0]
                renaming = "; --key, --item and --time name other fields" if first.reason.endswith("is missing") else ""
                raise RulestreamError(
                    f"{self.file.name} is not in the {self.format.settings.format} format "
                    f"(line {first.position}: {first.reason}){renaming}"
                )

    def _check_baskets(self) -> None:
        """Any row passes for a basket, so the format cannot tell a wrong one by itself."""
        if self.format.settings.format != "baskets" or self.file.is_json:
            return
        rows = self.file.sample_rows()
        marks = {cell.strip().lower() for row in rows[1:] for cell in row}
        if marks and marks <= _MARKS and len(rows[0]) > 2 and _MARKS.isdisjoint(filter(None, rows[0])):
            raise RulestreamError(f"{self.file.name} has a column for each item, not a list; give --format table")
        if not self.file.header and starts_with_title(rows):
            self.format.notes.add(
                f"The first basket of {self.file.name} ({', '.join(filter(None, rows[0])):.60}) shares no item with "
                "those after it. If it is a title or a header, remove it and learn into a new model."
            )

    def _decode(self, lines: list[str], more: bool) -> tuple[Chunk, int]:
        decoded, starts, problems, used = (
            self._decode_json(lines) if self.file.is_json else self._decode_rows(lines, more)
        )
        problems |= {starts[index]: reason for index, reason in decoded.problems.items()}
        origin, places = Lines(self.file.name, self._lines, _bytes("".join(lines))), decoded.behind(starts)
        rejects = [origin.reject(line, reason) for line, reason in sorted(problems.items())]
        gaps = (
            [place for place, line in enumerate(sorted({*starts, *problems})) if line in problems] if problems else []
        )
        skipped, habits = len(decoded.skipped), self.format.habits
        return Chunk(decoded.batch, {}, rejects, skipped, gaps, habits, origin=origin, places=places), used

    def _decode_json(self, lines: list[str]) -> tuple[Decoded[Any], Sequence[int], dict[int, str], int]:
        starts = [index for index, line in enumerate(lines) if not line.isspace()]
        messages = [Message(_bytes(lines[index][:-1])) for index in starts]
        decoded, times = self.format.from_messages(messages), self.format.read_time
        if times.unsettled and not times.order:  # unlike a lone message, a file can show the order of day and month
            times.settle_order(times.unsettled.values())
            decoded = self.format.from_messages(messages) if decoded.problems else decoded
        return decoded, starts, {}, len(lines)

    def _decode_rows(self, lines: list[str], more: bool) -> tuple[Decoded[Any], Sequence[int], dict[int, str], int]:
        rows, starts, misquoted, used = self.file.split(lines, more)
        first = self._header_line + 1 - self._lines
        problems = dict.fromkeys((line for line in misquoted if line >= first), "its quotes do not pair up")
        text = "".join(lines)
        if "\0" in text or (not text.isascii() and NOT_TEXT.search(text)):
            spoilt = (start for start, row in zip(starts, rows, strict=True) if NOT_TEXT.search("".join(row)))
            problems |= dict.fromkeys(spoilt, "it holds bytes that are not text; another encoding needs --encoding")
        header, keeps_empty = self._header.cells, self.format.keeps_empty_rows
        # Most blocks hold only records, which shows without a loop over their rows.
        if first > 0 or problems or header in rows or not (all(rows) and all(map(str.strip, map(itemgetter(0), rows)))):
            kept = [
                index
                for index, (start, row) in enumerate(zip(starts, rows, strict=True))
                if start >= first and start not in problems and row != header
                if not is_blank(row) or (keeps_empty and len(row) > 1)
            ]
            rows, starts = [rows[index] for index in kept], [starts[index] for index in kept]
        if self._header_line >= 0:
            if rows and not more and ends_with_totals(rows):
                problems[starts[-1]], rows, starts = "it holds totals, and is no record", rows[:-1], starts[:-1]
            if rows and first > 0 and starts_with_units(rows):
                problems[starts[0]], rows, starts = "it holds units, and is no record", rows[1:], starts[1:]
        return self.format.from_rows(rows, self._header), starts, problems, used


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
