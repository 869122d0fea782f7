"""Each workaround for kafka-python, beside the fault of the library that calls for it."""

import random
import socket
import ssl
import time
import tracemalloc
from contextlib import closing, contextmanager

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import (
    CorruptRecordError,
    KafkaError,
    KafkaTimeoutError,
    MessageSizeTooLargeError,
    NodeNotReadyError,
    NoError,
    NotCoordinatorError,
    RetriableError,
    UnknownBrokerIdError,
)
from kafka.protocol.metadata import CoordinatorType, MetadataRequest

from rulestream.stream.kafka import client as kafka_client
from rulestream.stream.kafka.client import FAILURES, LATEST, Admin, Consumer, Producer, net_client
from tests.broker import free_port
from tests.broker.conftest import Reader, baskets, wait


@contextmanager
def plain(address, topic, partitions=1, **options):
    """The library's own consumer, at the start of a topic."""
    options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"} | options
    with KafkaConsumer(bootstrap_servers=address, **options) as consumer:
        consumer.assign([TopicPartition(topic, number) for number in range(partitions)])
        yield consumer


@contextmanager
def ours(address, topic, **options):
    with Consumer(bootstrap_servers=address, kafka_client=net_client, **options) as consumer:
        consumer.assign([partition := TopicPartition(topic, 0)])
        consumer.go_to(partition, 0, None)
        yield consumer


def values(consumer, seconds=0.2):
    polled = (
        consumer.read(seconds, 1000, 10**7).messages
        if isinstance(consumer, Consumer)
        else consumer.poll(seconds * 1000)
    )
    return [message.value for messages in polled.values() for message in messages]


def test_a_control_batch_that_compaction_has_emptied_is_read_past(cluster):
    broker = cluster[0]
    eager = {"segment.ms": "1", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "500"}
    topic = broker.create_topic(**{"cleanup.policy": "compact"}, **eager)
    for restarted in (False, True):  # the restart aborts the open transaction, with a marker that must stay
        with closing(KafkaProducer(bootstrap_servers=broker.address, transactional_id=topic)) as producer:
            producer.init_transactions()
            if not restarted:
                producer.begin_transaction()
                producer.send(topic, b'["aborted"]', b"key").get()

    def library_fails():
        broker.produce(topic, [b'["new"]'], keys=[b"key"])
        with plain(broker.address, topic) as consumer:
            try:
                values(consumer, 1)
            except RuntimeError as error:
                return "StopIteration" in str(error)

    wait(library_fails, pause=0.3)
    with Reader(broker.address, topic).running() as reader:
        reader.until(lambda: set(reader.source.lag().values()) == {0})
    assert set(reader.learned) == {b'["new"]'}


@pytest.mark.parametrize("codec", [None, "snappy", "gzip"])
def test_a_header_whose_name_is_not_utf8_is_read_past(cluster, codec):
    class Latin1(str):
        def encode(self, *_):
            return super().encode("latin-1")

    broker, sent = cluster[0], baskets("a", range(3))
    topic = broker.create_topic()
    with closing(KafkaProducer(bootstrap_servers=broker.address, linger_ms=100, compression_type=codec)) as producer:
        for value, name in zip(sent, ("plain", Latin1("café"), "plain"), strict=True):
            producer.send(topic, value, b"key", [(name, b"x" * 200)])
    with plain(broker.address, topic) as consumer, pytest.raises(CorruptRecordError):
        wait(lambda: values(consumer) is None)
    assert Reader(broker.address, topic).catch_up(3).learned == sent


@pytest.mark.parametrize("codec", ["zstd", "lz4", "gzip"])
def test_a_batch_that_inflates_hugely_is_never_held_whole(cluster, codec, monkeypatch):
    monkeypatch.setattr(kafka_client, "MOST_INFLATED_BYTES", 2_000_000)
    broker, sent = cluster[0], [b'["a"]', b"x" * 33_000_000, b'["b"]']
    topic = broker.create_topic()
    broker.produce(topic, sent, compression_type=codec, batch_size=2**26, max_request_size=2**26, linger_ms=5000)

    def peak(job):
        tracemalloc.start()
        try:
            job()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    with plain(broker.address, topic) as consumer:
        assert peak(lambda: wait(lambda: consumer.poll(200, max_records=1))) > 33_000_000
    reader = Reader(broker.address, topic)
    assert peak(lambda: reader.catch_up(2)) < 15_000_000
    assert reader.learned == [b'["a"]', b'["b"]']
    assert [(reject.position, reject.reason[:23]) for reject in reader.rejects] == [(1, "it has 33,000,000 bytes")]


