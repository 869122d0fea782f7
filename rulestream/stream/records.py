"""Records on their way through a format: a message before it, and a batch or a reject after it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from rulestream.errors import with_flags

Batch = TypeVar("Batch")
Raw = TypeVar("Raw")
Record = TypeVar("Record")

MOST_MESSAGE_BYTES = 32_000_000


class Reason(str):
    """Why a record is rejected. Its subclasses tell the cause, and plain text is a bad value."""

    cause = "bad_value"


class TooLarge(Reason):
    cause = "too_large"


class NotJson(Reason):
    cause = "not_json"


class MissingField(Reason):
    cause = "missing_field"


class BadTime(Reason):
    cause = "bad_time"


CAUSES = tuple(kind.cause for kind in (TooLarge, NotJson, MissingField, BadTime, Reason))


def reason_of(error: ValueError) -> str:
    """The error's message, which keeps its cause if it was raised with a `Reason`."""
    return error.args[0] if error.args and isinstance(error.args[0], Reason) else str(error)


class Message(NamedTuple):
    """One encoded record. A `Record` from Kafka has the same fields, and is passed as it is."""

    value: bytes | None
    key: bytes | None = None
    timestamp: int | None = None
    topic: str = ""


class Reject(NamedTuple):
    source: str
    position: int
    reason: str
    raw: str
    cause: str = Reason.cause
    """The reason as one of a few words, for a metric's label."""

    @classmethod
    def of(cls, source: str, position: int, reason: str, raw: bytes | None = None) -> "Reject":
        return cls(source, position, with_flags(reason), printable(raw), getattr(reason, "cause", Reason.cause))


@dataclass
class Decoded(Generic[Batch]):
    """The good records as one batch, the reason for each bad one by its index, and the indices passed over."""

    batch: Batch
    problems: dict[int, str]
    skipped: Sequence[int] = ()
    starts: Sequence[int] | None = None
    """The index of each record's first row, where rows are joined, or are left out without being counted."""
    unapplied: int = 0
    """How many of those passed over were updates or deletes that the format cannot apply."""

    def per_record(self, raws: Sequence[Raw]) -> Sequence[Raw]:
        """Given a value for each row or message that was decoded, pick the one for each record of the batch."""
        if self.starts is not None:
            return [raws[index] for index in self.starts]
        dropped = {*self.problems, *self.skipped}
        return [raw for index, raw in enumerate(raws) if index not in dropped] if dropped else raws

    def of_wholes(self, owners: Sequence[int], problems: dict[int, str]) -> "Decoded[Batch]":
        """The same by the indices of the messages that these were parts of. `problems` are those of the others."""
        first = {owners[part]: reason for part, reason in reversed(self.problems.items())}
        skipped = [owners[part] for part in self.skipped]
        return Decoded(self.batch, dict(sorted((problems | first).items())), skipped, self.per_record(owners))


def check_size(value: bytes) -> None:
    if len(value) > MOST_MESSAGE_BYTES:
        raise ValueError(TooLarge(f"it has {len(value):,} bytes, and a message may have {MOST_MESSAGE_BYTES:,}"))


def json_reason(error: str) -> str:
    """What pydantic's parser says of bad JSON, as the reason of a reject."""
    if "recursion limit" in error:
        return TooLarge("its lists and objects are nested too deeply; a message may have 200 levels")
    return NotJson(f"not valid JSON in UTF-8: {error.removeprefix('Invalid JSON: ')}")


def printable(raw: bytes | None) -> str:
    """The start of a rejected record, with any byte that is not UTF-8 spelt out."""
    return (raw or b"")[:4096].decode(errors="backslashreplace")
