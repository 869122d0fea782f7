"""kafka-python's clients, with every workaround that they need. Nothing else touches the library's insides.

Each workaround says what version 3.0.13 does, and `tests/broker/test_client.py` shows it. When one of those
tests fails on a newer version, its workaround can go.
"""
# mypy: allow-subclassing-any

import gzip
import io
import logging
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import cycle, islice
from time import monotonic
from typing import Any, NamedTuple, Self

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition, codec
from kafka.consumer.fetcher import Fetcher
from kafka.errors import (
    CorruptRecordError,
    KafkaError,
    KafkaTimeoutError,
    LogTruncationError,
    NodeNotReadyError,
    OffsetOutOfRangeError,
    RetriableError,
    UnknownBrokerIdError,
    UnknownTopicOrPartitionError,
    for_code,
)
from kafka.net.compat import KafkaNetClient
from kafka.net.connection import KafkaConnection
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.consumer import OffsetSpec
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import decode_varint

from rulestream.stream.records import MOST_MESSAGE_BYTES

EARLIEST, LATEST = OffsetSpec.EARLIEST, OffsetSpec.LATEST
FETCH_BYTES = 4_000_000
"""What one broker is asked for at a time. It sends a larger batch all the same."""
MOST_INFLATED_BYTES = 2 * MOST_MESSAGE_BYTES
BRIEF_SECONDS = 3
"""The wait for one broker, where others may answer."""

FAILURES = deque[BaseException](maxlen=100)
"""Why connections have failed of late."""


class _FailureLog(logging.Handler):
    """kafka-python retries a failed connection until it times out, and tells only its log why."""

    def emit(self, record: logging.LogRecord) -> None:
        FAILURES.extend(part for part in record.args or () if isinstance(part, BaseException))


logging.getLogger("kafka.net.manager").addHandler(_FailureLog(logging.WARNING))


def net_client(**options: Any) -> Any:
    """The `kafka_client` option of every client."""
    net = NetworkSelector(**options)
    return KafkaNetClient(net, _Manager(net, **options))


class _Manager(KafkaConnectionManager):
    def __init__(self, net: Any, **options: Any) -> None:
        super().__init__(net, **options)
        # The library drops `allow_auto_create_topics`, and so would bring a deleted topic back, empty.
        self.cluster.config["allow_auto_create_topics"] = False
        # It picks one of the given brokers at random, and lets a silent one use up all the time to start in.
        given = self.cluster.bootstrap_brokers()
        self._has_choice, in_turn = len(given) > 1, cycle(given)
        self.cluster.bootstrap_brokers = lambda: [next(in_turn)]

    def get_connection(self, node_id: int | str, timeout_ms: float | None = None, **options: Any) -> Any:
        if timeout_ms and self._has_choice:  # only a start gives a time
            timeout_ms /= 2
        try:
            connection = super().get_connection(node_id, timeout_ms, **options)
        except UnknownBrokerIdError:  # a fetch can name a new leader before the metadata does, which is fatal there
            self.cluster.request_update()
            raise NodeNotReadyError(node_id) from None
        connection.__class__ = _PatientConnection
        return connection

    def least_loaded_node(self) -> Any:
        """Once the brokers that it last heard of are gone, the library never tries the given ones again."""
        known = super().least_loaded_node()
        return self.cluster.bootstrap_brokers()[0].node_id if known is None else known

    async def _connect(self, node: Any, connection: Any, *, timeout_at: float, **options: Any) -> None:
        """The library waits for ever for a TLS handshake."""
        late = KafkaTimeoutError(f"{node.host}:{node.port} did not answer")
        timer = self._net.call_at(timeout_at, lambda: connection.close(late))
        await super()._connect(node, connection, timeout_at=timeout_at, **options)
        self._net.cancel(timer)


class _PatientConnection(KafkaConnection):
    def _request_timed_out(self, future: Any, sent_at: float, timeout_at: float) -> None:
        """The library gives up on an answer that is still arriving, and then asks for it again. Only silence counts."""
        if future.is_done or self.closed:
            return
        if (heard_at := self.transport.last_read) > sent_at:
            later = heard_at + timeout_at - sent_at
            self.net.call_at(later, lambda: self._request_timed_out(future, heard_at, later))
        else:
            super()._request_timed_out(future, sent_at, timeout_at)


