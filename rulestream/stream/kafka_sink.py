"""Writing to Kafka topics."""

from collections.abc import Iterable, Mapping

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import KafkaTimeoutError, UnknownTopicOrPartitionError, for_code

from rulestream.errors import RulestreamError
from rulestream.stream.connection import Connection

DELIVERY_SECONDS = 20
MOST_VALUE_BYTES = 900_000
"""With its key and headers, a value of this size is within the megabyte that Kafka takes by default."""


class KafkaSink:
    """The topics must exist: their partitions, retention and compaction are the operator's to choose."""

    def __init__(self, connection: Connection, topics: list[str]) -> None:
        self._connection = connection
        with connection.explained():
            self._check(topics)
            self._producer = KafkaProducer(
                **connection.options,
                linger_ms=20,
                delivery_timeout_ms=DELIVERY_SECONDS * 1000,
                max_block_ms=DELIVERY_SECONDS * 1000,
                metrics_enabled=False,
            )

    def send(self, topic: str, messages: Iterable[tuple[bytes, bytes | None, Mapping[str, str]]]) -> None:
        """A message is a key, a value and headers. Returns once every replica in sync has them all."""
        with self._connection.explained():
            try:
                receipts = [
                    self._producer.send(topic, value, key, [(name, text.encode()) for name, text in headers.items()])
                    for key, value, headers in messages
                ]
                for receipt in receipts:
                    receipt.get()
            except KafkaTimeoutError:
                self._check([topic])
                raise RulestreamError(f"Kafka took nothing for {topic!r} within {DELIVERY_SECONDS} s") from None

    def close(self) -> None:
        self._producer.close(timeout=1)

    def _check(self, topics: list[str]) -> None:
        with KafkaAdminClient(**self._connection.options) as admin:
            descriptions = admin.describe_topics(topics)
        for topic, code in ((found["name"], found["error_code"]) for found in descriptions):
            if code == UnknownTopicOrPartitionError.errno:
                raise RulestreamError(f"the broker at {self._connection.kafka} has no topic {topic!r} to write to")
            if code:
                raise for_code(code)(topic)
