"""Writing to a Kafka topic."""

from collections.abc import Iterable, Mapping

from kafka.errors import KafkaTimeoutError

from rulestream.errors import RulestreamError
from rulestream.stream.base import Sink
from rulestream.stream.kafka.client import Admin, Producer, topic_exists
from rulestream.stream.kafka.connection import Connection

DELIVERY_SECONDS = 20


class KafkaSink(Sink):
    """One topic, which must exist: its partitions, retention and compaction are the operator's to choose."""

    def __init__(self, connection: Connection, topic: str) -> None:
        self._connection, self._topic = connection, topic
        with connection.explained():
            self._check_topic()
            self._producer = Producer(
                **connection.options,
                linger_ms=20,
                delivery_timeout_ms=DELIVERY_SECONDS * 1000,
                max_block_ms=DELIVERY_SECONDS * 1000,
                metrics_enabled=False,
            )
        self._failed = False

    def send(self, messages: Iterable[tuple[bytes, bytes | None, Mapping[str, str]]]) -> None:
        """Return once every replica in sync has all the messages."""
        encoded = (
            (key, value, [(name, text.encode()) for name, text in headers.items()]) for key, value, headers in messages
        )
        with self._connection.explained():
            if self._failed:
                self._check_topic()
            self._failed = True
            try:
                self._producer.deliver(self._topic, encoded)
            except KafkaTimeoutError:
                raise RulestreamError(f"Kafka took nothing for {self._topic!r} in {DELIVERY_SECONDS} s") from None
            self._failed = False

    def close(self) -> None:
        self._producer.close()

    def _check_topic(self) -> None:
        with Admin(**self._connection.options) as admin:
            [description] = admin.describe_topics([self._topic])
        if not topic_exists(description):
            raise RulestreamError(f"the broker at {self._connection.kafka} has no topic {self._topic!r} to write to")
