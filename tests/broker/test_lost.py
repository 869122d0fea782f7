"""Logs that no longer hold what was read from them."""

import os
from copy import deepcopy

import pytest
from kafka import TopicPartition

from rulestream import RulestreamError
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
    """Readers of topics whose broker lost its last 50 messages of 150, as after a power cut."""
    first, second = cluster
    readers, sizes = {}, {}
    for case in ("grown", "reported", "upgraded", "running"):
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
    with readers["running"].running() as running:
        running.until(running.source.lag)
        with second.stopped():
            for segment, size in sizes.items():
                os.truncate(segment, size)
                for index in (".index", ".timeindex"):
                    segment.with_suffix(index).unlink()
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


@pytest.mark.parametrize("epoch", [0, 7])
def test_other_messages_under_an_old_epoch_are_noticed(cluster, epoch):
    """As in a cluster that was restored from a backup, and so counts its epochs again."""
    broker, readers = cluster[0], []
    for values in (OLD + LOST, OLD + NEW):
        broker.produce(topic := broker.create_topic(), values)
        readers.append(Reader(broker.address, topic).catch_up(len(values)))
    (read,), (restored,) = (reader.positions.values() for reader in readers)
    restored |= {"offset": 150, "last": read["last"], "epoch": epoch}
    stops(readers[1], "was cut at or before offset 149")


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
