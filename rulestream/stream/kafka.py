"""A Kafka topic as a source. The model's offsets are the truth, so partitions are assigned and never rebalanced."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import monotonic
from typing import Any, Literal

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.errors import KafkaError, KafkaTimeoutError, OffsetOutOfRangeError, UnknownTopicOrPartitionError, for_code

from rulestream.errors import RulestreamError
from rulestream.stream.records import Chunk, Format, Reject, printable

CONNECT_SECONDS = 10
METADATA_SECONDS = 5
CHUNK_SECONDS = 0.2
CHUNK_MESSAGES = 50_000


class KafkaSource:
    def __init__(
        self,
        servers: str,
        topic: str,
        format: Format[Any],
        positions: Mapping[str, Any],
        start: Literal["earliest", "latest"] = "earliest",
        skip_lost: bool = False,
    ) -> None:
        self.topic, self.format, self._servers, self._skip_lost = topic, format, servers, skip_lost
        self._positions = {name: position for name, position in positions.items() if name.startswith(self._name(""))}
        self._partitions: list[TopicPartition] = []
        self._checked, self._misses = monotonic(), 0
        with self._explained():
            connection = {
                "bootstrap_servers": servers.split(","),
                "client_id": "rulestream",
                "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
                "request_timeout_ms": CONNECT_SECONDS * 1000,
                "reconnect_backoff_max_ms": 2000,
            }
            self._admin = KafkaAdminClient(**connection)
            self._consumer = KafkaConsumer(
                **connection,
                enable_auto_commit=False,
                auto_offset_reset="none",
                isolation_level="read_committed",
                allow_auto_create_topics=False,
                fetch_max_wait_ms=100,
                metrics_enabled=False,
            )
            self._follow_topic("earliest" if self._positions else start)

    def poll(self) -> Chunk | None:
        """What arrives within a moment, or None if no partition has moved."""
        with self._explained():
            self._check_topic()
            messages = self._fetch()
            reached = {self._name(partition.partition): self._position(partition) for partition in self._partitions}
        moved = {name: position for name, position in reached.items() if position != self._positions.get(name)}
        if not moved:
            return None
        self._positions |= moved
        decoded = self.format.from_messages(messages)
        rejects = [
            Reject(self._name(messages[index].partition), messages[index].offset, why, printable(messages[index].value))
            for index, why in decoded.problems.items()
        ]
        return Chunk(decoded.batch, moved, rejects, decoded.skipped)

    def lag(self) -> dict[int, int]:
        """For each partition that has answered, how many offsets lie beyond those read."""
        ends = {partition.partition: self._consumer.highwater(partition) for partition in self._partitions}
        return {
            number: max(0, end - self._positions[self._name(number)]["offset"])
            for number, end in ends.items()
            if end is not None and self._name(number) in self._positions
        }

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)
        self._admin.close()

    def _name(self, partition: int | str) -> str:
        return f"kafka://{self.topic}/{partition}"

    def _position(self, partition: TopicPartition) -> dict[str, Any]:
        # Not the last message's offset plus one: transaction markers and compaction leave gaps.
        return {"offset": self._consumer.position(partition, timeout_ms=0), "topic_id": self._topic_id}

    def _fetch(self) -> list[Any]:
        messages: list[Any] = []
        deadline = monotonic() + CHUNK_SECONDS
        while len(messages) < CHUNK_MESSAGES and (left := deadline - monotonic()) > 0:
            try:
                polled = self._consumer.poll(timeout_ms=left * 1000, max_records=CHUNK_MESSAGES)
            except OffsetOutOfRangeError as error:
                if not messages:  # else those come first, and the next poll fails again
                    self._follow_topic("earliest")
                    self._pass_lost(error.args[0])
                break
            for batch in polled.values():
                messages += batch
        return messages

    def _check_topic(self) -> None:
        if monotonic() - self._checked > METADATA_SECONDS:
            try:
                self._follow_topic("earliest")
            except KafkaError as error:
                if not (error.retriable or isinstance(error, KafkaTimeoutError)):
                    raise
            self._checked = monotonic()

    def _follow_topic(self, start: str) -> None:
        """Take on any new partition, and make sure that the topic is still the one that the model has read."""
        description = self._admin.describe_topics([self.topic])[0]
        # A broker that has just started may not know the topic yet, so a running source asks twice.
        self._misses = self._misses + 1 if description["error_code"] == UnknownTopicOrPartitionError.errno else 0
        if self._misses > bool(self._partitions):
            raise RulestreamError(f"the broker at {self._servers} has no topic {self.topic!r}")
        if description["error_code"]:
            if self._partitions:
                return
            raise for_code(description["error_code"])(self.topic)
        self._topic_id = str(description.get("topic_id"))
        if any(position["topic_id"] != self._topic_id for position in self._positions.values()):
            if not self._skip_lost:
                raise RulestreamError(
                    f"the topic {self.topic!r} is not the one that this model read: it was deleted and created again, "
                    "or this is another cluster; --skip-lost reads it from its start"
                )
            self._positions, self._partitions = {}, []
        partitions = [TopicPartition(self.topic, number) for number in range(len(description["partitions"]))]
        if new := partitions[len(self._partitions) :]:
            ends = (self._consumer.end_offsets if start == "latest" else self._consumer.beginning_offsets)(new)
            self._consumer.assign(partitions)
            for partition in partitions:
                known = self._positions.get(self._name(partition.partition))
                self._consumer.seek(partition, known["offset"] if known else ends[partition])
            self._partitions = partitions

    def _pass_lost(self, wanted: Mapping[TopicPartition, int]) -> None:
        first, last = self._consumer.beginning_offsets(list(wanted)), self._consumer.end_offsets(list(wanted))
        for partition, offset in wanted.items():
            nearest = min(max(offset, first[partition]), last[partition])
            if nearest != offset and not self._skip_lost:
                cause = "were deleted before they were read" if nearest > offset else "that were read are gone"
                raise RulestreamError(
                    f"{abs(nearest - offset):,} offsets of {self._name(partition.partition)} {cause}; "
                    "--skip-lost goes on without them"
                )
            self._consumer.seek(partition, nearest)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KafkaTimeoutError:
            raise RulestreamError(f"no Kafka broker answered at {self._servers} within {CONNECT_SECONDS} s") from None
        except KafkaError as error:
            raise RulestreamError(f"Kafka at {self._servers} failed: {error}") from None
