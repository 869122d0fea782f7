"""Triples through a real Kafka topic."""

import json

from tests.daemon import Daemon
from tests.graph.oracle import learned, people


def test_the_daemon_refits_unasked_and_a_null_value_retracts(cli, broker):
    triples = sorted(set(people(0, 60)[0]))
    values = [json.dumps({"subject": s, "predicate": p, "object": o}).encode() for s, p, o in triples]
    topic = broker.create_topic()
    broker.produce(topic, [*values, b"{}", None], keys=[*[None] * (len(values) + 1), values[0]])

    daemon = Daemon(cli, broker, topic, "--format", "triples", "--budget", "0.05")
    try:
        daemon.wait_for(len(values) + 1)
    finally:
        daemon.kill()
    [status] = cli.json("status", "m.db")
    assert (status["window_records"], status["rejected"]) == (len(values) - 1, 1)
    live = [(rule["rule"], rule["weight"]) for rule in cli.json("rules", "m.db", "--all")]
    assert live == [(rule["rule"], rule["weight"]) for rule in learned(triples[1:]).rules()]