def _known_to(client: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Each of the library's clients refuses the settings of the others."""
    return {name: value for name, value in options.items() if name in client.DEFAULT_CONFIG}


class Admin(KafkaAdminClient):
    def __init__(self, **options: Any) -> None:
        super().__init__(**_known_to(self, options))

    def describe_topics(self, topics: list[str]) -> Any:
        """The library asks one broker, and fails with it."""
        try:
            return super().describe_topics(topics)
        except RetriableError:
            if len(self._manager.cluster.brokers()) < 2:
                raise
            return super().describe_topics(topics)

    def alter_group_offsets(self, group: str, offsets: Mapping[TopicPartition, Any]) -> Any:
        """The library keeps to a group's first coordinator for ever, and waits long for a silent one."""
        self._manager.cluster._coordinators.clear()
        altering = self._manager.call_soon(self._async_alter_group_offsets, group, offsets)
        return self._manager.run(self._manager.wait_for, altering, BRIEF_SECONDS * 1000)


def topic_exists(description: Mapping[str, Any]) -> bool:
    """The library hands on the error code in a topic's description, and raises nothing."""
    code = description["error_code"]
    if code and code != UnknownTopicOrPartitionError.errno:
        raise for_code(code)(description["name"])
    return not code


class Producer:
    """After one refusal, the library's producer fails whatever it is given, so a new one takes its place."""

    def __init__(self, **options: Any) -> None:
        self._options = _known_to(KafkaProducer, options)
        self._producer: Any = KafkaProducer(**self._options)

    def deliver(self, topic: str, messages: Iterable[tuple[bytes, bytes | None, list[tuple[str, bytes]]]]) -> None:
        producer = self._producer = self._producer or KafkaProducer(**self._options)
        try:
            for receipt in [producer.send(topic, value, key, headers) for key, value, headers in messages]:
                receipt.get()
        except KafkaError:
            self.close()
            raise

    def close(self) -> None:
        if producer := self._producer:
            self._producer = None
            producer.close(timeout=1)


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: int | None
    key: bytes | None
    value: bytes | None
    packed_headers: bytes
    """As Kafka sends them. Few readers want them, and the library stops at a name that is not UTF-8."""

    @property
    def headers(self) -> list[tuple[str, bytes | None]]:
        stream = io.BytesIO(self.packed_headers or b"\0")
        return [((_field(stream) or b"").decode(errors="replace"), _field(stream)) for _ in range(_varint(stream))]


class Fetched(NamedTuple):
    messages: dict[TopicPartition, list[Any]]
    out_of_range: dict[TopicPartition, int | None]
    """Partitions whose log does not hold our place, each with the offset at which it was cut, if Kafka can tell."""


class Consumer(KafkaConsumer):
    """Reads committed messages from the places that it is given, and from no others."""

    def __init__(self, **options: Any) -> None:
        ours = {
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
            "fetch_max_wait_ms": 100,
            "fetch_max_bytes": FETCH_BYTES,
            "receive_message_max_bytes": 2**30,
            "metrics_enabled": False,
        }
        super().__init__(**ours | _known_to(self, options))
        self._fetcher = _Fetcher(self._client, self._subscription, **self.config)
        self._failure: KafkaError | None = None

    def read(self, seconds: float, most_messages: int, most_bytes: int) -> Fetched:
        """Read up to the message that reaches a limit. A failure waits until the messages before it are returned."""
        if self._failure:
            raise self._failure
        fetched, started = Fetched({}, {}), monotonic()
        self._fetcher.bytes_left = most_bytes
        try:
            while most_messages > 0 and self._fetcher.bytes_left > 0 and (left := started + seconds - monotonic()) > 0:
                for partition, messages in self.poll(left * 1000, most_messages).items():
                    fetched.messages.setdefault(partition, []).extend(messages)
                    most_messages -= len(messages)
        except OffsetOutOfRangeError as error:
            fetched.out_of_range.update(dict.fromkeys(error.args[0]))
        except LogTruncationError as error:
            for partition, cut in error.divergent_offsets.items():
                fetched.out_of_range[partition] = cut and cut.offset
        except KafkaError as error:
            self._failure = error
        self._fetcher.seconds_read += monotonic() - started
        return fetched

    def go_to(self, partition: TopicPartition, offset: int, epoch: int | None) -> None:
        """The library's `seek` takes no leader epoch, and without one no cut in the log is seen."""
        self._subscription.seek(partition, OffsetAndMetadata(offset, "", -1 if epoch is None else epoch))
        self._fetcher.answered.setdefault(partition, self._fetcher.seconds_read)

    def place(self, partition: TopicPartition) -> tuple[int, int | None]:
        """The next offset, and the leader epoch of the batch before it."""
        position = self._subscription.assignment[partition].position
        return position.offset, None if position.leader_epoch < 0 else position.leader_epoch

    def silence(self, partition: TopicPartition) -> float:
        """For how many seconds of reading the partition's leader has not answered for it."""
        return float(self._fetcher.seconds_read - self._fetcher.answered[partition])

    def offsets_at(self, times: Mapping[TopicPartition, int]) -> dict[TopicPartition, int]:
        """A time may be EARLIEST or LATEST. The library's `end_offsets` raises KeyError if only some have a leader."""
        found = self._fetcher.offsets_by_times(dict(times), BRIEF_SECONDS * 1000)
        return {partition: at.offset for partition, at in found.items() if at}


class _Fetcher(Fetcher):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.bytes_left = 0
        self.seconds_read = 0.0
        self.answered: dict[TopicPartition, float] = {}

    def _handle_fetch_response(self, node: int, asked: Iterable[TopicPartition], sent: float, response: Any) -> None:
        """The library keeps a partition's last high-water mark however old it is."""
        super()._handle_fetch_response(node, asked, sent, response)
        if not response.error_code:
            parts = ((topic.topic, part) for topic in response.responses for part in topic.partitions)
            failed = {(topic, part.partition_index) for topic, part in parts if part.error_code}
            self.answered.update({partition: self.seconds_read for partition in asked if partition not in failed})

    def _parse_fetched_data(self, fetch: Any) -> Any:
        if part := super()._parse_fetched_data(fetch):
            # The library forgets the leader epoch at each answer that has no messages.
            part.leader_epoch = self._subscriptions.assignment[part.topic_partition].position.leader_epoch
        return part

    def _append(self, drained: Any, part: Any, most: int, update_offsets: bool) -> int:
        """The library limits a poll only by its number of messages. To claim `most` of them ends the poll."""
        before, part.most_bytes = part.bytes_read, part.bytes_read + self.bytes_left
        count: int = super()._append(drained, part, most, update_offsets)
        self.bytes_left -= part.bytes_read - before
        return count if self.bytes_left > 0 else most

    class PartitionRecords(Fetcher.PartitionRecords):
        bytes_read: int

        def take(self, most: int) -> list[Any]:
            self._maybe_raise_next_inline_exception()
            messages = []
            try:
                for message in islice(self.record_iterator, most):
                    messages.append(message)
                    if self.bytes_read >= self.most_bytes:
                        break
            except KafkaError as error:
                if not messages:
                    raise
                self._next_inline_exception = error
            return messages

        def _contains_abort_marker(self, batch: Any) -> bool:
            """Compaction can empty a control batch, on which the library raises StopIteration."""
            return bool(batch.records_count and super()._contains_abort_marker(batch))

        def _unpack_records(self, partition: TopicPartition, records: Any, *_: Any) -> Iterator[Record]:
            """The library builds two objects of many fields for each message, which was half of the daemon's work."""
            topic, number = partition
            for batch in iter(records.next_batch, None):
                if not batch.validate_crc():
                    raise CorruptRecordError(f"the batch at offset {batch.base_offset} of {partition} is damaged")
                fields: Iterable[Any]
                if batch.magic < 2:
                    fields = ((old.size_in_bytes, old.offset, old.timestamp, old.key, old.value, b"") for old in batch)
                else:
                    batch.__class__, self.leader_epoch = _RecordBatch, batch.leader_epoch
                    fields = batch.fields() if self._is_committed(batch) and not batch.is_control_batch else ()
                for size, offset, time, key, value, headers in fields:
                    self.bytes_read, self.next_fetch_offset = self.bytes_read + size, offset + 1
                    yield tuple.__new__(Record, (topic, number, offset, time, key, value, headers))
                if batch.magic >= 2:  # compaction may have taken its last messages
                    self.next_fetch_offset = batch.next_offset
            self.drain()

        def _is_committed(self, batch: Any) -> bool:
            if not batch.has_producer_id():
                return True
            self._consume_aborted_transactions_up_to(batch.last_offset)
            if self._contains_abort_marker(batch):
                self.aborted_producer_ids.discard(batch.producer_id)
            return not self._is_batch_aborted(batch)


class _RecordBatch(DefaultRecordBatch):
    """The library inflates a batch whole, though a megabyte can hold gigabytes. Such a batch is read a record at a
    time, without headers."""

    __slots__ = ()  # so that a batch can become one of these

    def fields(self) -> Iterator[Any]:
        """Each record's size, offset, time, key, value and headers."""
        if stream := self._inflating():
            inflated = stream.read(MOST_INFLATED_BYTES)
            if len(inflated) == MOST_INFLATED_BYTES:
                return self._streamed(self._inflating())
            self._buffer, self._pos, self._decompressed = inflated, 0, True  # type: ignore[misc]
        self._maybe_uncompress()
        self._buffer = bytes(self._buffer)
        return self._sliced()

    def _sliced(self) -> Iterator[Any]:
        data, end, first_offset = self._buffer, self._pos, self.base_offset
        first_time, appended = self.first_timestamp, self._append_time()
        for _ in range(self.records_count):
            size, at = decode_varint(data, end)
            end = at + size
            time, at = decode_varint(data, at + 1)
            offset, at = decode_varint(data, at)
            length, at = decode_varint(data, at)
            key = None if length < 0 else data[at : (at := at + length)]
            length, at = decode_varint(data, at)
            value = None if length < 0 else data[at : (at := at + length)]
            headers = data[at:end]
            yield size, first_offset + offset, appended or first_time + time, key, value, headers

    def _append_time(self) -> int | None:
        """The time of every record, if the broker has set it."""
        return self.max_timestamp if self.timestamp_type == self.LOG_APPEND_TIME else None

    def _inflating(self) -> Any:
        """None unless the batch is compressed. Snappy cannot shrink anything much, so it is left to the library."""
        if self.compression_type in (self.CODEC_NONE, self.CODEC_SNAPPY):
            return None
        self._assert_has_codec(self.compression_type)
        packed = io.BytesIO(self._buffer[self._pos :])
        if self.compression_type == self.CODEC_ZSTD:
            return codec.zstd.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
        return (gzip if self.compression_type == self.CODEC_GZIP else codec.lz4).open(packed)

    def _streamed(self, stream: Any) -> Iterator[Any]:
        for _ in range(self.records_count):
            size = _varint(stream)
            end = stream.tell() + size
            _attributes, time, offset = stream.read(1), _varint(stream), _varint(stream)
            key, value = _field(stream), _field(stream)
            stream.seek(end)
            value = key if isinstance(key, _Oversized) else value  # so that the message is rejected
            yield size, self.base_offset + offset, self._append_time() or self.first_timestamp + time, key, value, b""


class _Oversized(bytes):
    """The first megabyte of a key or value that is too large to hold. It has the whole one's length."""

    size: int

    def __new__(cls, stream: Any, size: int) -> Self:
        end = stream.tell() + size
        start = super().__new__(cls, stream.read(1_000_000))
        start.size = size
        stream.seek(end)
        return start

    def __len__(self) -> int:
        return self.size


def _field(stream: Any) -> bytes | None:
    size = _varint(stream)
    if size > MOST_INFLATED_BYTES:
        return _Oversized(stream, size)
    return None if size < 0 else stream.read(size)


def _varint(stream: Any) -> int:
    encoded = bytearray(stream.read(1))
    while encoded[-1] & 0x80:
        encoded.append(stream.read(1)[0])
    return int(decode_varint(encoded)[0])
