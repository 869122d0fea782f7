"""Stopping at a topic whose first messages are all rejected, so that one in another encoding is not passed unread."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kafka import TopicPartition

from rulestream.stream.base import Decoder
from rulestream.stream.changes import unwrapped
from rulestream.stream.chunks import Chunk
from rulestream.stream.kafka.positions import Position
from rulestream.stream.paths import fields_hint

Positions = dict[TopicPartition, Position]

MOST_INITIAL_REJECTS = 100
"""So many rejects, with nothing learned, stop the daemon. Fewer may be strays at the start of a good topic."""

_ENCODINGS = {
    rb"\xff\xfe|\xfe\xff|[\[{]\x00|\x00[\[{]": "UTF-16",
    rb"\x00\x00": "a schema registry's Avro, Protobuf or JSON, which needs --schema-registry",
    rb"Obj\x01|\xc3\x01": "Avro",
    rb"\x1f\x8b": "gzip",
    rb"\s*<": "XML",
}


def check_readable(
    before: Positions, after: Positions, messages: Sequence[Any], chunk: Chunk, decoder: Decoder
) -> tuple[Positions, str | None]:
    """The positions to store for a chunk of these messages, and why to stop if a topic is unreadable.

    That topic then goes back to its start, and the others stay where they were `before` the chunk.
    """
    bad: Sequence[Any] = chunk.rejected_messages
    after = dict(after)
    for topic in sorted({partition.topic for partition, position in after.items() if position.nothing_learned}):
        ours = [partition for partition in after if partition.topic == topic]
        rejected = Counter(TopicPartition(topic, message.partition) for message in bad if message.topic == topic)
        if _count_values(messages, topic) > _count_values(bad, topic):
            for partition in ours:
                after[partition] = replace(after[partition], nothing_learned=False, start=None, rejected=0)
            continue
        for partition, count in rejected.items():
            was = before[partition]
            start = was.offset if was.start is None else was.start
            after[partition] = replace(after[partition], start=start, rejected=was.rejected + count)
        if rejected and sum(after[partition].rejected for partition in ours) >= MOST_INITIAL_REJECTS:
            rewound = {
                partition: at.moved(at.start, rejected=at.rejected)
                for partition in ours
                if (at := after[partition]).start is not None
            }
            return before | rewound, _reason_to_stop(topic, chunk, decoder)
    return after, None


def _count_values(messages: Sequence[Any], topic: str) -> int:
    """A null shows nothing of a topic's encoding."""
    return sum(message.topic == topic and bool(message.value) for message in messages)


def _reason_to_stop(topic: str, chunk: Chunk, decoder: Decoder) -> str:
    pairs: list[tuple[Any, Any]] = list(zip(chunk.rejects, chunk.rejected_messages, strict=True))
    reject, message = next(pair for pair in pairs if pair[1].topic == topic)
    try:
        hint = fields_hint(unwrapped(decoder.parse(message.value or b"")))
    except ValueError:
        names = (name for start, name in _ENCODINGS.items() if re.match(start, message.value or b""))
        hint = f" (it looks like {name})" if "valid JSON" in reject.reason and (name := next(names, None)) else ""
    return (
        f"nothing can be learned from the topic {topic!r}: its first {MOST_INITIAL_REJECTS} messages or more are all "
        f"rejected, such as offset {reject.position} of {reject.source}: {reject.reason[:200]}"
        f"{hint}. No offset of the topic has moved. Check --format and "
        "the options that name fields; --skip-unreadable or `rulestream seek` goes past these messages"
    )
