"""What the daemon writes back to Kafka."""

import json

import pytest

from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.samples import facts
from rulestream.service import rule_watch
from rulestream.storage.outbox import Outbox
from rulestream.stream.batches import Baskets
from rulestream.stream.chunks import Chunk
from tests.daemon import BASKETS, with_sitecustomize

WATCHING_WRITERS = """
import sqlite3, uuid

def connect(*arguments, real=sqlite3.connect, **options):
    def note(statement, name=uuid.uuid4().hex):
        if statement.startswith(("INSERT", "REPLACE", "UPDATE", "DELETE", "PRAGMA wal_checkpoint")):
            with open("writers", "a") as file:
                print(name, file=file)

    connection = real(*arguments, **options)
    connection.set_trace_callback(note)
    return connection

sqlite3.connect = connect
"""


def latest(broker, topic):
    """The topic as compaction would leave it."""
    return {message.key.decode(): message.value and json.loads(message.value) for message in broker.read(topic)}


def test_rejects_go_to_the_dead_letter_topic_as_they_came(broker, start):
    topic, dead = broker.create_topic(), broker.create_topic()
    huge = b"x" * 2_000_000
    broker.produce(
        topic, [b'["a"]', b"\xff", huge], keys=[None, b"k", None], compression_type="zstd", max_request_size=2**22
    )
    daemon = start(topic, *BASKETS, "--rejects-topic", dead)
    daemon.wait(lambda: daemon.metrics().get(("rulestream_sent_messages_total", "rejects")) == 2).stop()
    small, large = broker.read(dead)
    assert (small.key, small.value) == (f"{topic}/0/1".encode(), b"\xff")
    assert dict(small.headers).items() >= {"cause": b"not_json", "key": b"k"}.items()
    assert (large.value, dict(large.headers)["truncated"]) == (huge[:900_000], b"2000000")


def test_what_kafka_refuses_is_kept_over_a_crash_and_sent_later(broker, start):
    topic, dead = broker.create_topic(), broker.create_topic(**{"max.message.bytes": "10"})
    broker.produce(topic, [b"bad", b'["a"]'])
    daemon = start(topic, *BASKETS, "--rejects-topic", dead, "--changes-topic", changes := broker.create_topic())
    daemon.wait_for(1).wait(lambda: daemon.get("/readyz").json["troubles"] == ["rejects-topic"])
    broker.produce(topic, [b'["a", "b"]', b'["c"]'] * 50)
    daemon.wait(lambda: broker.read(changes)).kill()
    working = broker.create_topic()
    daemon = start(topic, *BASKETS, "--rejects-topic", working)
    daemon.wait(lambda: broker.read(working))
    assert [message.value for message in broker.read(working)] == [b"bad"]


def test_sending_resumes_once_the_topic_is_mended(broker, start):
    topic, dead = broker.create_topic(), broker.create_topic(**{"max.message.bytes": "10"})
    broker.produce(topic, [b"bad"])
    daemon = start(topic, *BASKETS, "--rejects-topic", dead)
    daemon.wait(lambda: daemon.log("trouble"))
    broker.create_again(dead)
    daemon.wait(lambda: daemon.log("recovered")).stop()
    assert [message.value for message in broker.read(dead)] == [b"bad"]


def test_rule_changes_keep_a_copy_of_the_rules_current_across_restarts(cli, broker, start):
    topic, changes, sent = broker.create_topic(), broker.create_topic(), 0
    phases = [
        ({("a", "b"): 100, ("c",): 100}, {("a", "b"): "emerged"}),
        ({("a", "b"): 70, ("a",): 10, ("b",): 20, ("c",): 100}, {("a", "b"): "shifted"}),
        ({("c",): 200}, {("a", "b"): "faded"}),
    ]
    for baskets, expected in phases:
        broker.produce(topic, [json.dumps(items).encode() for items, count in baskets.items() for _ in range(count)])
        sent += 200
        start(topic, *BASKETS, "--window", 200, "--changes-topic", changes).wait_for(sent).stop()
        told = latest(broker, changes).values()
        assert {(*rule["if"], *rule["then"]): rule["change"] for rule in told} == expected
        current = {(*rule["if"], *rule["then"]): rule["confidence"] for rule in cli.json("rules", "m.db")}
        assert {(*r["if"], *r["then"]): r["confidence"] for r in told if r["change"] != "faded"} == current


