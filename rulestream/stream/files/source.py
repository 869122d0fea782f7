"""The records of a file as chunks, starting after the lines that a model has already learned."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from rulestream.errors import RulestreamError, UsageError
from rulestream.stream.base import Format, GroupedFormat, Source
from rulestream.stream.changes import unwrapped
from rulestream.stream.chunks import Chunk, Lines, UnterminatedTail
from rulestream.stream.decoders.json import JSON
from rulestream.stream.files.cursor import Cursor, FilePosition
from rulestream.stream.files.delimited import find_header, is_blank
from rulestream.stream.files.file import NOT_TEXT, File
from rulestream.stream.files.text import to_bytes
from rulestream.stream.files.units_and_totals import ends_with_totals, starts_with_units
from rulestream.stream.paths import fields_hint, root_of
from rulestream.stream.records import Decoded, Message, MissingField
from rulestream.stream.rows import Header, TextRow


class _Block(NamedTuple):
    """Decoded lines. `starts` has the line of each row that the format saw, and `problems` is by line."""

    decoded: Decoded[Any]
    starts: Sequence[int]
    problems: dict[int, str]
    used: int
    last_start: int
    """The first line of the last row, if more text could make that row another."""
    unclosed: int | None = None


class FileSource(Source):
    """The records of one file. A file that is not in the format is refused at once, before anything changes.

    Reading goes on from `position`, or from the earlier line `redo_from`, if the lines up to `position` are unchanged.
    """

    def __init__(
        self, file: File, format: Format[Any], position: FilePosition | None = None, redo_from: int | None = None
    ) -> None:
        self.file, self.format = file, format
        self.on_progress: Callable[[], None] = lambda: None
        """Called after each block of lines, even where the chunks are held back to be joined."""
        self._cursor = Cursor(file.blocks_so_far())
        self._json_columns = self._columns_with_json()
        if not self._json_columns:
            file.take_as(format.settings.format)
            format.inspect_file(file)
        self._header, self._header_line = self._find_header()
        self._replaces = isinstance(format, GroupedFormat) and format.replaces
        position = None if format.is_repeatable else position
        self.position, self.lines_before, self._stale_tail = position, 0, list[str]()
        self._earlier: list[list[str]] = []
        if position and position["lines"]:
            self._resume(position, redo_from)
        if not self.lines_before:
            self._check_format()
            format.check_new_file(file)

    @property
    def lines_read(self) -> int:
        return self._cursor.lines - self.lines_before

    @property
    def replaces_tail(self) -> bool:
        """Whether the file's end was half written when it was learned."""
        return bool(self._stale_tail)

    @property
    def description(self) -> str:
        """How the file was read, in words, so that the user can see a wrong guess."""
        dialect = self.format.dialect
        parts = [
            self.format.settings.format,
            self.file.layout,
            self.format.reading,
            f"header on line {self._header_line + 1}" if self._header_line > 0 else None,
            {"dmy": "days before months", "mdy": "months before days"}.get(dialect.get("dates", "")),
            "decimal commas" if dialect.get("decimal") == "comma" else None,
        ]
        return ", ".join(filter(None, parts))

    def poll(self) -> Chunk | None:
        return next(self._remaining, None)

    @cached_property
    def _remaining(self) -> Iterator[Chunk]:
        if self.file.is_empty:
            return
        if self.file.is_json or not isinstance(self.format, GroupedFormat):
            yield from self._chunks()
        elif parts := list(map(self._without_text, self._chunks())):
            whole = self._joined(parts, self.format)
            yield whole.within_limits(self.format.oversized(whole.batch))

    def _joined(self, parts: list[Chunk], format: GroupedFormat[Any]) -> Chunk:
        batches = [part.batch for part in parts]
        places: Any = np.concatenate([part.places for part in parts])
        starts, batch = format.starts(batches), format.join(batches)
        places = places if starts is None else places[starts]
        if self._replaces and (self._earlier or self._stale_tail):
            earlier, stale = self._batches(self._earlier, 0), self._batches([self._stale_tail], self.lines_before)
            was_held_back = self.position and "held_back" in self.position.get("open", {})
            batch = format.completed(batch, earlier, [] if was_held_back else stale)
            places = np.append(places, np.full(len(batch) - len(places), self.lines_before))
        return replace(
            parts[-1],
            batch=batch,
            rejects=[reject for part in parts for reject in part.rejects],
            skipped=sum(part.skipped for part in parts),
            places=places,
            withdrawn=parts[0].withdrawn,
        )

    def _without_text(self, chunk: Chunk) -> Chunk:
        """A file that is committed whole is not held in memory as text too."""
        assert isinstance(chunk.origin, Lines)
        before, end = chunk.origin.before, chunk.tail
        places: Any = np.array(chunk.places, np.int64) + before
        tail = end and end._replace(place=end.place + before)
        return replace(chunk, origin=Lines(self.file.name), places=places, tail=tail)

    def _chunks(self) -> Iterator[Chunk]:
        withdrawn = self.position if self._stale_tail else None
        blocks = self._decoded(self._cursor.blocks, self.lines_before, at_least_one=bool(withdrawn))
        for lines, block, is_last in blocks:
            tail_from = self._tail_from(block) if is_last else None
            if is_last and self.file.is_cut:
                block.problems[block.last_start] = self.file.why_cut
            origin = self._origin(lines[: block.used])
            chunk = replace(self._chunk(origin, block), withdrawn=withdrawn)
            if tail_from is None:
                position = self._cursor.advance(origin.text, block.used)
            else:
                position = self._cursor.advance_over_tail(lines, tail_from, in_quote=block.unclosed is not None)
            if self.file.identity:
                chunk.positions[self.file.identity] = position
            if self.file.identity and tail_from is not None:
                skipped = sum(block.starts[index] >= tail_from for index in block.decoded.skipped)
                chunk.tail = UnterminatedTail(tail_from, skipped, self.format.ends_with_name(self._header))
            self.on_progress()
            yield chunk
            withdrawn = None

    def _tail_from(self, block: _Block) -> int | None:
        if block.unclosed is not None:
            return block.unclosed
        return block.last_start if self.file.ends_mid_line and block.last_start < block.used else None

    def _decoded(
        self, blocks: Iterator[list[str]], before: int, at_least_one: bool = False
    ) -> Iterator[tuple[list[str], _Block, bool]]:
        """Each block's lines, what they hold, and whether it is the last. The lines that it left go to the next."""
        lines = next(blocks, [])
        while lines or at_least_one:
            following = next(blocks, [])
            block = self._decode(lines, before, more=bool(following))
            yield lines, block, not following
            lines, before, at_least_one = lines[block.used :] + following, before + block.used, False

    def _batches(self, blocks: list[list[str]], before: int) -> list[Any]:
        return [block.decoded.batch for _, block, _ in self._decoded(iter(blocks), before)]

    def _resume(self, position: FilePosition, redo_from: int | None) -> None:
        limit = position["lines"] if redo_from is None else redo_from
        kept = self._earlier if self._replaces and not self.file.is_json else None
        self._cursor.skip_to(min(limit, position["open"]["after"] if "open" in position else limit), kept)
        if not (learned := self._cursor.compare(position)):
            remedy = "to learn all its documents again" if self._replaces else "if all its records are new"
            raise RulestreamError(
                f"{self.file.name} has changed since its first {position['lines']:,} lines were learned; "
                f"{remedy}, add `again`, else learn it into a new model"
            )
        self.lines_before, self._stale_tail = min(limit, learned.lines), learned.stale_tail
        self._cursor.skip_to(self.lines_before, kept)

    def _columns_with_json(self) -> list[str]:
        """The columns of a delimited file into whose cells a path leads. Its rows are then read as messages."""
        if self.file.is_json or not self.format.paths:
            return []
        header = Header(next(iter(self.file.sample_rows()), []))
        roots = (root_of(name) for name in self.format.settings.named_fields if header.find(name) is None)
        return [root for root in roots if header.find(root) is not None]

    def _find_header(self) -> tuple[Header, int]:
        columns = None if self.file.is_json or self.file.is_empty else self._json_columns or self.format.columns()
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
        with suppress(UsageError):  # such as ambiguous dates, which the lines after the sample may explain
            chunk = self._chunk(self._origin(lines), self._decode(lines, 0, more=False))
            if chunk.rejects and not len(chunk.batch) and not chunk.skipped:
                first = chunk.rejects[0]
                is_missing = first.cause == MissingField.cause
                renaming = f"; {self.format.field_settings} name other fields" if is_missing else ""
                if is_missing and self.file.is_json:
                    renaming += fields_hint(unwrapped(self.file.sample_values()[0]))
                raise RulestreamError(
                    f"{self.file.name} is not in the {self.format.settings.format} format "
                    f"(line {first.position}: {first.reason}){renaming}"
                )

    def _origin(self, lines: list[str]) -> Lines:
        return Lines(self.file.name, self._cursor.lines, to_bytes("".join(lines)))

    def _chunk(self, origin: Lines, block: _Block) -> Chunk:
        decoded, starts = block.decoded, block.starts
        problems = {starts[index]: reason for index, reason in decoded.problems.items()} | block.problems
        rejects = [origin.reject(line, reason) for line, reason in sorted(problems.items())]
        seen = sorted({*starts, *problems}) if problems else []
        gaps = [place for place, line in enumerate(seen) if line in problems]
        skipped, places = len(decoded.skipped), decoded.per_record(starts)
        chunk = Chunk(decoded.batch, {}, rejects, skipped, gaps, self.format.dialect, origin=origin, places=places)
        return replace(chunk, unapplied=decoded.unapplied)

    def _decode(self, lines: list[str], before: int, more: bool) -> _Block:
        return self._decode_json(lines) if self.file.is_json else self._decode_rows(lines, before, more)

    def _decode_json(self, lines: list[str]) -> _Block:
        starts = [index for index, line in enumerate(lines) if not line.isspace()]
        decoded = self._read([Message(to_bytes(lines[index][:-1])) for index in starts])
        may_go_on = lines and (lines[-1].isspace() or len(starts) - 1 in decoded.problems)
        return _Block(decoded, starts, {}, len(lines), len(lines) - 1 if may_go_on else len(lines))

    def _read(self, messages: Sequence[Message]) -> Decoded[Any]:
        decoded, times = self.format.read(messages, JSON), self.format.read_time
        # Unlike a lone message, a file can show the order of day and month.
        if times.dates_without_order and not times.order:
            times.detect_order(times.dates_without_order.values())
            decoded = self.format.read(messages, JSON) if decoded.problems else decoded
        return decoded

    def _decode_rows(self, lines: list[str], before: int, more: bool) -> _Block:
        rows, starts, unread, used, unclosed = self.file.split(lines, more)
        first = max(self._header_line + 1, self.file.skip or 0) - before
        last_start = max([*starts[-1:], *unread], default=used)
        problems = {line: reason for line, reason in unread.items() if line >= first}
        text = "".join(lines)
        if "\0" in text or (not text.isascii() and NOT_TEXT.search(text)):
            for start, row in zip(starts, rows, strict=True):
                if NOT_TEXT.search("".join(row)):
                    problems[start] = "it holds bytes that are not text; another encoding needs `encoding`"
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
        return _Block(self._from_rows(rows), starts, problems, used, last_start, unclosed)

    def _from_rows(self, rows: Sequence[TextRow]) -> Decoded[Any]:
        if not self._json_columns:
            return self.format.from_rows(rows, self._header)
        records = (dict(zip(self._header.names, (cell or None for cell in row), strict=False)) for row in rows)
        return self._read([Message(json.dumps(record).encode()) for record in records])