def test_a_poll_is_limited_in_bytes(cluster):
    broker, topic = cluster[0], cluster[0].create_topic()
    broker.produce(topic, [b"x" * 900_000] * 20, compression_type="zstd")
    with plain(broker.address, topic, fetch_max_bytes=1_000_000) as consumer:
        assert len(values(consumer, 30)) == 20
    with ours(broker.address, topic) as consumer:
        assert len(values(consumer, 30)) == 12


def test_an_answer_that_is_still_arriving_is_waited_for(cluster):
    broker, large = cluster[0], random.Random(0).randbytes(900_000)
    broker.produce(topic := broker.create_topic(replicas=[[1]]), [large])
    with broker.link.slowed(300_000):
        with plain(broker.link.address, topic, request_timeout_ms=2000) as consumer:
            assert not values(consumer, 5)
        with ours(broker.link.address, topic, request_timeout_ms=2000) as consumer:
            wait(lambda: values(consumer) == [large])


def test_the_leader_epoch_can_be_given_and_outlasts_an_empty_answer(cluster):
    broker, topic = cluster[0], cluster[0].create_topic()
    broker.produce(topic, [b"a"])
    partition = TopicPartition(topic, 0)
    with plain(broker.address, topic, enable_incremental_fetch_sessions=False) as consumer:
        wait(lambda: values(consumer))
        state = consumer._subscription.assignment[partition]
        assert state.position.leader_epoch == 0
        wait(lambda: values(consumer) or state.position.leader_epoch == -1)
        with pytest.raises(ValueError, match="must be int"):
            consumer.seek(partition, OffsetAndMetadata(1, "", 0))
    with ours(broker.address, topic) as consumer:
        consumer.go_to(partition, 1, 0)
        wait(lambda: values(consumer) or consumer.highwater(partition))
        assert consumer.place(partition) == (1, 0)


def test_the_age_of_a_high_water_mark_is_known(cluster):
    broker = cluster[0]
    partition = TopicPartition(topic := broker.create_topic(replicas=[[1]]), 0)
    with plain(broker.link.address, topic) as theirs, ours(broker.link.address, topic) as consumer:
        for either in (theirs, consumer):
            wait(lambda either=either: values(either) or either.highwater(partition) == 0)
        with broker.link.silenced():
            wait(lambda: values(theirs) or values(consumer) or consumer.silence(partition) > 1)
            assert theirs.highwater(partition) == 0


def test_offsets_are_found_though_one_partition_has_no_leader(cluster):
    broker, topic = cluster[0], cluster[0].create_topic()
    led, leaderless = TopicPartition(topic, 0), TopicPartition(topic, 1)
    with plain(broker.address, topic) as consumer, pytest.raises(KeyError):
        consumer.end_offsets([led, leaderless])
    with ours(broker.address, topic) as consumer:
        assert consumer.offsets_at({led: LATEST, leaderless: LATEST}) == {led: 0}


def test_a_reader_creates_no_topic(cluster):
    broker = cluster[0]
    with (
        ours(broker.address, "not-by-us") as mine,
        plain(broker.address, "by-them", allow_auto_create_topics=False) as theirs,
    ):
        wait(lambda: values(mine) or values(theirs) or "by-them" in broker.admin.list_topics())
    assert "not-by-us" not in broker.admin.list_topics()


def test_a_leader_that_the_metadata_lacks_is_waited_for(cluster):
    broker, topic = cluster[0], cluster[0].create_topic()
    with plain(broker.address, topic) as consumer, pytest.raises(UnknownBrokerIdError):
        consumer._manager.run(consumer._manager.send, MetadataRequest(), 3)
    with ours(broker.address, topic) as consumer, pytest.raises(NodeNotReadyError):
        consumer._manager.run(consumer._manager.send, MetadataRequest(), 3)


def test_a_silent_broker_among_the_given_ones_does_not_stop_a_start(cluster, monkeypatch):
    monkeypatch.setattr(random, "shuffle", lambda _: None)
    monkeypatch.setattr(random, "choice", lambda options: options[0])
    first, second = cluster
    servers = [second.link.address, first.link.address]
    with second.link.silenced():
        with pytest.raises(KafkaTimeoutError):
            KafkaAdminClient(bootstrap_servers=servers, bootstrap_timeout_ms=1000, request_timeout_ms=2000)
        Admin(bootstrap_servers=servers, bootstrap_timeout_ms=4000, kafka_client=net_client).close()


