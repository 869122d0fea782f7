"""`rulestream run` against a real Apache Kafka."""

import json
import random
import time

import pytest
from kafka import KafkaProducer, TopicPartition

from tests.broker import free_port
from tests.conftest import read_lines
from tests.transactions.oracle import listed


@pytest.mark.parametrize(
    ("format", "file"), [("baskets", "baskets/retail.dat.gz"), ("documents", "documents/stream.jsonl.gz")]
)
def test_a_daemon_killed_again_and_again_gives_the_rules_of_learn(cli, broker, shared, start, format, file):
    lines, rng, topic = read_lines(shared / "data" / file), random.Random(0), broker.create_topic(4)
    messages = [(json.dumps(line.split()) if format == "baskets" else line).encode() for line in lines]
    part = -(-len(messages) // 6)
    for first in range(0, len(messages), part):
        daemon = start(topic, "--format", format)
        broker.produce(topic, messages[first : first + part], partitions=4)
        daemon.wait_for(max(first - part // 2, 1), "totals")
        time.sleep(rng.random() * 0.3)
        daemon.kill()
    daemon = start(topic, "--format", format)
    daemon.wait_for(len(messages))
    daemon.stop()
    cli("learn", "files.db", shared / "data" / file)
    assert cli.json("status", "m.db")[0]["records"] == len(messages)
    rules = cli.json("rules", "m.db", "--all")
    assert len(rules) > 1000
    assert rules == cli.json("rules", "files.db", "--all")


def test_commands_and_metrics_answer_while_it_runs(cli, broker, start):
    topic = broker.create_topic(2)
    broker.produce(topic, [b'["a", "b"]', b"not JSON", b'["\xff"]', b'["a"]'], partitions=2)
    broker.produce(topic, [None], keys=[b"key"])
    daemon = start(topic)
    daemon.wait(lambda: daemon.state("status").items() >= {"records": 2, "rejected": 2, "skipped": 1}.items())
    assert listed(cli.json("itemsets", "m.db")) == {("a",): 2, ("b",): 1, ("a", "b"): 1}
    assert cli.json("status", "m.db")[0]["window"] == "1000000"
    assert sorted((row["source"], row["position"], row["raw"]) for row in cli.json("rejects", "m.db")) == [
        (f"kafka://{topic}/0", 1, r'["\xff"]'),
        (f"kafka://{topic}/1", 0, "not JSON"),
    ]
    assert "another process is writing" in cli.refuses("learn", "m.db", "-", stdin="a\n")
    expected = {("rulestream_records_total",): 2, ("rulestream_rejected_total",): 2, ("rulestream_itemsets",): 3}
    assert daemon.metrics().items() >= (expected | {("rulestream_lag_offsets", "1", topic): 0}).items()
    daemon.stop()


def test_every_codec_is_read_and_aborted_records_are_not(cli, broker, start):
    topic = broker.create_topic()
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        broker.produce(topic, [b'["packed"]'] * 100, compression_type=codec)
    producer = KafkaProducer(bootstrap_servers=broker.address, transactional_id=topic)
    producer.init_transactions()
    for value, end in ((b'["kept"]', producer.commit_transaction), (b'["aborted"]', producer.abort_transaction)):
        producer.begin_transaction()
        producer.send(topic, value).get()
        end()
    producer.close()
    daemon = start(topic)
    daemon.wait_for(401)
    daemon.wait(lambda: daemon.metrics().get(("rulestream_lag_offsets", "0", topic)) == 0)
    daemon.stop()
    assert listed(cli.json("itemsets", "m.db")) == {("packed",): 400, ("kept",): 1}


def test_from_latest_is_fixed_at_the_first_start_and_new_partitions_are_read(cli, broker, start):
    topic, options = broker.create_topic(), ("--format", "baskets", "--min-count", "1", "--from", "latest")
    broker.produce(topic, [b'["old"]'])
    daemon = start(topic, *options)
    daemon.wait(lambda: daemon.state("positions"))
    daemon.kill()
    broker.produce(topic, [b'["while down"]'])
    daemon = start(topic, *options)
    daemon.wait_for(1)
    broker.admin.create_partitions({topic: 2})
    daemon.wait(lambda: len(daemon.state("positions")) == 2)
    broker.produce(topic, [b'["new"]'] * 2, partitions=2)
    daemon.wait_for(3)
    assert listed(cli.json("itemsets", "m.db")) == {("while down",): 1, ("new",): 2}


def test_it_carries_on_after_the_broker_restarts(broker, start):
    topic = broker.create_topic()
    broker.produce(topic, [b'["a"]'])
    daemon = start(topic)
    daemon.wait_for(1)
    broker.restart(pause=12)
    broker.produce(topic, [b'["a"]'])
    daemon.wait_for(2)
    daemon.stop()


@pytest.mark.parametrize(("loss", "message"), [("retention", "2 offsets of"), ("recreation", "created again")])
def test_lost_messages_stop_it_until_told_to_skip_them(cli, broker, start, loss, message):
    topic = broker.create_topic()
    broker.produce(topic, [b'["a"]'])
    daemon = start(topic)
    daemon.wait_for(1)
    daemon.stop()
    if loss == "retention":
        broker.produce(topic, [b'["lost"]'] * 2)
        broker.admin.delete_records({TopicPartition(topic, 0): 3})
    else:
        broker.admin.delete_topics([topic])
        broker.create_topic(name=topic)
    broker.produce(topic, [b'["b"]'] * 2)
    said = cli("run", "m.db", "--kafka", broker.address, "--topic", topic, "--listen", "127.0.0.1:0", status=1).err
    assert message in said
    assert "--skip-lost" in said
    start(topic, "--skip-lost").wait_for(3)
    assert listed(cli.json("itemsets", "m.db")) == {("a",): 1, ("b",): 2}


def test_a_failed_start_names_its_cause_and_leaves_no_model(cli, broker):
    def refusal(kafka, listen="127.0.0.1:0"):
        return cli.refuses("run", "m.db", "--format", "baskets", "--kafka", kafka, "--topic", "nil", "--listen", listen)

    assert "no topic 'nil'" in refusal(broker.address)
    assert "no Kafka broker answered" in refusal(f"127.0.0.1:{free_port()}")
    assert "cannot listen" in refusal(broker.address, listen=broker.address)
    assert not (cli.folder / "m.db").exists()
