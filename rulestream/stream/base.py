"""The four parts that records pass through. Each varies apart from the others.

A `Source` fetches bytes, a `Decoder` turns a message's bytes into plain values, and a `Format` checks those and makes a
batch for one shape of record. A `Sink` takes the results.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Generic

from rulestream.errors import UsageError
from rulestream.stream.changes import NOT_APPLIED, ChangeEvent, change_event
from rulestream.stream.chunks import Chunk
from rulestream.stream.paths import Paths
from rulestream.stream.records import Batch, Decoded, Message, MissingField, check_size, reason_of
from rulestream.stream.rows import Header, TextRow
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import compound_name
from rulestream.stream.values.times import NO_TIME, TimeReader, check_event_time

if TYPE_CHECKING:
    from rulestream.stream.files.file import File


class Source(ABC):
    """Records in chunks, from the positions that a model has stored. Only `poll` must be written."""

    format: "Format[Any]"
    replaying = False
    """Whether the last chunk came from a backlog in several partitions, which are not read in step."""

    @abstractmethod
    def poll(self) -> Chunk | None:
        """The next records with the positions after them, or None if nothing arrives within a moment."""

    def __iter__(self) -> Iterator[Chunk]:
        """The chunks that are there now."""
        return iter(self.poll, None)

    def lag(self) -> Mapping[tuple[str, int], int]:
        """How many offsets are yet to be read, by topic and partition."""
        return {}

    @property
    def troubles(self) -> Mapping[str, str | None]:
        """What is wrong with each part of the daemon's health that the source knows, or None if nothing is."""
        return {}

    def acknowledge(self) -> None:
        """Called now and then, when all that was polled is stored. The model's positions remain the truth."""


class Sink(ABC):
    """A destination for one kind of result."""

    @abstractmethod
    def send(self, messages: Iterable[tuple[bytes, bytes | None, Mapping[str, str]]]) -> None:
        """Return once each key, value and headers are safely delivered. After an error they are all sent again."""


class Decoder(ABC):
    """One encoding of messages. Only `parse` must be written."""

    @abstractmethod
    def parse(self, data: bytes) -> Any:
        """The data as JSON's types. A `ValueError` rejects the message; any other error rejects nothing."""

    def decode(self, data: bytes, validator: Any, list_validator: Any = None) -> Any:
        """The data as checked by a format's pydantic validator. A format may have a second one for lists."""
        value = self.parse(data)
        return (list_validator if list_validator and isinstance(value, list) else validator).validate_python(value)

    def prepare(self, values: Iterable[bytes | None]) -> None:
        """Fetch what it takes to parse these. After an `UnavailableError` they are offered again."""

    def is_bare(self, values: Sequence[bytes]) -> bool:
        """Whether it is plain, without parsing them, that none of these has an envelope or stands for a null."""
        return False

    def key_text(self, key: bytes) -> str:
        """A message's key as the name of its record. A key that is a record goes by its values."""
        if key.startswith((b"{", b"\0")):
            with suppress(ValueError):
                parts = value.values() if isinstance(value := self.parse(key), dict) else [value]
                if name := compound_name("" if part is None else str(part) for part in parts):
                    return name
        return key.decode(errors="backslashreplace")


