"""The four parts that records pass through. Each varies apart from the others.

A `Source` fetches bytes, a `Decoder` turns a message's bytes into plain values, and a `Format` checks those and makes a
batch for one shape of record. A `Sink` takes the results.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic

from rulestream.errors import UsageError
from rulestream.stream.chunks import Chunk
from rulestream.stream.paths import Paths
from rulestream.stream.records import Batch, Decoded, Message, check_size
from rulestream.stream.rows import Header, TextRow
from rulestream.stream.settings import InputSettings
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

    def key_text(self, key: bytes) -> str:
        """A message's key as the name of its record."""
        return key.decode(errors="backslashreplace")


class _Parsed(Decoder):
    """Hands on the values that a decoder has already parsed, and leaves bytes to it."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder

    def parse(self, data: Any) -> Any:
        return self._decoder.parse(data) if isinstance(data, bytes) else data

    def key_text(self, key: bytes) -> str:
        return self._decoder.key_text(key)


class Format(ABC, Generic[Batch]):
    """One shape of record. It turns messages, or the rows of a delimited file, into a batch, which has a `len`."""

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

    def read(self, messages: Sequence[Message], decoder: Decoder) -> Decoded[Batch]:
        """The batch of these messages, in which the settings may name nested fields."""
        if not self.paths:
            return self.from_messages(messages, decoder)
        parts, owners, problems = list[Message](), list[int](), {}
        for index, message in enumerate(messages):
            try:
                found = self._parts(message, decoder)
            except ValueError as error:
                problems[index] = str(error)
            else:
                parts += found
                owners += [index] * len(found)
        return self.from_messages(parts, _Parsed(decoder)).of_wholes(owners, problems)

    def _parts(self, message: Message, decoder: Decoder) -> list[Message]:
        """A message for each record in this one, or a null if it has none."""
        if message.value is None:
            return [message]
        check_size(message.value)
        if not isinstance(record := decoder.parse(message.value), dict | list):
            return [message]
        records = [self.paths.with_lists(record)] if self.takes_lists else self.paths.rows(record)
        return [Message(record, message.key, message.timestamp) for record in records] or [Message(None)]

    @abstractmethod
    def from_messages(self, messages: Sequence[Message], decoder: Decoder) -> Decoded[Batch]:
        """The batch of these messages, whose bytes only the decoder reads. A path is a field like any other here."""

    @abstractmethod
    def from_rows(self, rows: Sequence[TextRow], header: Header) -> Decoded[Batch]:
        """The batch of these rows, under a header that has the `columns`."""

    @abstractmethod
    def columns(self) -> Sequence[str] | None:
        """The columns that the header of a delimited file must hold; None if such files have no header."""

    def as_message(self, value: Any) -> Any:
        """What a message would hold for a record that a Python caller gives, who may use a shorter form."""
        return value

    def take_as_reviewed(self) -> None:
        """Mark every record as a complete, checked version of an earlier one."""
        raise UsageError("`reviewed` applies to documents")

    def inspect_file(self, file: "File") -> None:
        """Called before a file is read, for a format whose header is optional."""

    def inspect_records(self, records: Sequence[Any]) -> None:
        """Called with the first of a Python caller's records, before `as_message`."""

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
                raise ValueError(f"its {self.required_time} is missing or empty")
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