@pytest.mark.parametrize("backup_has_announced", [True, False])
def test_after_a_lost_model_is_restored_the_changes_topic_is_true_again(cli, broker, start, backup_has_announced):
    def run_until(records, *options, model="m.db"):
        start(topic, *BASKETS, "--window", 200, *options, model=model).wait_for(records).stop()
        return {r["if"][0][0] + r["then"][0][0] for r in latest(broker, changes).values() if r["change"] != "faded"}

    topic, changes = broker.create_topic(), broker.create_topic()
    announcing = "--changes-topic", changes
    broker.produce(topic, [b'["a", "b"]', b'["c"]'] * 100)
    run_until(200, *announcing * backup_has_announced)
    cli("backup", "m.db", "copy.db")
    broker.produce(topic, [b'["x", "%b"]' % (b"y" * 20_000), b'["c"]'] * 100)  # so long a key is sent as a digest
    assert run_until(400, *announcing) == {"xy"}
    broker.produce(topic, [b'["p", "q"]', b'["c"]'] * 100)
    run_until(600, *announcing, model="other.db")

    (cli.folder / "m.db").unlink()
    cli("restore", "copy.db", "m.db")
    cli("seek", "m.db", "--topic", topic, "--partition", 0, "--offset", 600)
    broker.produce(topic, [b'["a", "b"]'])
    assert run_until(201, *announcing) == {"ab", "pq"}


def test_an_announced_rule_keeps_no_name_in_the_model_and_still_fades(cli, broker, start):
    def run(name, records, changes):
        broker.produce(topic, [b'["%b", "tea"]' % name, b'["rum"]'] * 100)
        start(topic, *BASKETS, "--window", 200, *changes and ("--changes-topic", changes)).wait_for(records).stop()
        return (cli.folder / "m.db").read_bytes()

    def standing(topic):
        return {r["if"][0] for r in latest(broker, topic).values() if r["change"] != "faded"}

    topic, changes, another = (broker.create_topic() for _ in range(3))
    assert b"Alice" in run(b"Alice", 200, changes)
    assert b"Alice" not in run(b"Bobby", 400, changes)
    assert b"Bobby" not in run(b"Carol", 600, ())
    assert b"Bobby" not in run(b"Carol", 800, changes)
    run(b"Carol", 1000, another)
    assert standing(changes) == standing(another) == {"Carol"}


def test_each_document_gets_its_inferred_facts_and_a_retraction_a_null(cli, broker, start):
    topic, inferred, documents = broker.create_topic(), broker.create_topic(), list(facts.news())
    broker.produce(topic, [json.dumps(document).encode() for document in documents])
    daemon = start(topic, "--format", "documents", "--facts-topic", inferred).wait_for(len(documents))
    daemon.wait(lambda: len(latest(broker, inferred)) == len(documents))
    assert sum(len(answer["facts"]) for answer in latest(broker, inferred).values()) > 10

    story, gone = facts.TODAY, documents[0]["id"]
    broker.produce(topic, [json.dumps(story).encode(), None], keys=[None, gone.encode()])
    daemon.wait(lambda: latest(broker, inferred)[gone] is None).stop()
    told, expected = latest(broker, inferred)[story["id"]], cli.json("query", "m.db", "--document", story["id"])
    assert told["total"] == len(expected) > 0
    assert (told["facts"][0]["predicate"], told["facts"][0]["object"]) == (
        expected[0]["predicate"],
        expected[0]["object"],
    )


