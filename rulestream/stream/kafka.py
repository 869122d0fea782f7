"""Kafka topics as a source. The model's offsets are the truth, so partitions are assigned and never rebalanced."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any, Literal

from kafka import KafkaAdminClient, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.errors import (
    KafkaError,
    KafkaTimeoutError,
    LogTruncationError,
    NoError,
    OffsetOutOfRangeError,
    UnknownTopicOrPartitionError,
    for_code,
)

from rulestream.errors import RulestreamError, UsageError
from rulestream.stream.connection import Connection
from rulestream.stream.records import Chunk, Format
from rulestream.stream.shares import Share

METADATA_SECONDS = 5
CHUNK_SECONDS = 0.2
CHUNK_MESSAGES = 50_000


@dataclass(frozen=True, kw_only=True)
class Subscription:
    topic: list[str]
    """A topic to read. Repeat it for several."""
    from_: Literal["earliest", "latest"] = "earliest"
    """Where to start in a topic that the model has not read."""
    skip_lost: bool = False
    """Go on even if Kafka no longer has the messages due next."""
    shard: str | None = None
    """Read only a share of the partitions, as in 2/3, the second of three. `combine` joins the shards' models."""
    group: str | None = None
    """The consumer group under which Kafka's tools see our offsets, or 'none'. Default: rulestream-MODEL."""

    @property
    def topics(self) -> list[str]:
        if topics := list(dict.fromkeys(",".join(self.topic).replace(",", " ").split())):
            return topics
        raise UsageError("--topic needs a name")


