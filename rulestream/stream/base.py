"""What travels from a source, through a format, to a model."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from pydantic import ValidationError

from rulestream.errors import UsageError
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import clean, column_name
from rulestream.stream.values.times import NO_TIME, TimeReader, check_event_time

if TYPE_CHECKING:
    from rulestream.stream.files.file import File

Batch = TypeVar("Batch")
Raw = TypeVar("Raw")
Record = TypeVar("Record")

Row = list[str]

MOST_MESSAGE_BYTES = 32_000_000

_CAUSES = {
    "too_large": re.compile(r"may have \d|at most"),
    "not_json": re.compile(r"^not valid JSON"),
    "missing_field": re.compile(r"is missing"),
    "bad_time": re.compile(r"\btime\b|\bdate\b"),
    "bad_value": re.compile(""),
}
CAUSES = tuple(_CAUSES)


class Message(NamedTuple):
    """One JSON record. Kafka's `ConsumerRecord` has the same fields, and is passed as it is."""

    value: bytes | None
    key: bytes | None = None
    timestamp: int | None = None


class Reject(NamedTuple):
    source: str
    position: int
    reason: str
    raw: str

    @property
    def cause(self) -> str:
        """The reason as one of a few words, for a metric's label."""
        return next(cause for cause, pattern in _CAUSES.items() if pattern.search(self.reason))


@dataclass
class Decoded(Generic[Batch]):
    """The good records as one batch, the reason for each bad one by its index, and the indices passed over."""

    batch: Batch
    problems: dict[int, str]
    skipped: Sequence[int] = ()
    starts: Sequence[int] | None = None
    """The index of each record's first row, where rows are joined, or are left out without being counted."""

    def behind(self, raws: Sequence[Raw]) -> Sequence[Raw]:
        """Given a value for each row or message that was decoded, the one for each record of the batch."""
        if self.starts is not None:
            return [raws[index] for index in self.starts]
        dropped = {*self.problems, *self.skipped}
        return [raw for index, raw in enumerate(raws) if index not in dropped] if dropped else raws


class Origin:
    """Where a chunk's records came from. Without a source, a record's place is its index."""

    def reject(self, place: Any, reason: str) -> Reject:
        return Reject("batch", place, reason, "")


@dataclass
class Lines(Origin):
    """A block of a file, which follows so many lines. A record's place is the index of its first line."""

    name: str
    before: int = 0
    text: bytes = b""

    def reject(self, place: int, reason: str) -> Reject:
        raw = self._lines[place] if self.text else None
        return Reject(self.name, self.before + int(place) + 1, reason, printable(raw))

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.text.split(b"\n")


@dataclass
class Partitions(Origin):
    """Kafka partitions. A record's place is its message."""

    name_of: Callable[[Any], str]

    def reject(self, place: Any, reason: str) -> Reject:
        return Reject(self.name_of(place), place.offset, reason, printable(place.value))


class OpenEnd(NamedTuple):
    """The end of a file that may be half written: the place where it starts, and how many of its rows were skipped."""

    place: int
    skipped: int
    cuts_name: bool = False
    """Whether a cut would fall in the name of a record to replace or retract."""


@dataclass
class Chunk:
    """What one transaction commits: records, rejects, and the position that each source has reached."""

    batch: Any
    positions: dict[str, Any]
    rejects: list[Reject] = field(default_factory=list)
    skipped: int = 0
    gaps: Sequence[int] = ()
    """The indices that a file's undecodable records had among the chunk's records."""
    dialect: dict[str, Any] = field(default_factory=dict)
    rejected_messages: Sequence[Message] = ()
    """The Kafka messages behind the rejects."""
    origin: Origin = field(default_factory=Origin)
    places: Sequence[Any] = ()
    """Where in the origin each record of the batch lies."""
    open_end: OpenEnd | None = None
    withdrawn: dict[str, Any] | None = None
    """The position of an open end that has turned out to be half written, and that this chunk replaces."""

    @classmethod
    def of_messages(
        cls, format: "Format[Any]", messages: Sequence[Any], positions: dict[str, Any], name_of: Callable[[Any], str]
    ) -> Self:
        """Decode Kafka's messages. `name_of` gives the source that a message came from."""
        decoded, origin = format.from_messages(messages), Partitions(name_of)
        rejected_messages = [messages[index] for index in decoded.problems]
        rejects = list(map(origin.reject, rejected_messages, decoded.problems.values()))
        places = decoded.behind(messages)
        return cls(
            decoded.batch,
            positions,
            rejects,
            len(decoded.skipped),
            rejected_messages=rejected_messages,
            origin=origin,
            places=places,
        )

    def without(self, refusals: Mapping[int, str]) -> Self:
        """The chunk with these records, given by their indices in the batch, turned into rejects for these reasons."""
        if not refusals:
            return self
        places = self._all_places
        kept = [index for index in range(len(self.batch)) if index not in refusals]
        rejects = [*self.rejects, *(self.origin.reject(places[index], why) for index, why in refusals.items())]
        order = sorted(range(len(rejects)), key=rejects.__getitem__)
        rejected_messages = (
            [*self.rejected_messages, *(places[index] for index in refusals)]
            if isinstance(self.origin, Partitions)
            else []
        )
        rejected_messages = rejected_messages and [rejected_messages[index] for index in order]
        return replace(
            self.only(kept), rejects=[rejects[index] for index in order], rejected_messages=rejected_messages
        )

    def only(self, kept: Sequence[int]) -> Self:
        """The chunk with just these of its records."""
        batch = [self.batch[index] for index in kept] if isinstance(self.batch, list) else self.batch.only(kept)
        return replace(self, batch=batch, places=list(map(self._all_places.__getitem__, kept)))

    @property
    def _all_places(self) -> Sequence[Any]:
        return self.places if len(self.places) else range(len(self.batch))


