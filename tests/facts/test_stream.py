"""Documents through a real Kafka topic."""

import json

from tests.daemon import Daemon
from tests.facts.oracle import document, fact, random_documents


def test_the_daemon_refits_unasked_and_a_null_value_retracts(cli, broker):
    documents = list(random_documents(0, 60))
    later = [documents[1] | {"facts": documents[2]["facts"], "reviewed": True}, document("d3", "a p b")]
    later.append(fact("b q a") | {"document": "d3", "verdict": True})
    values = [json.dumps(message).encode() for message in documents + later]
    topic = broker.create_topic()
    broker.produce(topic, [*values, None, None], keys=[*[None] * len(values), b"d0", b" "])

    daemon = Daemon(cli, broker, topic, "--format", "documents")
    try:
        daemon.wait(lambda: daemon.state("status").get("verdicts") and not daemon.state("status")["refitting"])
        daemon.wait_for(len(values) + 1)
        daemon.wait(lambda: not daemon.state("status")["refitting"])
        live = cli.json("rules", "m.db", "--all")
    finally:
        daemon.kill()
    [status] = cli.json("status", "m.db")
    assert (status["window_records"], status["skipped"], status["reviews"]) == (59, 1, 1)
    cli("learn", "file.db", cli.write("d.jsonl", documents[1:] + later))
    assert live == cli.json("rules", "file.db", "--all")
