"""What a caller hands to a model to be read: files, or records in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike, fspath
from typing import Any

import numpy as np
import orjson

from rulestream.errors import UsageError
from rulestream.models.results import plural
from rulestream.stream.base import Format
from rulestream.stream.chunks import Chunk
from rulestream.stream.decoders.json import JSON
from rulestream.stream.files.file import SAMPLE_LINES, File
from rulestream.stream.files.source import FileSource
from rulestream.stream.formats.detection import candidates, shapes_of
from rulestream.stream.paths import root_of
from rulestream.stream.records import Message
from rulestream.stream.rows import Header, frame_rows, is_one_hot

Shapes = Callable[[], Sequence[str]]
"""Finds the formats that some records look like, the likeliest first. Most callers know their format already."""
FormatFactory = Callable[[Shapes], Format[Any]]


@dataclass(kw_only=True)
class Input(ABC):
    before_reading: Callable[[], None] = lambda: None
    """Reading may wait for a pipe, so a model gives up its snapshot here."""
    notes: list[str] = field(default_factory=list)
    """Remarks on the records that were left out, or that may have been misread."""

    @abstractmethod
    def chunks(self, new_format: FormatFactory) -> Iterator[Chunk]: ...


@dataclass
class Files(Input):
    """Records in files. A bad one is left out, with a note."""

    paths: Sequence[str]
    encoding: str = "utf-8"
    delimiter: str | None = None
    skip: int | None = None
    columns: str | None = None

    def open(self, path: str) -> File:
        return File(path, self.encoding, self.delimiter, self.skip, self.columns)

    def chunks(self, new_format: FormatFactory) -> Iterator[Chunk]:
        self.before_reading()
        for file in map(self.open, self.paths):
            for chunk in FileSource(file, new_format(partial(candidates, file))):
                if chunk.rejects:
                    source, line, reason, *_ = chunk.rejects[0]
                    left_out = plural(len(chunk.rejects), "record")
                    self.notes.append(f"Left out {left_out} of {source}, such as line {line}: {reason}")
                yield chunk


@dataclass
class RecordList(Input):
    """Records in memory, each shaped like a JSON message. A bad one is an error."""

    values: Sequence[Any]
    header: Header | None = None
    """The header of a data frame, which must have the same columns as a file."""

    def chunks(self, new_format: FormatFactory) -> Iterator[Chunk]:
        format = new_format(partial(shapes_of, self.values[:SAMPLE_LINES]))
        for name in format.columns() or ():
            if self.header and self.header.find(name) is None and self.header.find(root_of(name)) is None:
                raise UsageError(f"the table has no column {name!r}; it has {', '.join(self.header.names):.300}")
        try:
            values = format.as_messages(self.values)
            messages = [Message(orjson.dumps(value, _plain, orjson.OPT_SERIALIZE_NUMPY)) for value in values]
        except (orjson.JSONEncodeError, ValueError) as error:
            raise UsageError(f"the records cannot be read: {error}") from None
        decoded = format.read(messages, JSON)
        self.notes += sorted(format.notes)
        if decoded.problems:
            place, reason = min(decoded.problems.items())
            raise UsageError(f"record {place}: {reason}")
        yield Chunk(decoded.batch, {}, skipped=len(decoded.skipped), unapplied=decoded.unapplied)


def as_input(data: Any) -> Input:
    """The input for a path, a data frame, one record as a dict, or any number of records."""
    if isinstance(data, Input):
        return data
    if isinstance(data, str | PathLike):
        return Files([fspath(data)])
    if isinstance(data, Mapping):
        return RecordList([data])
    if hasattr(data, "columns"):
        rows = frame_rows(data)
        return RecordList(rows, Header(list(rows[0])) if rows and isinstance(rows[0], dict) else None)
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind in "biuf" and is_one_hot(data):
        return RecordList([np.flatnonzero(row == 1).tolist() for row in data])
    if not isinstance(data, Iterable):
        raise UsageError(f"give a file's path, a data frame or a list of records, not {data!r:.100}")
    return RecordList(data.tolist() if isinstance(data, np.ndarray) else list(data))


def _plain(value: Any) -> Any:
    """What orjson cannot write by itself: sets, and the times and lists of data frames."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    return sorted(value, key=str) if isinstance(value, set | frozenset) else str(value)