class _Parsed(Decoder):
    """Hands on the values that a decoder has already parsed, and leaves bytes to it."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder

    def parse(self, data: Any) -> Any:
        return self._decoder.parse(data) if isinstance(data, bytes) else data

    def decode(self, data: Any, validator: Any, list_validator: Any = None) -> Any:
        if isinstance(data, bytes) and self._decoder.is_bare([data]):
            return self._decoder.decode(data, validator, list_validator)
        return super().decode(data, validator, list_validator)

    def key_text(self, key: bytes) -> str:
        return self._decoder.key_text(key)

    def is_bare(self, values: Sequence[bytes]) -> bool:
        return self._decoder.is_bare(values)


class Format(ABC, Generic[Batch]):
    """One shape of record. It turns messages, or the rows of a delimited file, into a batch, which has a `len`."""

    has_keys: ClassVar[bool] = False
    """Whether a message's key can name a record, which a later message may then replace or retract."""

    field_settings = "`key`, `item` and `time`"
    """The settings that name its fields, as a message lists them."""

    def __init__(self, settings: InputSettings) -> None:
        self.settings = settings
        self.read_time = TimeReader(settings.dates)
        self.needs_times = settings.needs_times
        self.required_time = settings.time if self.needs_times else None
        """A message's timestamp would hide a slip in the field's name, or throw a replayed history into the present."""
        self.notes: set[str] = set()
        """Remarks on the input that `learn` passes on."""
        self.needs_ids = True
        """Whether a record of a shape that has ids must state its own."""
        self.keeps_empty_rows = False
        """Whether a row of empty cells is a record."""
        self.is_learned = True
        """If not, the records are only asked about, and may be a model's own answers."""
        self.reads_verdicts = True
        """If not, a record with a verdict stands for its fact alone."""
        self.unused: dict[str, str] = {}
        """Why a setting has no bearing on the file at hand, by its name. One that was only remembered does no harm."""
        self.is_repeatable = False
        """Whether the file at hand is one that people fill in, and so is read whole each time that it is learned."""

    @property
    def dialect(self) -> dict[str, Any]:
        """What the files so far have shown of how they are written. The model keeps it for files that show less."""
        return {"dates": self.read_time.order or self.read_time.remembered}

    @property
    def reading(self) -> str | None:
        """What the format has made of the file at hand, in a few words, if it had a choice."""
        return None

    def restore_dialect(self, dialect: Mapping[str, Any]) -> None:
        self.read_time.remembered = dialect.get("dates")

    @property
    def takes_lists(self) -> bool:
        """Whether a path through a list gives one record all its values. If not, each element makes a record."""
        return False

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.settings.named_fields)

    @property
    def reshapes(self) -> bool:
        """Whether `records_in` has anything to do."""
        return bool(self.paths)

    def read(self, messages: Sequence[Message], decoder: Decoder) -> Decoded[Batch]:
        """The batch of these messages, which may have envelopes, and in which the settings may name nested fields."""
        values = list(filter(None, map(attrgetter("value"), messages)))
        has_tombstones = self.has_keys and len(values) < len(messages)
        if not (self.reshapes or has_tombstones) and decoder.is_bare(values):
            return self.from_messages(messages, decoder)
        decoder, parts, owners, problems, unapplied = _Parsed(decoder), list[Message](), list[int](), {}, 0
        for index, message in enumerate(messages):
            try:
                found = self._parts(message, decoder)
            except UsageError:
                raise
            except ValueError as error:
                problems[index] = reason_of(error)
                continue
            unapplied += found is None
            found = found or [Message(None)]  # which counts as skipped
            parts += found
            owners += [index] * len(found)
        if unapplied:
            self.notes.add(NOT_APPLIED)
        return replace(self.from_messages(parts, decoder).of_wholes(owners, problems), unapplied=unapplied)

    def _parts(self, message: Message, decoder: Decoder) -> list[Message] | None:
        """A message for each record in this one. None stands for a change that cannot be applied."""
        if message.value is None:
            return self.tombstone(message, decoder)
        check_size(message.value)
        if not self.reshapes and decoder.is_bare([message.value]):
            return [message]
        record = decoder.parse(message.value)
        if event := change_event(record, self.paths.roots):
            before, after = self.records_in(event.before), self.records_in(event.after)
            event = event._replace(before=before, after=after, time=event.time or message.timestamp)
            return None if event.operation == "truncate" else self.changed(event, message, decoder)
        if record is None and message.key:  # as Kafka Connect writes a deleted row
            return self.tombstone(Message(None, message.key, message.timestamp, message.topic), decoder)
        if not isinstance(record, dict | list):
            return [message]
        if "payload" in self.paths.roots and type(record) is dict:  # a path may start at Kafka Connect's envelope
            record = {"payload": record} | record
        return [Message(part, message.key, message.timestamp) for part in self.records_in([record])]

    def records_in(self, nested: list[Any]) -> list[Any]:
        """The flat records that the paths make of these."""
        if not self.paths:
            return nested
        if self.takes_lists:
            return list(map(self.paths.with_lists, nested))
        return [row for record in nested for row in self.paths.rows(record)]

    def changed(self, event: ChangeEvent, message: Message, decoder: Decoder) -> list[Message] | None:
        """The messages that do what a change event does, or None if the format cannot."""
        if event.operation != "insert":
            return None
        return [Message(record, message.key, event.time) for record in event.after]

    def tombstone(self, message: Message, decoder: Decoder) -> list[Message] | None:
        """The messages that do what one without a value does."""
        return [message]

    @abstractmethod
    def from_messages(self, messages: Sequence[Message], decoder: Decoder) -> Decoded[Batch]:
        """The batch of these messages, whose bytes only the decoder reads. A path is a field like any other here."""

    @abstractmethod
    def from_rows(self, rows: Sequence[TextRow], header: Header) -> Decoded[Batch]:
        """The batch of these rows, under a header that has the `columns`."""

    @abstractmethod
    def columns(self) -> Sequence[str] | None:
        """The columns that the header of a delimited file must hold; None if such files have no header."""

    def as_messages(self, records: Sequence[Any]) -> Iterable[Any]:
        """What messages would hold for the records of a Python caller, who may give the rows of a data frame."""
        return records

    def take_as_reviewed(self) -> None:
        """Mark every record as a complete, checked version of an earlier one."""
        raise UsageError("`reviewed` applies to documents")

    def inspect_file(self, file: "File") -> None:
        """Called before a file is read, for a format whose header is optional."""

    def check_new_file(self, file: "File") -> None:
        """Refuse, or note, a file of which nothing has been learned and whose rows look wrong only together."""

    def ends_with_name(self, header: Header) -> bool:
        """Whether a row's last cell helps to name a record that the row replaces or retracts."""
        return False

    def event_time(self, stated: object, timestamp: int | None = None) -> int:
        """The time that a record states, else that of its message."""
        time = self.read_time(stated)
        if time == NO_TIME and timestamp is not None and timestamp >= 0:
            if self.required_time:
                raise ValueError(MissingField(f"its {self.required_time} is missing or empty"))
            time = timestamp
        if self.needs_times:
            check_event_time(time)
        return time


class GroupedFormat(Format[Batch]):
    """A format in which several rows make one record. They may lie anywhere in a file, so it is committed whole."""

    replaces: ClassVar[bool] = False
    """Whether a record replaces an earlier one of its name, so that one that gains a row must be read whole."""

    @abstractmethod
    def join(self, batches: Sequence[Batch]) -> Batch:
        """One batch from the consecutive parts of a file."""

    def starts(self, batches: Sequence[Batch]) -> Sequence[int] | None:
        """Where `join` makes one record of several, the index of each one's first part."""
        return None

    def completed(self, batch: Batch, earlier: Sequence[Batch], withdrawn: Sequence[Batch]) -> Batch:
        """If the format `replaces`: the batch's records with their earlier rows, then those that only lost rows."""
        return batch

    def oversized(self, batch: Batch) -> dict[int, str]:
        """The reason for each joined record that is too large, by its index."""
        return {}