def test_a_tls_handshake_has_a_time_limit():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        options = {"bootstrap_servers": f"127.0.0.1:{silent.getsockname()[1]}", "security_protocol": "SSL"}
        options["ssl_context"] = ssl.create_default_context()
        clients = [make(**options) for make in (KafkaConsumer.DEFAULT_CONFIG["kafka_client"], net_client)]
        for client in clients:
            client._net.start()
        theirs, mine = (client._manager.bootstrap_async(200) for client in clients)
        wait(mine.failed)
        time.sleep(1)
        assert not theirs.is_done
        for client in clients:
            client.close()


def test_the_given_brokers_are_tried_again_when_the_known_ones_are_gone(cluster):
    broker, topic = cluster[0], cluster[0].create_topic()

    def finds_the_cluster(admin):
        known = admin._manager.cluster
        gone = known.brokers()[0]
        gone.port, known._brokers = free_port(), {gone.node_id: gone}
        for connection in list(admin._manager._conns.values()):
            admin._manager.run(connection.close)
        for _ in range(20):
            try:
                return admin.describe_topics([topic])
            except RetriableError:
                time.sleep(0.02)
        return None

    with KafkaAdminClient(bootstrap_servers=broker.address) as admin:
        assert not finds_the_cluster(admin)
    with Admin(bootstrap_servers=broker.address, kafka_client=net_client) as admin:
        assert finds_the_cluster(admin)


def test_another_broker_is_asked_when_one_is_gone(cluster, monkeypatch):
    monkeypatch.setattr(random, "shuffle", list.sort)
    broker, topic = cluster[0], cluster[0].create_topic()

    def describe(make, **options):
        with make(bootstrap_servers=broker.address, reconnect_backoff_ms=5000, **options) as admin:
            admin._manager.cluster.broker_metadata(1).port = free_port()
            return admin.describe_topics([topic])

    with pytest.raises(RetriableError):
        describe(KafkaAdminClient)
    assert describe(Admin, kafka_client=net_client)


def test_offsets_follow_a_groups_coordinator(cluster):
    broker, group = cluster[0], cluster[0].create_topic()
    offsets = {TopicPartition(group, 0): OffsetAndMetadata(0)}

    def outcomes(admin):
        try:
            return set(admin.alter_group_offsets(group, offsets).values())
        except RetriableError:
            return None

    with KafkaAdminClient(bootstrap_servers=broker.address) as theirs, Admin(bootstrap_servers=broker.address) as mine:
        for admin in (theirs, mine):
            wait(lambda admin=admin: outcomes(admin) == {NoError})
        other = 3 - theirs._manager.cluster.get_coordinator(group, CoordinatorType.GROUP)
        broker.admin.alter_partition_reassignments({TopicPartition("__consumer_offsets", 0): [other]})
        wait(lambda: outcomes(theirs) == {NotCoordinatorError})
        wait(lambda: outcomes(mine) == {NoError})
        assert outcomes(theirs) == {NotCoordinatorError}


def test_a_producer_goes_on_after_a_refusal(cluster):
    broker, topic = cluster[0], cluster[0].create_topic(**{"max.message.bytes": "200"})
    with closing(
        KafkaProducer(bootstrap_servers=broker.address, delivery_timeout_ms=3000, request_timeout_ms=2000)
    ) as theirs:
        theirs.send(topic, b"first").get()
        with pytest.raises(MessageSizeTooLargeError):
            theirs.send(topic, b"x" * 1000).get()
        with pytest.raises(KafkaError):
            theirs.send(topic, b"small").get()
    with closing(Producer(bootstrap_servers=broker.address)) as mine:
        with pytest.raises(MessageSizeTooLargeError):
            mine.deliver(topic, [(b"key", b"x" * 1000, [])])
        mine.deliver(topic, [(b"key", b"small", [])])


def test_the_cause_of_a_failed_connection_is_kept():
    FAILURES.clear()
    with pytest.raises(KafkaTimeoutError) as timeout:
        KafkaAdminClient(bootstrap_servers=f"127.0.0.1:{free_port()}", bootstrap_timeout_ms=300)
    assert "refused" not in str(timeout.value).lower()
    assert "refused" in str(list(FAILURES)).lower()