def test_topics_that_cannot_work_are_refused_at_the_start(cli, broker):
    topic = broker.create_topic()
    run = "run", "m.db", *BASKETS, "--kafka", broker.address, "--topic", topic, "--listen", "127.0.0.1:0"
    assert "read what it writes" in cli.refuses(*run, "--rejects-topic", topic, status=2)
    assert "applies to --format documents" in cli.refuses(*run, "--facts-topic", "x", status=2)
    assert "no topic 'nil' to write to" in cli.refuses(*run, "--changes-topic", "nil")


def test_values_too_large_for_kafka_are_still_json(broker, start):
    def story(id, people):
        stated = [{"subject": f"{n}{'x' * 900}", "predicate": "born_in", "object": id} for n in range(people)]
        return {"id": id, "facts": stated}

    def whole(id):
        return {"id": id, "facts": [{"subject": "a", "predicate": name, "object": id} for name in ("born_in", "from")]}

    topic, inferred, dead = (broker.create_topic() for _ in range(3))
    broker.produce(topic, [json.dumps(whole(f"d{n}") if n % 4 else story(f"d{n}", 1)).encode() for n in range(40)])
    outputs = "--facts-topic", inferred, "--rejects-topic", dead
    daemon = start(topic, "--format", "documents", "--weights", "confidence", *outputs).wait_for(40)
    large = [story("large", 1500), {"id": "bad", "facts": ["y" * 1_000_000]}]
    broker.produce(
        topic, [json.dumps(value).encode() for value in large], compression_type="zstd", max_request_size=2**22
    )
    daemon.wait(lambda: broker.read(dead) and "large" in latest(broker, inferred)).stop()
    answer = latest(broker, inferred)["large"]
    assert answer["total"] == 1500 > len(answer["facts"]) > 800
    assert latest(broker, dead)[f"{topic}/0/41"]["start"].startswith('{"id": "bad"')


def test_a_rule_that_only_falls_in_rank_has_not_faded(tmp_path, monkeypatch):
    def changes(baskets):
        writer.commit(Chunk(Baskets.of(baskets), {}))
        writer.publish()
        watch.poll()
        messages = watch.announcements.pop().messages
        return {
            "".join(r["if"] + r["then"]): r.get("under", r["change"]) for r in (json.loads(m.value) for m in messages)
        }

    monkeypatch.setattr(rule_watch, "MOST_WATCHED", 1)
    with Writer(tmp_path / "m.db") as writer:
        writer.start(Settings(format="baskets", window="600"))
        watch = rule_watch.RuleWatch(tmp_path / "m.db", rule_watch.ChangesTopic("changes", "m", replay=list))
        with writer.transaction():
            Outbox(writer.store).create()
        assert changes(["ab"] * 50 + ["z"] * 150) == {"ab": "emerged"}
        assert changes(["cd"] * 200 + ["ef"] * 80) == {"cd": "emerged"}
        assert changes(["a"] * 20 + ["b"] * 30) == {"ab": "shifted"}
        assert changes(["c"] * 5) == {"cd": "d → c", "dc": "emerged"}  # it still holds, under another row
        assert changes(["z"] * 115) == {"ab": "faded"}


def test_only_one_connection_ever_writes_the_model(cli, broker, start):
    """Several that write and checkpoint are the conditions of SQLite's WAL-reset bug."""
    cli.write("sitecustomize.py", WATCHING_WRITERS)
    topic, dead, changes = (broker.create_topic() for _ in range(3))
    broker.produce(topic, [b'["a", "b"]', b'["c"]'] * 50 + [b"bad"])
    outputs = "--rejects-topic", dead, "--changes-topic", changes
    daemon = start(topic, *BASKETS, *outputs, env=with_sitecustomize(cli.folder))
    daemon.wait(lambda: broker.read(dead) and broker.read(changes)).stop()
    assert len(set((cli.folder / "writers").read_text().split())) == 1