class Format(ABC, Generic[Batch]):
    """Turns JSON messages, or the rows of a delimited file, into a batch, which has a `len`."""

    grouped: ClassVar[bool] = False
    """Whether the rows of one record may lie anywhere in a delimited file, which is then committed whole."""
    replaces: ClassVar[bool] = False
    """Whether a record replaces an earlier one of its name, so that one that gains a row must be read whole."""

    def __init__(self, settings: InputSettings) -> None:
        self.settings = settings
        self.read_time = TimeReader(settings.dates)
        self.needs_times = settings.needs_times
        self.required_time = settings.time if self.needs_times else None
        """Kafka's timestamp would hide a slip in the field's name, or throw a replayed history into the present."""
        self.notes: set[str] = set()
        """Remarks on the input that `learn` passes on."""
        self.keeps_empty_rows = False
        """Whether a row of empty cells is a record."""

    @property
    def dialect(self) -> dict[str, Any]:
        """What the files so far have shown of how they are written. The model keeps it for files that show less."""
        return {"dates": self.read_time.order or self.read_time.usual}

    def restore_dialect(self, dialect: Mapping[str, Any]) -> None:
        self.read_time.usual = dialect.get("dates")

    def look_at(self, file: "File") -> None:
        """Called before a file is read, for a format whose header is optional."""

    @abstractmethod
    def columns(self) -> Sequence[str] | None:
        """The columns that the header of a delimited file must hold; None if such files have no header."""

    @abstractmethod
    def from_messages(self, messages: Sequence[Message]) -> Decoded[Batch]: ...

    @abstractmethod
    def from_rows(self, rows: Sequence[Row], header: "Header") -> Decoded[Batch]: ...

    def join(self, batches: Sequence[Batch]) -> Batch:
        """One batch from the consecutive parts of a file. Only `grouped` formats are asked."""
        raise NotImplementedError

    def starts(self, batches: Sequence[Batch]) -> Sequence[int] | None:
        """Where `join` makes one record of several, the index of each one's first part."""
        return None

    def completed(self, batch: Batch, earlier: Sequence[Batch], withdrawn: Sequence[Batch]) -> Batch:
        """New rows' records with their earlier rows, then those that only lost rows. Asked if it `replaces`."""
        raise NotImplementedError

    def oversized(self, batch: Batch) -> dict[int, str]:
        """The reason for each joined record that is too large, by its index."""
        return {}

    def ends_with_name(self, header: "Header") -> bool:
        """Whether a row's last cell helps to name a record that the row replaces or retracts."""
        return False

    def event_time(self, stated: object, timestamp: int | None = None) -> int:
        """The time that a record states, else that of its Kafka message."""
        time = self.read_time(stated)
        if time == NO_TIME and timestamp is not None and timestamp >= 0:
            if self.required_time:
                raise ValueError(f"its {self.required_time} is missing or empty")
            time = timestamp
        if self.needs_times:
            check_event_time(time)
        return time


class Header:
    """The column names of a delimited file, which match in any letter case."""

    def __init__(self, names: Row, delimiter: str | None = ",") -> None:
        self.cells = names
        self.names = [clean(name) for name in names]
        self.delimiter = delimiter
        self._places = {column_name(name): place for place, name in reversed(list(enumerate(names)))}

    def find(self, name: str) -> int | None:
        return self._places.get(column_name(name))

    def __getitem__(self, name: str) -> int:
        return self._places[column_name(name)]

    def fit(self, row: Row) -> Row:
        """The row with one cell for each column. Spreadsheets drop and add empty cells at the end."""
        width = len(self.names)
        if len(row) == width:
            return row
        if any(map(str.strip, row[width:])) or len(row) == 1 < width - 1:
            raise ValueError(f"its cells number {len(row)}, and the header's {width}")
        return (row + [""] * width)[:width]


def decode_each(raws: Iterable[Raw], decode: Callable[[Raw], Record | None]) -> Decoded[list[Record]]:
    """Decode one record at a time, so that a bad one costs only itself. `decode` gives None to pass one over."""
    skipped = list[int]()
    decoded: Decoded[list[Record]] = Decoded([], {}, skipped)
    keep = decoded.batch.append
    for index, raw in enumerate(raws):
        try:
            if isinstance(raw, tuple) and (size := len(getattr(raw, "value", None) or "")) > MOST_MESSAGE_BYTES:
                raise ValueError(f"it has {size:,} bytes, and a message may have {MOST_MESSAGE_BYTES:,}")
            record = decode(raw)
        except UsageError:
            raise
        except ValueError as error:
            decoded.problems[index] = reason_for(error)
            continue
        if record is None:
            skipped.append(index)
        else:
            keep(record)
    return decoded


def reason_for(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors(include_url=False)[0]
    message = first["msg"].removeprefix("Value error, ")
    if "recursion limit" in message:
        return "its lists and objects are nested too deeply; a message may have 200 levels"
    if first["type"] == "json_invalid":
        return message.replace("Invalid JSON", "not valid JSON in UTF-8")
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"]).removeprefix(".")
    message = "is missing" if first["type"] == "missing" else message.removeprefix("Input ")
    return f"{place or 'the record'}{' ' if message[0].islower() else ': '}{message}"


def printable(raw: bytes | None) -> str:
    """The start of a rejected record, with any byte that is not UTF-8 spelt out."""
    return (raw or b"")[:4096].decode(errors="backslashreplace")
