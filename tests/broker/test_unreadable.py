"""Topics from which nothing can be learned."""

import pytest

from rulestream import RulestreamError
from tests.broker.conftest import Reader, baskets
from tests.daemon import BASKETS

AVRO = b"\x00\x00\x00\x00\x07\x04\x08milk\x00"


def test_a_topic_in_another_encoding_stops_the_daemon_until_the_operator_passes_it(cli, broker, start):
    topic = broker.create_topic(2)
    broker.produce(topic, [AVRO] * 2000, partitions=2)
    daemon = start(topic)
    assert daemon.process.wait(120) == 1
    reason = daemon.log("failed")[0]["reason"]
    assert all(words in reason for words in (topic, "not valid JSON", "Avro", "--skip-unreadable"))
    assert [at["offset"] for at in daemon.state("positions").values()] == [0, 0]
    assert not daemon.state("totals").get("rejected")
    cli("seek", "m.db", "--topic", topic, "--partition", 0, "--offset", 1000)
    broker.produce(topic, [b'["a"]'])
    daemon = start(topic, *BASKETS, "--skip-unreadable").wait_for(1)
    daemon.wait(lambda: daemon.state("totals")["rejected"] == 1000).stop()


def test_a_trickle_of_rejects_adds_up_across_restarts_and_is_taken_back(broker):
    reader = Reader(broker.address, topic := broker.create_topic(2))
    for _ in range(2):
        broker.produce(topic, ['["a"]'.encode("utf-16")] * 40, partitions=2)
        broker.produce(topic, [None], keys=[b"key"])
        reader.catch_up(0)
    broker.produce(topic, ['["a"]'.encode("utf-16")] * 40)
    for _ in range(2):
        with pytest.raises(RulestreamError, match="UTF-16"):
            reader.catch_up()
        assert (reader.offsets, len(reader.rejects)) == ([0, 0], 80)


def test_a_topic_added_to_an_old_model_is_checked_too(broker):
    good, bad = broker.create_topic(), broker.create_topic()
    broker.produce(good, baskets("a", range(10)))
    reader = Reader(broker.address, good).catch_up(10)
    broker.produce(good, baskets("a", range(10, 20)))
    broker.produce(bad, [b'{"things": ["a"]}'] * 500)
    reader.topics.append(bad)
    with pytest.raises(RulestreamError, match=rf"{bad}.*items.* is missing; its fields are things\[\]\."):
        reader.catch_up()
    assert reader.positions[f"kafka://{bad}/0"]["offset"] == 0
    reader.topics.remove(bad)
    assert (reader.catch_up(20).learned, reader.rejects) == (baskets("a", range(20)), [])


def test_strays_at_the_start_and_a_later_flood_do_not_stop_a_good_topic(broker):
    reader = Reader(broker.address, topic := broker.create_topic(2))
    for values, partition, learned in (([AVRO] * 99, 0, 0), ([b'["a"]'], 1, 1), ([AVRO] * 500, 0, 1)):
        broker.produce(topic, values, partition=partition)
        reader.catch_up(learned)
    assert (reader.offsets, len(reader.rejects)) == ([599, 1], 599)
