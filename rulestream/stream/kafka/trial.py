"""A topic is on trial until something is learned from it, so that one in another encoding is not passed unread."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kafka import TopicPartition

from rulestream.stream.chunks import Chunk
from rulestream.stream.kafka.positions import Position

Positions = dict[TopicPartition, Position]

TRIAL_MESSAGES = 100
"""So many rejects, with nothing learned, end a trial. Fewer may be strays at the start of a good topic."""

_ENCODINGS = {
    rb"\xff\xfe|\xfe\xff|[\[{]\x00|\x00[\[{]": "UTF-16",
    rb"\x00\x00": "a schema registry's Avro, Protobuf or JSON",
    rb"Obj\x01|\xc3\x01": "Avro",
    rb"\x1f\x8b": "gzip",
    rb"\s*<": "XML",
}


def judge(before: Positions, after: Positions, messages: Sequence[Any], chunk: Chunk) -> tuple[Positions, str | None]:
    """The positions to store for a chunk of these messages, and why to stop if a topic has failed its trial.

    That topic then goes back to its start, and the others stay where they were `before` the chunk.
    """
    rejected_messages: Sequence[Any] = chunk.rejected_messages
    after = dict(after)
    for topic in sorted({partition.topic for partition, position in after.items() if position.on_trial}):
        ours = [partition for partition in after if partition.topic == topic]
        rejected = Counter(
            TopicPartition(topic, message.partition) for message in rejected_messages if message.topic == topic
        )
        if _values(messages, topic) > _values(rejected_messages, topic):
            after |= {
                partition: replace(after[partition], on_trial=False, start=None, rejected=0) for partition in ours
            }
            continue
        for partition, count in rejected.items():
            was = before[partition]
            start = was.offset if was.start is None else was.start
            after[partition] = replace(after[partition], start=start, rejected=was.rejected + count)
        if rejected and sum(after[partition].rejected for partition in ours) >= TRIAL_MESSAGES:
            rewound = {
                partition: at.moved(at.start, rejected=at.rejected)
                for partition in ours
                if (at := after[partition]).start is not None
            }
            return before | rewound, _verdict(topic, chunk)
    return after, None


def _values(messages: Sequence[Any], topic: str) -> int:
    """A null shows nothing of a topic's encoding."""
    return sum(message.topic == topic and bool(message.value) for message in messages)


def _verdict(topic: str, chunk: Chunk) -> str:
    pairs: list[tuple[Any, Any]] = list(zip(chunk.rejects, chunk.rejected_messages, strict=True))
    reject, message = next(pair for pair in pairs if pair[1].topic == topic)
    encoding = next((name for start, name in _ENCODINGS.items() if re.match(start, message.value or b"")), None)
    return (
        f"nothing can be learned from the topic {topic!r}: its first {TRIAL_MESSAGES} messages or more are all "
        f"rejected, such as offset {reject.position} of {reject.source}: {reject.reason[:200]}"
        f"{f' (it looks like {encoding})' if encoding else ''}. No offset of the topic has moved. Check --format and "
        "the options that name fields; --skip-unreadable or `rulestream seek` goes past these messages"
    )
