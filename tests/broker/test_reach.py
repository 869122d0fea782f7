"""Brokers that are down, silent or far away."""

import random

import pytest

from rulestream.stream.kafka import assignment as kafka_assignment
from rulestream.stream.kafka import source as kafka
from tests.broker.conftest import Reader, baskets
from tests.daemon import Daemon

WELL = {"kafka": None, "partitions": None}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(kafka, "METADATA_SECONDS", 0.5)
    monkeypatch.setattr(kafka_assignment, "LOCATE_SECONDS", 0.5)


def test_a_partition_without_a_leader_is_a_trouble_and_the_others_are_read(cli, cluster, request):
    first, second = cluster
    topic = first.create_topic(replicas=[[1], [2]])
    first.produce(topic, baskets("old", range(4)), partitions=2)
    running, restarted, new, latest = (Reader(first.address, topic) for _ in range(4))
    restarted.catch_up(4)
    trouble = WELL | {"partitions": f"no leader for kafka://{topic}/1"}
    with running.running():
        running.until(lambda: len(running.learned) == 4)
        with second.stopped():
            running.until(lambda: running.source.troubles == trouble)
            latest.catch_up(0, from_="latest")
            first.produce(topic, [b'["meanwhile"]'])
            running.until(lambda: len(running.learned) == 5)
            assert running.source.lag() == {(topic, 0): 0}
            for reader, count in ((restarted, 5), (new, 3), (latest, 1)):
                assert reader.catch_up(count).source.troubles == trouble
            daemon = Daemon(cli, first, topic)
            request.addfinalizer(daemon.kill)
            assert daemon.wait_for(3).get("/readyz").json["troubles"] == ["partitions"]
        first.produce(topic, [b'["after"]'], partition=1)
        running.until(lambda: len(running.learned) == 6 and running.source.troubles == WELL)
    daemon.wait_for(6).wait_until_ready().stop()
    for reader in (restarted, new):
        assert sorted(reader.catch_up(6).learned) == sorted(running.learned)
    assert latest.catch_up(2).learned == [b'["meanwhile"]', b'["after"]']


def test_a_leader_that_does_not_answer_is_a_trouble_and_the_others_are_read(cluster, monkeypatch):
    monkeypatch.setattr(kafka, "SILENT_SECONDS", 2)
    first, second = cluster
    topic = first.create_topic(replicas=[[1], [2]])
    trouble = WELL | {"partitions": f"the lag of kafka://{topic}/1 is unknown: the leader does not answer"}
    with Reader(first.link.address, topic).running() as reader:
        reader.until(lambda: len(reader.source.lag()) == 2)
        with second.link.silenced():
            first.produce(topic, baskets("a", range(4)), partitions=2)
            reader.until(lambda: len(reader.learned) == 2 and reader.source.troubles == trouble)
            assert reader.source.lag() == {(topic, 0): 0}
        reader.until(lambda: len(reader.learned) == 4 and reader.source.troubles == WELL)


def test_many_backlogged_partitions_are_read_in_turn_over_a_slow_link(cluster):
    broker, rng = cluster[0], random.Random(0)
    topic = broker.create_topic(replicas=[[1]] * 24)
    broker.produce(topic, [b'["%b"]' % rng.randbytes(25_000).hex().encode() for _ in range(24 * 60)], partitions=24)
    with broker.link.slowed(2_000_000), Reader(broker.link.address, topic).running() as reader:
        reader.until(lambda: reader.learned and len(reader.source.lag()) == 24)
        assert reader.source.troubles == WELL
        with broker.link.slowed(None):
            reader.until(lambda: max(reader.offsets) == 60)
            assert min(reader.offsets) > 0
            reader.until(lambda: len(reader.learned) == 24 * 60)


def test_many_large_messages_come_a_few_at_a_time(cluster, monkeypatch):
    monkeypatch.setattr(kafka, "CHUNK_SECONDS", 2)
    broker, large = cluster[0], b'{"items": ["a"], "padding": "%b"}' % (b"x" * 5_000_000)
    topic = broker.create_topic(3)
    broker.produce(topic, [large] * 30, partitions=3, compression_type="zstd", max_request_size=2**26)
    assert max(Reader(broker.address, topic).catch_up(30).sizes) <= kafka.CHUNK_BYTES + len(large)
