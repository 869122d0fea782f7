"""Writing to a Kafka topic."""

from collections.abc import Iterable, Mapping
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import KafkaError, KafkaTimeoutError, UnknownTopicOrPartitionError, for_code

from rulestream.errors import RulestreamError
from rulestream.stream.connection import Connection

DELIVERY_SECONDS = 20
MOST_VALUE_BYTES = 900_000
"""With its key and headers, a value of this size is within the megabyte that Kafka takes by default."""


class KafkaSink:
    """The topic must exist: its partitions, retention and compaction are the operator's to choose."""

    def __init__(self, connection: Connection, topic: str) -> None:
        self._connection, self._topic = connection, topic
        self._producer: Any = None
        with connection.explained():
            self._connect()

    def send(self, messages: Iterable[tuple[bytes, bytes | None, Mapping[str, str]]]) -> None:
        """A message is a key, a value and headers. Returns once every replica in sync has them all."""
        with self._connection.explained():
            producer = self._producer or self._connect()
            try:
                receipts = [
                    producer.send(self._topic, value, key, [(name, text.encode()) for name, text in headers.items()])
                    for key, value, headers in messages
                ]
                for receipt in receipts:
                    receipt.get()
            except KafkaError as error:
                self.close()  # after one refusal, kafka-python's producer fails whatever it is given
                if isinstance(error, KafkaTimeoutError):
                    raise RulestreamError(f"Kafka took nothing for {self._topic!r} in {DELIVERY_SECONDS} s") from None
                raise

    def close(self) -> None:
        if producer := self._producer:
            self._producer = None
            producer.close(timeout=1)

    def _connect(self) -> Any:
        with KafkaAdminClient(**self._connection.options) as admin:
            code = admin.describe_topics([self._topic])[0]["error_code"]
        if code == UnknownTopicOrPartitionError.errno:
            raise RulestreamError(f"the broker at {self._connection.kafka} has no topic {self._topic!r} to write to")
        if code:
            raise for_code(code)(self._topic)
        self._producer = KafkaProducer(
            **self._connection.options,
            linger_ms=20,
            delivery_timeout_ms=DELIVERY_SECONDS * 1000,
            max_block_ms=DELIVERY_SECONDS * 1000,
            metrics_enabled=False,
        )
        return self._producer
