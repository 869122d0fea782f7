"""Records on their way through a format: a message before it, and a batch or a reject after it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

Batch = TypeVar("Batch")
Raw = TypeVar("Raw")
Record = TypeVar("Record")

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
        raise ValueError(f"it has {len(value):,} bytes, and a message may have {MOST_MESSAGE_BYTES:,}")


def json_reason(error: str) -> str:
    """What pydantic's parser says of bad JSON, as the reason of a reject."""
    if "recursion limit" in error:
        return "its lists and objects are nested too deeply; a message may have 200 levels"
    return f"not valid JSON in UTF-8: {error.removeprefix('Invalid JSON: ')}"


def printable(raw: bytes | None) -> str:
    """The start of a rejected record, with any byte that is not UTF-8 spelt out."""
    return (raw or b"")[:4096].decode(errors="backslashreplace")
