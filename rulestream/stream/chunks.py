"""A chunk is what a source hands to a model: records, rejects, and the positions to store with them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from rulestream.stream.records import Decoded, Message, Reject, TooLarge


class Origin:
    """Where a chunk's records came from. Without a source, a record's place is its index."""

    def reject(self, place: Any, reason: str) -> Reject:
        return Reject.of("batch", place, reason)


@dataclass
class Lines(Origin):
    """A block of a file, which follows so many lines. A record's place is the index of its first line."""

    name: str
    before: int = 0
    text: bytes = b""

    def reject(self, place: int, reason: str) -> Reject:
        raw = self._lines[place] if self.text else None
        return Reject.of(self.name, self.before + int(place) + 1, reason, raw)

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.text.split(b"\n")


@dataclass
class Partitions(Origin):
    """The partitions of a log. A record's place is its message, which has an `offset`."""

    name_of: Callable[[Any], str]

    def reject(self, place: Any, reason: str) -> Reject:
        return Reject.of(self.name_of(place), place.offset, reason, place.value)


class UnterminatedTail(NamedTuple):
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
    """The message of each reject, if the source has messages."""
    origin: Origin = field(default_factory=Origin)
    places: Sequence[Any] = ()
    """Where in the origin each record of the batch lies."""
    tail: UnterminatedTail | None = None
    withdrawn: dict[str, Any] | None = None
    """The position of a tail that has turned out to be half written, and that this chunk replaces."""
    is_admitted: bool = False
    """Whether the model has already seen which of the records it can learn."""
    unapplied: int = 0
    """How many of the skipped messages were updates or deletes that the format cannot apply."""

    @classmethod
    def of_messages(cls, messages: Sequence[Any], decoded: Decoded[Any], name_of: Callable[[Any], str]) -> Self:
        """The chunk of these decoded messages, still without positions. `name_of` names a message's partition."""
        origin, rejected = Partitions(name_of), [messages[index] for index in decoded.problems]
        rejects = list(map(origin.reject, rejected, decoded.problems.values()))
        skipped, places = len(decoded.skipped), decoded.per_record(messages)
        chunk = cls(decoded.batch, {}, rejects, skipped, rejected_messages=rejected, origin=origin, places=places)
        return replace(chunk, unapplied=decoded.unapplied)

    def without(self, refusals: Mapping[int, str]) -> Self:
        """The chunk with these records, given by their indices in the batch, turned into rejects for these reasons."""
        if not refusals:
            return self
        places = self.all_places
        chunk = self.only([index for index in range(len(self.batch)) if index not in refusals])
        rejects = self.rejects + [self.origin.reject(places[index], why) for index, why in refusals.items()]
        chunk.rejects = sorted(rejects)
        if isinstance(self.origin, Partitions):
            message_of = dict(zip(rejects, [*self.rejected_messages, *(places[i] for i in refusals)], strict=True))
            chunk.rejected_messages = [message_of[reject] for reject in chunk.rejects]
        return chunk

    def within_limits(self, refusals: Mapping[int, str]) -> Self:
        """The chunk without the records that would pass a limit."""
        return self.without({index: TooLarge(reason) for index, reason in refusals.items()})

    def only(self, kept: Sequence[int]) -> Self:
        """The chunk with just these of its records."""
        batch = [self.batch[index] for index in kept] if isinstance(self.batch, list) else self.batch.only(kept)
        return replace(self, batch=batch, places=list(map(self.all_places.__getitem__, kept)))

    @property
    def all_places(self) -> Sequence[Any]:
        return self.places if len(self.places) else range(len(self.batch))
