"""Writing to a Kafka topic."""

from collections.abc import Iterable, Mapping

from kafka.errors import KafkaTimeoutError

from rulestream.errors import RulestreamError
from rulestream.stream.base import Sink
from rulestream.stream.kafka.client import Admin, Producer, topic_exists
from rulestream.stream.kafka.connection import Connection

RETRY_SECONDS = 10
"""A delivery may take so much longer than one request."""


class KafkaSink(Sink):
    """One topic, which must exist: its partitions, retention and compaction are the operator's to choose."""

    def __init__(self, connection: Connection, topic: str) -> None:
        self._connection, self._topic = connection, topic
        self._wait_ms = connection.options["request_timeout_ms"] + RETRY_SECONDS * 1000
        ours = {
            "linger_ms": 20,
            "delivery_timeout_ms": self._wait_ms,
            "max_block_ms": self._wait_ms,
            "metrics_enabled": False,
        }
        with connection.explained():
            self._check_topic()
            self._producer = Producer(**ours | connection.options)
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
                raise RulestreamError(f"Kafka took nothing for {self._topic!r} in {self._wait_ms // 1000} s") from None
            self._failed = False

    def close(self) -> None:
        self._producer.close()

    def _check_topic(self) -> None:
        with Admin(**self._connection.options) as admin:
            [description] = admin.describe_topics([self._topic])
        if not topic_exists(description):
            raise RulestreamError(f"the broker at {self._connection.kafka} has no topic {self._topic!r} to write to")
