"""Logs that no longer hold what was read from them."""

import os
import random
from copy import deepcopy
from itertools import count, islice

import pytest
from kafka import KafkaProducer, TopicPartition

from rulestream import RulestreamError
from rulestream.stream.kafka import source as kafka
from tests.broker.conftest import Reader, baskets, wait

OLD, LOST, NEW = baskets("old", range(100)), baskets("lost", range(50)), baskets("new", range(80))


def in_format_1(reader):
    reader.positions = {
        name: {"offset": at["offset"], "topic_id": at["topic_id"]} for name, at in reader.positions.items()
    }


def stops(reader, loss, **options):
    before = list(reader.learned), reader.offsets
    with pytest.raises(RulestreamError, match=f"{loss}.*--skip-lost"):
        reader.catch_up(**options)
    assert (reader.learned, reader.offsets) == before


@pytest.fixture(scope="module")
def cut(cluster):
    """Readers of topics whose broker lost its last 50 messages of 150, as after a power cut.

    The `restored` ones find 80 others in their place under the same epoch, as in a cluster restored from a backup.
    """
    first, second = cluster
    readers, sizes = {}, {}
    for case in ("grown", "reported", "upgraded", "running", "restored", "restored running"):
        topic = first.create_topic(replicas=[[2], [2]] if case == "reported" else [[2]])
        partitions = range(2 if case == "reported" else 1)
        for partition in partitions:
            first.produce(topic, OLD, partition=partition)
            sizes[second.segment(topic, partition)] = second.segment(topic, partition).stat().st_size
            first.produce(topic, LOST, partition=partition)
        readers[case] = Reader(first.address, topic).catch_up(150 * len(partitions))
    in_format_1(readers["reported"])
    in_format_1(readers["upgraded"])
    readers["upgraded"].catch_up(150)
    first.produce(other := first.create_topic(replicas=[[2]]), OLD + NEW)
    with readers["running"].running() as running, readers["restored running"].running() as watching:
        for reader in (running, watching):
            reader.until(reader.source.lag)
        with second.stopped():
            watching.until(lambda: watching.source.troubles["partitions"])
            for segment, size in sizes.items():
                os.truncate(segment, size)
                for index in (".index", ".timeindex"):
                    segment.with_suffix(index).unlink()
            for case in ("restored", "restored running"):
                second.segment(readers[case].topics[0]).write_bytes(second.segment(other).read_bytes())
        for case in ("grown", "upgraded", "running"):
            first.produce(readers[case].topics[0], NEW)
        yield readers


@pytest.mark.parametrize("case", ["grown", "upgraded"])
def test_a_log_that_was_cut_and_has_grown_again_stops_every_start(cut, case, caplog):
    reader = cut[case]
    for _ in range(2):
        stops(reader, "50 offsets of .* that were read are gone")
    assert reader.catch_up(230, skip_lost=True).learned == OLD + LOST + NEW
    assert [record.reason[:10] for record in caplog.records if record.name == "rulestream"] == ["50 offsets"]
    reader.catch_up(230)


def test_a_running_daemon_sees_a_cut_after_an_idle_time(cut):
    with pytest.raises(RulestreamError, match="50 offsets of"):
        cut["running"].until(lambda: len(cut["running"].learned) > 150)


def test_a_reported_cut_is_not_forgotten_by_positions_without_an_epoch(cut, cluster):
    reader = cut["reported"]
    stops(reader, "50 offsets of")
    for partition in (0, 1):
        cluster[0].produce(reader.topics[0], NEW, partition=partition)
    stops(reader, "50 offsets of")
    assert sorted(reader.catch_up(460, skip_lost=True).learned) == sorted(2 * (OLD + LOST + NEW))


def test_other_messages_under_the_same_epoch_are_noticed(cut):
    stops(cut["restored"], "was cut at or before offset 149")
    with pytest.raises(RulestreamError, match="was cut at or before offset 149"):
        cut["restored running"].until(lambda: len(cut["restored running"].learned) > 150)


@pytest.mark.parametrize("same", [True, False])
def test_under_an_epoch_that_the_cluster_never_had_the_last_message_decides(cluster, same):
    broker = cluster[0]
    broker.produce(topic := broker.create_topic(), OLD)
    reader = Reader(broker.address, topic).catch_up(100)
    (position,) = reader.positions.values()
    position["epoch"] = 7
    broker.produce(topic, NEW)
    if same:
        assert reader.catch_up(180).learned == OLD + NEW
    else:
        position["last"][1] += 1
        stops(reader, "was cut at or before offset 99")


def test_a_new_leader_with_the_same_log_is_no_loss(cluster):
    broker = cluster[0]
    broker.produce(topic := broker.create_topic(replicas=[[1, 2]]), OLD)
    stopped = Reader(broker.address, topic).catch_up(100)
    with Reader(broker.address, topic).running() as running:
        running.until(lambda: len(running.learned) == 100)
        broker.admin.alter_partition_reassignments({TopicPartition(topic, 0): [2]})
        wait(lambda: broker.admin.describe_topics([topic])[0]["partitions"][0]["leader_id"] == 2)
        broker.produce(topic, NEW)
        running.until(lambda: len(running.learned) == 180)
    before = deepcopy(stopped.positions)
    assert stopped.catch_up(180).learned == running.learned == OLD + NEW
    assert [at["epoch"] > before[name]["epoch"] for name, at in stopped.positions.items()] == [True]


def test_messages_that_expire_after_they_were_read_are_no_loss(cluster):
    broker = cluster[0]
    broker.produce(topic := broker.create_topic(replicas=[[1]]), OLD)
    reader = Reader(broker.address, topic).catch_up(100)
    broker.admin.delete_records({TopicPartition(topic, 0): 100})
    reader.catch_up(100)
    broker.produce(topic, NEW)
    assert reader.catch_up(180).learned == OLD + NEW


def test_a_position_just_past_the_end_is_a_loss(cluster):
    broker = cluster[0]
    broker.produce(topic := broker.create_topic(), OLD)
    reader = Reader(broker.address, topic).catch_up(100)
    in_format_1(reader)
    reader.positions[f"kafka://{topic}/0"]["offset"] = 101
    stops(reader, "1 offsets of")


def test_restarts_at_any_message_among_transactions_lose_and_repeat_nothing(cluster, monkeypatch):
    broker, rng, committed = cluster[0], random.Random(0), []
    topic, numbers = broker.create_topic(2), count()
    producer = KafkaProducer(bootstrap_servers=broker.address, transactional_id=topic, compression_type="lz4")
    producer.init_transactions()
    for _ in range(30):
        sent, kept = baskets("a", islice(numbers, rng.randint(1, 6))), rng.random() < 0.6
        producer.begin_transaction()
        for value in sent:
            producer.send(topic, value, partition=rng.randrange(2))
        producer.flush()
        (producer.commit_transaction if kept else producer.abort_transaction)()
        committed += sent * kept
    producer.close()
    reader = Reader(broker.address, topic)
    while (before := len(reader.learned)) < len(committed):
        monkeypatch.setattr(kafka, "CHUNK_MESSAGES", rng.randint(1, 6))
        with reader.running():
            reader.until(lambda before=before: len(reader.learned) > before)
    assert sorted(reader.catch_up(len(committed)).learned) == sorted(committed)
