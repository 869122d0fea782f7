"""`rulestream run` against a real Apache Kafka."""

import json
from collections import Counter

import pytest
from kafka import KafkaProducer, TopicPartition

from tests.daemon import BASKETS
from tests.transactions.oracle import listed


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
    expected = {
        ("rulestream_records_total",): 2,
        ("rulestream_rejected_total", "not_json"): 2,
        ("rulestream_itemsets",): 3,
    }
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
        broker.create_again(topic)
    broker.produce(topic, [b'["b"]'] * 2)
    said = cli("run", "m.db", "--kafka", broker.address, "--topic", topic, "--listen", "127.0.0.1:0", status=1).err
    assert message in said
    assert "--skip-lost" in said
    assert message in start(topic, "--skip-lost").wait_for(3).log("skipped lost messages")[0]["reason"]
    assert listed(cli.json("itemsets", "m.db")) == {("a",): 1, ("b",): 2}


@pytest.mark.parametrize("options", [(), ("--skip-lost",)])
def test_a_topic_created_again_under_a_running_daemon_is_noticed(cli, broker, start, options):
    topic = broker.create_topic()
    broker.produce(topic, [b'["a"]'] * 2)
    daemon = start(topic, *BASKETS, *options).wait_for(2)
    broker.create_again(topic)
    broker.produce(topic, [b'["b"]'] * 5)
    if options:
        daemon.wait_for(7).stop()
    else:
        assert daemon.process.wait(60) == 1
        assert "created again" in daemon.log("failed")[0]["reason"]
    assert listed(cli.json("itemsets", "m.db")) == {("a",): 2} | ({("b",): 5} if options else {})


def test_a_deleted_topic_stops_it_and_stays_deleted(broker, start):
    topic = broker.create_topic()
    daemon = start(topic).wait_until_ready()
    broker.admin.delete_topics([topic])
    assert daemon.process.wait(60) == 1
    assert "has no topic" in daemon.log("failed")[0]["reason"]
    assert topic not in broker.admin.list_topics()


def test_several_topics_are_read_and_their_offsets_reach_kafkas_tools(cli, broker, start):
    first, second = broker.create_topic(), broker.create_topic(2)
    broker.produce(first, [b'["a"]'] * 3)
    broker.produce(second, [b'["a", "b"]'] * 2, partitions=2)
    start(first, *BASKETS, "--topic", second, "--group", first).wait_for(5).stop()
    assert listed(cli.json("itemsets", "m.db")) == {("a",): 5, ("b",): 2, ("a", "b"): 2}
    offsets = {tuple(part): at.offset for part, at in broker.admin.list_group_offsets(first)[first].items()}
    assert offsets == {(first, 0): 3, (second, 0): 1, (second, 1): 1}


def test_gaps_from_compaction_leave_no_lag(cli, broker, start):
    topic = broker.create_topic(**{"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
    daemon = start(topic, *BASKETS, "--from", "latest", model="waiting.db")
    for value in (b'["old"]', b'["old"]', b'["kept"]'):
        broker.produce(topic, [value], keys=[b"same"])
    broker.produce(topic, [b'["last"]'], keys=[b"other"])
    daemon.wait(lambda: len(broker.read(topic)) == 2)
    daemon = start(topic).wait_for(2)
    daemon.wait(lambda: daemon.metrics().get(("rulestream_lag_offsets", "0", topic)) == 0)
    assert listed(cli.json("itemsets", "m.db")) == {("kept",): 1, ("last",): 1}


def test_each_kind_of_bad_message_is_rejected_with_its_cause(cli, broker, start):
    bad = {
        rb'["\ud800"]': "not_json",
        b'{"things": []}': "missing_field",
        b'{"items": 3}': "bad_value",
        b'{"items": [], "time": "soon"}': "bad_time",
        b'{"items": [], "time": "03/04/2026"}': "bad_time",
        json.dumps(list(map(str, range(10_001)))).encode(): "too_large",
        b'{"items": [], "more": %s}' % (b"[" * 300 + b"]" * 300): "too_large",
        b'["%s"]' % (b"x" * 32_000_000): "too_large",
    }
    topic, invoice = broker.create_topic(), json.dumps(list(map(str, range(1110)))).encode()
    broker.produce(topic, [invoice, *bad, b'["a"]'], compression_type="zstd", max_request_size=2**26)
    daemon = start(topic, "--format", "baskets").wait_for(2)
    counted = {key[1]: count for key, count in daemon.metrics().items() if key[0] == "rulestream_rejected_total"}
    assert counted == Counter(bad.values())
    reasons = [reject["reason"] for reject in cli.json("rejects", "m.db")]
    assert all(limit in reason for limit, reason in zip(("10000", "200", "32,000,000"), reasons[-3:], strict=True))


def test_events_that_only_join_open_baskets_reach_the_api(broker, start):
    def send(event, keys):
        broker.produce(topic, [json.dumps({"key": key, "event": event, "time": 1}).encode() for key in keys])

    def reason():
        return "".join(row["because"] for row in daemon.get("/api/recommend", item="a").json)

    topic = broker.create_topic()
    for event, keys in (("a", range(100)), ("b", range(60)), ("c", range(100, 400))):
        send(event, keys)
    daemon = start(topic, "--format", "events").wait_for(400)
    assert "60 of 100" in reason()
    send("b", range(60, 100))
    daemon.wait(lambda: "100 of 100" in reason())


def test_a_backup_of_a_live_model_resumes_where_it_was_taken(cli, broker, start):
    topic = broker.create_topic()
    broker.produce(topic, [b'["a"]'])
    daemon = start(topic).wait_for(1)
    cli("backup", "m.db", "copy.db")
    assert "overwrites nothing" in cli.refuses("backup", "copy.db", "m.db")
    broker.produce(topic, [b'["b"]'])
    daemon.wait_for(2)
    assert listed(cli.json("itemsets", "copy.db")) == {("a",): 1}
    start(topic, model="copy.db").wait_for(2)
    assert listed(cli.json("itemsets", "copy.db")) == {("a",): 1, ("b",): 1}
