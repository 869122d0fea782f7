"""What a model remembers of a Kafka partition."""

from dataclasses import dataclass
from typing import Any, Self
from zlib import crc32

SCHEME = "kafka://"


def source_name(topic: str, partition: int) -> str:
    return f"{SCHEME}{topic}/{partition}"


def name_of(place: Any) -> str:
    """The source name of a partition, or of a message's partition."""
    return source_name(place.topic, place.partition)


def fingerprint(message: Any) -> list[int]:
    """A message's offset, and a checksum that tells it from another message at that offset."""
    return [message.offset, crc32(message.value or b"", crc32(b"%d %b" % (message.timestamp or 0, message.key or b"")))]


@dataclass(frozen=True, kw_only=True)
class Position:
    """Where a model stands in one partition. Model format 1 has only the first two fields."""

    offset: int | None = None
    """The next to read. None while the partition's leader has never been reached."""
    topic_id: str
    epoch: int | None = None
    """The leader epoch of the batch before the offset, by which Kafka tells whether its log was cut."""
    last: list[int] | None = None
    """The fingerprint of the last message read, which shows a cut even where a restored cluster repeats an epoch."""
    since: int | None = None
    """With no offset: the time at which `--from latest` was asked for."""
    loss: str | None = None
    """A cut that has been reported. It is kept because a log that grows again can hide it."""
    cut_at: int | None = None
    """Where reading goes on, once that loss is accepted."""
    sought: bool = False
    """Whether the offset is the operator's, and nothing has been read from it yet."""
    nothing_learned: bool = False
    """Whether nothing was ever learned from the topic."""
    rejected: int = 0
    """How many of the partition's messages were rejected while that was so."""
    start: int | None = None
    """The offset before the first of them."""

    def moved(self, offset: int, **changes: Any) -> Self:
        """Another place in the partition, of whose log nothing is known."""
        return type(self)(offset=offset, topic_id=self.topic_id, nothing_learned=self.nothing_learned, **changes)

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value != _BLANK[name]}


_BLANK = vars(Position(topic_id=""))