class KafkaSource:
    def __init__(
        self, connection: Connection, wanted: Subscription, format: Format[Any], positions: Mapping[str, Any]
    ) -> None:
        self._connection, self._wanted, self.format, self._positions = connection, wanted, format, dict(positions)
        self._share = Share.parse(wanted.shard)
        self._partitions: list[TopicPartition] = []
        self._topic_ids: dict[str, str] = {}
        self._missed: set[str] = set()
        self._leaderless: list[str] = []
        self._checked = monotonic()
        self.connected = True
        """Whether the cluster answered when it was last asked."""
        with connection.explained(), ExitStack() as clients:
            self._admin = clients.enter_context(KafkaAdminClient(**connection.options))
            self._consumer = KafkaConsumer(
                **connection.options,
                enable_auto_commit=False,
                auto_offset_reset="none",
                isolation_level="read_committed",
                fetch_max_wait_ms=100,
                metrics_enabled=False,
            )
            clients.callback(self._consumer.close, autocommit=False, timeout_ms=1000)
            self._follow_topics()
            self.close = clients.pop_all().close

    @property
    def troubles(self) -> dict[str, str | None]:
        """For each part of the daemon's health that the source knows, what is wrong with it."""
        leaderless = f"no leader for {', '.join(self._leaderless)}" if self._leaderless else None
        return {"kafka": None if self.connected else "no broker answers", "partitions": leaderless}

    def poll(self) -> Chunk | None:
        """What arrives within a moment, or None if no partition has moved."""
        with self._connection.explained():
            known, messages = dict(self._topic_ids), self._fetch()
            # A fetch names its topic and not the topic's id, so only asking afterwards shows whose messages came.
            if messages or monotonic() - self._checked > METADATA_SECONDS:
                self._check_topics()
            if known != self._topic_ids:
                messages = [message for message in messages if known[message.topic] == self._topic_ids[message.topic]]
            reached = {_name(partition): self._position(partition) for partition in self._partitions}
        moved = {name: position for name, position in reached.items() if position != self._positions.get(name)}
        if not moved:
            return None
        self._positions |= moved
        return Chunk.of_messages(self.format, messages, moved, _name)

    def lag(self) -> dict[TopicPartition, int]:
        """For each partition that has answered, how many offsets lie beyond those read."""
        ends = {partition: self._consumer.highwater(partition) for partition in self._partitions}
        return {part: max(0, ends[part] - offset) for part, offset in self._offsets().items() if ends[part] is not None}

    def report_offsets(self, group: str) -> str | None:
        """Tell Kafka how far we have read, only so that its lag tools work. Returns what went wrong, if anything."""
        offsets = {partition: OffsetAndMetadata(offset) for partition, offset in self._offsets().items()}
        try:
            outcomes = self._admin.alter_group_offsets(group, offsets)
        except KafkaError as error:
            return None if error.retriable else type(error).__name__
        return next((error.__name__ for error in outcomes.values() if error is not NoError), None)

    def _offsets(self) -> dict[TopicPartition, int]:
        known = ((partition, self._positions.get(_name(partition))) for partition in self._partitions)
        return {partition: position["offset"] for partition, position in known if position}

    def _position(self, partition: TopicPartition) -> dict[str, Any]:
        return {"offset": self._next_offset(partition), "topic_id": self._topic_ids[partition.topic]}

    def _next_offset(self, partition: TopicPartition) -> int:
        """Not the last message's offset plus one: transaction markers and compaction leave gaps."""
        while True:
            with suppress(LogTruncationError):  # a later poll raises it again
                return int(self._consumer.position(partition, timeout_ms=0))

    def _fetch(self) -> list[Any]:
        messages: list[Any] = []
        deadline = monotonic() + CHUNK_SECONDS
        while len(messages) < CHUNK_MESSAGES and (left := deadline - monotonic()) > 0:
            try:
                polled = self._consumer.poll(timeout_ms=left * 1000, max_records=CHUNK_MESSAGES)
            except (OffsetOutOfRangeError, LogTruncationError) as error:
                if not messages:  # else those come first, and a later poll fails again
                    self._pass_lost(error)
                break
            for batch in polled.values():
                messages += batch
        return messages

    def _check_topics(self) -> None:
        try:
            self._follow_topics()
            self.connected = True
        except KafkaError as error:
            if not (error.retriable or isinstance(error, KafkaTimeoutError)):
                raise
            self.connected = False
        self._checked = monotonic()

    def _follow_topics(self) -> None:
        """Take on any new partition, and make sure that each topic is still the one that the model has read."""
        descriptions = self._admin.describe_topics(self._wanted.topics)
        self._leaderless = sorted(
            _name(TopicPartition(topic["name"], partition["partition_index"]))
            for topic in descriptions
            for partition in topic["partitions"]
            if partition["leader_id"] < 0 and partition["partition_index"] in self._share.of(len(topic["partitions"]))
        )
        for description in descriptions:
            if self._exists(description):
                self._follow(description["name"], str(description.get("topic_id")), len(description["partitions"]))

    def _exists(self, description: Mapping[str, Any]) -> bool:
        topic, code = description["name"], description["error_code"]
        if code != UnknownTopicOrPartitionError.errno:
            self._missed.discard(topic)
            if code:
                raise for_code(code)(topic)
        elif topic in self._missed or topic not in self._topic_ids:
            raise RulestreamError(f"the broker at {self._connection.kafka} has no topic {topic!r}")
        else:  # a broker that has just started may not know the topic yet, so a running source asks twice
            self._missed.add(topic)
        return not code

    def _follow(self, topic: str, topic_id: str, partitions: int) -> None:
        ours = [TopicPartition(topic, number) for number in self._share.of(partitions)]
        read = {
            partition: self._positions[_name(partition)] for partition in ours if _name(partition) in self._positions
        }
        foreign = [partition for partition, position in read.items() if position["topic_id"] != topic_id]
        if foreign:
            self._report_loss(
                f"the topic {topic!r} is not the one that this model read: it was deleted and created again, "
                "or this is another cluster",
                remedy="reads it from its start",
            )
        if new := [partition for partition in ours if partition in foreign or partition not in self._partitions]:
            from_end = self._wanted.from_ == "latest" and not read and topic not in self._topic_ids
            starts = (self._consumer.end_offsets if from_end else self._consumer.beginning_offsets)(new)
            for partition in foreign:
                del self._positions[_name(partition)]
            self._partitions = [partition for partition in self._partitions if partition.topic != topic] + ours
            self._consumer.assign(self._partitions)
            for partition in new:
                self._consumer.seek(partition, self._offsets().get(partition, starts[partition]))
        self._topic_ids[topic] = topic_id

    def _pass_lost(self, error: Any) -> None:
        known, diverged = dict(self._topic_ids), getattr(error, "divergent_offsets", {})
        self._follow_topics()
        for partition in diverged or error.args[0]:
            if partition.topic in self._missed or known[partition.topic] != self._topic_ids[partition.topic]:
                continue
            offset = self._next_offset(partition)
            first, last = (find([partition]) for find in (self._consumer.beginning_offsets, self._consumer.end_offsets))
            agreed = diverged[partition].offset if diverged.get(partition) else offset
            nearest = min(max(agreed, first[partition]), last[partition])
            if nearest != offset:
                cause = "were deleted before they were read" if nearest > offset else "that were read are gone"
                loss = f"{abs(nearest - offset):,} offsets of {_name(partition)} {cause}"
                self._report_loss(loss, remedy="goes on without them")
            self._consumer.seek(partition, nearest)

    def _report_loss(self, loss: str, remedy: str) -> None:
        if not self._wanted.skip_lost:
            raise RulestreamError(f"{loss}; --skip-lost {remedy}")
        logging.getLogger("rulestream").warning("skipped lost messages", extra={"reason": loss})


def _name(place: Any) -> str:
    """Of a partition, or of a message's."""
    return f"kafka://{place.topic}/{place.partition}"
