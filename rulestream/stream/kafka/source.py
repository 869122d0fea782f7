"""Kafka topics as a source of chunks."""

import logging
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from math import inf
from operator import attrgetter
from time import monotonic, sleep
from typing import Any, Literal

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError, NoError, RetriableError

from rulestream.errors import RulestreamError, UnavailableError, UsageError
from rulestream.stream.base import Decoder, Format, Source
from rulestream.stream.chunks import Chunk
from rulestream.stream.decoders.json import JSON
from rulestream.stream.kafka.assignment import Assignment
from rulestream.stream.kafka.client import Admin, Consumer, Fetched, topic_exists
from rulestream.stream.kafka.connection import Connection
from rulestream.stream.kafka.positions import name_of
from rulestream.stream.kafka.shard import Shard
from rulestream.stream.kafka.unreadable import check_readable

METADATA_SECONDS = 5
CHUNK_SECONDS = 0.2
CHUNK_MESSAGES = 50_000
CHUNK_BYTES = 16_000_000
"""A chunk ends with the message that takes it past this size."""
FIRST_CHUNK_BYTES, SLOW_SECONDS = 500_000, 10
"""Chunks grow from this size, and again after a slow one, so that costly records are committed a few at a time."""
REGISTRY_RETRY_SECONDS = 2
SILENT_SECONDS = 20
"""A partition's lag is unknown once its leader has left us waiting for so long."""


@dataclass(frozen=True, kw_only=True)
class Subscription:
    topic: list[str]
    """A topic to read. Repeat it for several."""
    from_: Literal["earliest", "latest"] = "earliest"
    """Where to start in a topic that the model has not read."""
    skip_lost: bool = False
    """Go on even if Kafka no longer has the messages due next."""
    skip_unreadable: bool = False
    """Go on even if nothing can be learned from the first messages of a topic. They are rejected."""
    shard: str | None = None
    """Read only a share of the partitions, as in 2/3, the second of three. `combine` joins the shards' models."""
    group: str | None = None
    """The consumer group under which Kafka's tools see our offsets, or 'none'. Default: rulestream-MODEL."""

    @property
    def topics(self) -> list[str]:
        if topics := list(dict.fromkeys(",".join(self.topic).replace(",", " ").split())):
            return topics
        raise UsageError("--topic needs a name")


