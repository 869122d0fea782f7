"""Reading back a topic that the daemon writes."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from typing import Any

from kafka import TopicPartition

from rulestream.errors import RulestreamError
from rulestream.stream.kafka.client import EARLIEST, FETCH_BYTES, LATEST, Admin, Consumer
from rulestream.stream.kafka.connection import Connection

READ_SECONDS, READ_MESSAGES = 0.2, 10_000
SILENT_SECONDS = 20


def replay(connection: Connection, topic: str) -> Iterator[Any]:
    """Every message that the topic holds now, with those of each partition in order."""
    with (
        connection.explained(),
        Admin(**connection.options) as admin,
        closing(Consumer(**connection.options)) as reader,
    ):
        [description] = admin.describe_topics([topic])
        partitions = [TopicPartition(topic, partition["partition_index"]) for partition in description["partitions"]]
        starts, ends = (reader.offsets_at(dict.fromkeys(partitions, edge)) for edge in (EARLIEST, LATEST))
        failure = RulestreamError(f"the topic {topic!r} cannot be read back")
        if not partitions or min(len(starts), len(ends)) < len(partitions):
            raise failure
        unread = [partition for partition in partitions if starts[partition] < ends[partition]]
        reader.assign(unread)
        for partition in unread:
            reader.go_to(partition, starts[partition], epoch=None)
        while unread:
            fetched = reader.read(READ_SECONDS, READ_MESSAGES, FETCH_BYTES)
            if fetched.out_of_range or max(map(reader.silence, unread)) > SILENT_SECONDS:
                raise failure
            yield from chain.from_iterable(fetched.messages.values())
            unread = [partition for partition in unread if reader.place(partition)[0] < ends[partition]]
