"""How far a file has been learned: a number of lines with their digest. A file that has grown still starts with them.

A last line without a line feed, or the lines after a quote that is never closed, are the file's unterminated
tail. A finished one looks like a half-written one, so it is learned, and taken back if the file shows that it went on.
"""

import hashlib
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple
from zlib import crc32

from rulestream.stream.files.text import NO_CHARACTER, readable_start, to_bytes

FilePosition = dict[str, Any]


class Comparison(NamedTuple):
    """What still stands of an earlier position."""

    lines: int
    """How many of the file's lines count as learned."""
    stale_tail: list[str]
    """The tail as it was learned, if it has since become something else."""


class Cursor:
    """Hands out a file's blocks, and keeps the position that is reached by the lines that it is told are read."""

    def __init__(self, blocks: Iterator[list[str]]) -> None:
        self.blocks, self.lines, self._digest = blocks, 0, hashlib.sha256()

    def advance(self, text: bytes, lines: int) -> FilePosition:
        self.lines += lines
        self._digest.update(text)
        return {"lines": self.lines, "digest": self._digest.hexdigest()}

    def advance_over_tail(self, lines: list[str], tail_from: int, in_quote: bool) -> FilePosition:
        """Advance over the last lines, of which those from an index on are the tail."""
        last = readable_start(lines[-1])
        end = {"after": self.lines + tail_from, "length": len(last) - 1, "in_quote": in_quote}
        return self.advance(to_bytes("".join([*lines[:-1], last])), len(lines)) | {"open": end}

    def skip_to(self, line: int, kept: list[list[str]] | None = None) -> None:
        """Advance to this line, and add the blocks that are passed to `kept`."""
        while self.lines < line and (block := next(self.blocks, None)):
            passed, rest = block[: line - self.lines], block[line - self.lines :]
            self.advance(to_bytes("".join(passed)), len(passed))
            if kept is not None:
                kept.append(passed)
            if rest:
                self.blocks = chain([rest], self.blocks)

    def compare(self, position: FilePosition) -> Comparison | None:
        """Look ahead to an earlier position, not before the start of its tail. None if its lines have changed."""
        count, end, blocks = position["lines"] - self.lines, position.get("open"), list[list[str]]()
        while sum(map(len, blocks)) <= count and (block := next(self.blocks, None)):
            blocks.append(block)
        self.blocks = chain(blocks, self.blocks)
        lines = list(islice(chain.from_iterable(blocks), count + 1))
        digest = self._digest.copy()
        digest.update(to_bytes("".join(lines[: count - 1] if end else lines[:count])))
        if not end:
            return Comparison(position["lines"], []) if digest.hexdigest() == position["digest"] else None
        last = lines[count - 1] if len(lines) >= count else "\n"
        text, length = last[:-1], end["length"]
        for begun in (f"{text[:length]}\n", f"{text[: length - 1]}{NO_CHARACTER}\n"):
            attempt = digest.copy()
            attempt.update(to_bytes(begun))
            if attempt.hexdigest() != position["digest"]:
                continue
            if (
                begun == readable_start(last)
                and not (end["in_quote"] and len(lines) > count)
                and "held_back" not in end
            ):
                return Comparison(position["lines"], [])
            return Comparison(end["after"], [*lines[end["after"] - self.lines : count - 1], begun])
        return None


def checksum(name: str) -> int:
    """What a position holds in place of a name, which would outlive the window there."""
    return crc32(to_bytes(name))
