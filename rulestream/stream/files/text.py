"""A text file as blocks of lines. Its writer may not have finished, so its end is told as it was found."""

import codecs
from collections.abc import Iterator
from io import BufferedIOBase, FileIO, TextIOWrapper
from typing import Any

from xopen import xopen

NO_CHARACTER = "\udc80"
"""Stands for the part of a character, or of a compressed block, that a file ends with."""

_UNDECODED = "\0" + "".join(map(chr, range(0xDC80, 0xDD00)))


def _keep_bytes(error: Any) -> tuple[str, int]:
    """An error handler like surrogateescape, which gives up on the bytes below 128 that UTF-16 has."""
    return "".join(chr(0xDC80 | byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error("rulestream.keep", _keep_bytes)


class TextFile:
    def __init__(self, path: str, encoding: str) -> None:
        self._path, self._codec = path, "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
        self.ends_mid_line = False
        self.is_cut = False
        """Whether compressed data stopped short of its end. Both are known once the last block has been read."""

    def blocks(self, characters: int) -> Iterator[list[str]]:
        """Every line gets a line feed. Bytes that do not decode are kept, so that they cost only their line."""
        with xopen(self._path, "rb", threads=0) as file:
            unpacked = _TruncatedStream(file)
            is_plain = isinstance(getattr(file, "raw", None), FileIO)
            binary: Any = file if is_plain else unpacked
            with TextIOWrapper(binary, self._codec, "rulestream.keep") as text:
                while not self.ends_mid_line and ((lines := text.readlines(characters)) or unpacked.is_cut):
                    lines = lines or [""]
                    if "".join(lines).count("\n") < len(lines):
                        # What a writer has added since is the rest of this line, and is left for the next reading.
                        end = next(index for index, line in enumerate(lines) if not line.endswith("\n"))
                        lines[end:] = [lines[end] + (f"{NO_CHARACTER}\n" if unpacked.is_cut else "\n")]
                        self.ends_mid_line, self.is_cut = True, unpacked.is_cut
                    yield lines


class _TruncatedStream(BufferedIOBase):
    """What a decompressor gives before it runs out of data."""

    def __init__(self, file: Any) -> None:
        self._file, self.is_cut = file, False

    def readable(self) -> bool:
        return True

    def read1(self, size: int = -1) -> bytes:
        try:
            return b"" if self.is_cut else bytes(self._file.read1(size))
        except EOFError:
            self.is_cut = True
            return b""


def readable_start(line: str) -> str:
    """An unfinished line, without what would not be the start of the finished one."""
    whole_characters = line[:-1].rstrip(_UNDECODED)
    return line if len(whole_characters) == len(line) - 1 else f"{whole_characters}{NO_CHARACTER}\n"


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