class KafkaSource(Source):
    def __init__(
        self,
        connection: Connection,
        subscription: Subscription,
        format: Format[Any],
        positions: Mapping[str, Any],
        decoder: Decoder = JSON,
    ) -> None:
        self._connection, self._subscription, self.format, self._decoder = connection, subscription, format, decoder
        self._shard = Shard.parse(subscription.shard)
        self._missed: set[str] = set()
        self._returned: dict[TopicPartition, Any] = {}
        self._checked = self._last_read = monotonic()
        self._chunk_bytes = FIRST_CHUNK_BYTES
        self._first_ends: dict[TopicPartition, int] = {}
        self._group_problem: str | None = None
        self._registry_trouble: str | None = None
        self._registry_due = 0.0
        self._connected = True
        """Whether the cluster answered when it was last asked."""
        with connection.explained(), ExitStack() as clients:
            self._admin = clients.enter_context(Admin(**connection.options))
            self._consumer = Consumer(**connection.options)
            clients.callback(self._consumer.close, autocommit=False, timeout_ms=1000)
            self._assignment = Assignment(
                self._consumer,
                positions,
                from_end=subscription.from_ == "latest",
                skip_lost=subscription.skip_lost,
                checks_topics=not subscription.skip_unreadable,
            )
            self._follow_topics()
            self.close = clients.pop_all().close

    @property
    def troubles(self) -> dict[str, str | None]:
        registry = {} if self._decoder is JSON else {"registry": self._registry_trouble}
        if not self._connected:
            return {"kafka": self._connection.token_failure or "no broker answers", "partitions": None} | registry
        leaderless = {partition for partition, leader in self._assignment.leaders.items() if leader < 0}
        silent = {partition for partition in self._assignment.leaders if not self._answers(partition)} - leaderless
        reasons = {"no leader for {}": leaderless, "the lag of {} is unknown: the leader does not answer": silent}
        said = "; ".join(reason.format(_listed(partitions)) for reason, partitions in reasons.items() if partitions)
        return {"kafka": None, "partitions": said or None} | registry

    def poll(self) -> Chunk | None:
        """What arrives within a moment, or None if no position has changed.

        A reason to stop is raised one poll late, so that the positions which record it are stored first.
        """
        chunk = None
        if not self._assignment.stop:
            with self._connection.explained():
                chunk = self._next_chunk()
        positions = self._assignment.positions
        changed = {partition: at for partition, at in positions.items() if at != self._returned.get(partition)}
        self._returned |= changed
        if changed:
            chunk = chunk or self._decode([])
            chunk.positions = {name_of(partition): position.stored() for partition, position in changed.items()}
        elif self._assignment.stop:
            raise RulestreamError(self._assignment.stop)
        return chunk

    def lag(self) -> dict[TopicPartition, int]:
        """For each partition whose leader answers, how many offsets lie beyond those read."""
        offsets = self._assignment.offsets()
        ends = {partition: self._consumer.highwater(partition) for partition in offsets if self._answers(partition)}
        return {partition: max(0, end - offsets[partition]) for partition, end in ends.items() if end is not None}

    def acknowledge(self) -> None:
        """Tell Kafka how far we have read, only so that its lag tools work."""
        group = self._subscription.group
        if group and group != "none" and self._connected:
            problem = self._report_offsets(group)
            if problem and problem != self._group_problem:
                logging.getLogger("rulestream").warning(
                    "offsets not reported", extra={"group": group, "reason": problem}
                )
            self._group_problem = problem

    def _report_offsets(self, group: str) -> str | None:
        """Commit the offsets to the group, and return the name of any error."""
        offsets = {partition: OffsetAndMetadata(offset) for partition, offset in self._assignment.offsets().items()}
        try:
            outcomes = self._admin.alter_group_offsets(group, offsets)
        except KafkaError as error:
            return None if error.retriable else type(error).__name__
        return next((error.__name__ for error in outcomes.values() if error is not NoError), None)

    def _answers(self, partition: TopicPartition) -> bool:
        return (
            self._assignment.leaders[partition] >= 0
            and self._assignment.positions[partition].offset is not None
            and self._consumer.silence(partition) < SILENT_SECONDS
        )

    def _next_chunk(self) -> Chunk | None:
        offsets, lag = self._assignment.offsets(), self.lag()
        self._first_ends = {partition: offsets[partition] + lag[partition] for partition in lag} | self._first_ends
        in_backlog = (offsets[at] < self._first_ends.get(at, inf) for at in offsets if self._answers(at))
        self.replaying = len(offsets) > 1 and any(in_backlog)
        if monotonic() < self._registry_due:
            sleep(CHUNK_SECONDS)
            return None
        fetched = self._read()
        if not self._has_schemas(fetched):
            return None
        before = dict(self._assignment.positions)
        messages = list(chain.from_iterable(self._assignment.advance(fetched)))
        self._assignment.recover(fetched.out_of_range, same_topics=self._connected and not self._missed)
        self._assignment.resume_unreachable(everything=not (self._connected or fetched.messages))
        if not messages:
            return None
        chunk = self._decode(messages)
        after = self._assignment.positions
        self._assignment.positions, failure = check_readable(before, after, messages, chunk, self._decoder)
        self._assignment.stop = failure or self._assignment.stop
        return None if failure else chunk

    def _has_schemas(self, fetched: Fetched) -> bool:
        """Whether the decoder is ready for these messages. If not, they are read again after a pause."""
        messages = list(chain.from_iterable(fetched.messages.values()))
        keys = map(attrgetter("key"), messages if self.format.has_keys else ())
        try:
            self._decoder.prepare(chain(map(attrgetter("value"), messages), keys))
        except UnavailableError as error:
            self._registry_trouble, self._registry_due = str(error), monotonic() + REGISTRY_RETRY_SECONDS
            self._assignment.resume_unreachable(everything=True)
            self._chunk_bytes = FIRST_CHUNK_BYTES
            return False
        # The messages that are read again start before those that were due.
        due = self._assignment.offsets()
        if any(part[-1].offset >= due[at] for at, part in fetched.messages.items()):
            self._registry_trouble = None
        return True

    def _decode(self, messages: list[Any]) -> Chunk:
        return Chunk.of_messages(messages, self.format.read(messages, self._decoder), name_of)

    def _read(self) -> Fetched:
        if monotonic() - self._last_read > SLOW_SECONDS:
            self._chunk_bytes = FIRST_CHUNK_BYTES
        fetched = self._consumer.read(CHUNK_SECONDS, CHUNK_MESSAGES, self._chunk_bytes)
        self._last_read = monotonic()
        self._chunk_bytes = min(2 * self._chunk_bytes, CHUNK_BYTES) if fetched.messages else FIRST_CHUNK_BYTES
        # A fetch names its topic and not the topic's id, so only asking afterwards shows whose messages came.
        if fetched.messages or fetched.out_of_range or monotonic() - self._checked > METADATA_SECONDS:
            known = dict(self._assignment.topic_ids)
            try:
                self._follow_topics()
                self._connected = True
            except RetriableError:
                self._connected = False
            self._checked = monotonic()
            for found in fetched:
                for partition in list(found):
                    if known[partition.topic] != self._assignment.topic_ids[partition.topic]:
                        del found[partition]
        return fetched

    def _follow_topics(self) -> None:
        for topic in filter(self._exists, self._admin.describe_topics(self._subscription.topics)):
            leaders = {partition["partition_index"]: partition["leader_id"] for partition in topic["partitions"]}
            numbers = self._shard.partitions(len(leaders))
            ours = {TopicPartition(topic["name"], number): leaders[number] for number in numbers}
            self._assignment.follow(topic["name"], str(topic.get("topic_id")), ours)
        self._assignment.locate()

    def _exists(self, description: Mapping[str, Any]) -> bool:
        topic = description["name"]
        if topic_exists(description):
            self._missed.discard(topic)
            return True
        if topic in self._missed or topic not in self._assignment.topic_ids:
            raise RulestreamError(f"the broker at {self._connection.kafka} has no topic {topic!r}")
        self._missed.add(topic)  # a broker that has just started may not know the topic yet, so it is asked twice
        return False


def _listed(partitions: Collection[TopicPartition]) -> str:
    names = ", ".join(map(name_of, sorted(partitions)[:5]))
    return f"{names} and {len(partitions) - 5:,} more" if len(partitions) > 5 else names
