"""A daemon is killed at random moments and its standby takes over. `--kills 300` runs the long form."""

import json
import random
import threading
import time
from itertools import islice

import pytest
from kafka import KafkaProducer

from tests.service.streams import OPTIONS, ordinary

SETTINGS = {
    "baskets": ["--window", "30m"],
    "long": ["--window", "1500"],
    "events": ["--window", "20m"],
    "sequences": ["--window", "20m", "--watch", "tonic"],
    "table": ["--window", "2000", "--target", "churn=yes", "--tune-every", "never"],
    "documents": ["--window", "1000"],
    "triples": ["--window", "3000"],
}
OWN_OUTPUTS = {"documents": ["facts"], "sequences": ["alerts"]}


class Load(threading.Thread):
    """Sends 500 messages a second, and now and then a bad one, until it is stopped."""

    def __init__(self, broker, topic, format):
        super().__init__(daemon=True)
        self.producer, self.topic = KafkaProducer(bootstrap_servers=broker.address), topic
        self.messages, self.bad, self.stopping = ordinary(format), 0, threading.Event()

    def run(self):
        while not self.stopping.wait(0.1):
            for value in (*islice(self.messages, 49), b"bad"):
                self.producer.send(self.topic, value)
            self.bad += 1
        self.producer.close()


def compacted(broker, topic):
    return {message.key: message.value and json.loads(message.value) for message in broker.read(topic)}


def name(rule):
    return json.dumps([rule.get(part) for part in ("rule", "if", "then")])


@pytest.mark.timeout(3000)
@pytest.mark.parametrize("format", OPTIONS)
def test_the_model_and_its_outputs_equal_those_of_an_undisturbed_run(cli, broker, start, pytestconfig, format):
    topic, rng = broker.create_topic(), random.Random(0)
    outputs = {output: broker.create_topic() for output in ["rejects", "changes", *OWN_OUTPUTS.get(format, ())]}
    options = [*OPTIONS[format], *SETTINGS[format]]
    standby = [*options, "--standby", *(f"--{output}-topic={name}" for output, name in outputs.items())]

    load, active = Load(broker, topic, format), start(topic, *standby)
    load.start()
    active.wait(lambda: active.log("started"))
    for _ in range(-(-pytestconfig.getoption("kills") // len(OPTIONS))):
        waiting = start(topic, *standby)
        waiting.wait(lambda waiting=waiting: waiting.log("standing by"))
        time.sleep(rng.random() * 0.7)
        assert active.process.poll() is None, active.log()
        active.kill()
        active, before = waiting, waiting.state("totals").get("rejected", 0)
        if rng.random() < 0.85:  # else its own end may come while it starts
            active.wait(lambda active=active, before=before: active.state("totals").get("rejected", 0) > before)
    if "alerts" in outputs:
        active.wait(lambda: active.metrics().get(("rulestream_sent_messages_total", "alerts")))
    load.stopping.set()
    load.join()

    calm = start(topic, *options, model="calm.db")
    for daemon in (active, calm):
        daemon.wait(lambda daemon=daemon: daemon.state("totals").get("rejected", 0) >= load.bad)
        daemon.wait_until_ready().stop()
    assert active.state("totals") == calm.state("totals")
    for command in ["rules --all", "rules", *["itemsets"] * (format not in ("documents", "triples"))]:
        found = cli.json(*command.split(), "m.db")
        assert found
        assert found == cli.json(*command.split(), "calm.db"), command
    for model in ("m.db", "calm.db"):  # their texts leave with whole batches, which differ
        assert [reject["position"] for reject in cli.json("rejects", model)] == list(range(49, 50 * load.bad, 50))
    cli("verify", "m.db")

    assert len({message.key for message in broker.read(outputs["rejects"])}) == load.bad
    announced = {name(rule) for rule in compacted(broker, outputs["changes"]).values() if rule["change"] != "faded"}
    assert announced == set(map(name, cli.json("rules", "m.db")))
    if format == "sequences":  # from the first alert on, when the rule had been learned, every gin raised one
        sent = [json.loads(message.value) for message in broker.read(topic) if message.value != b"bad"]
        warned = [event["key"].encode() for event in sent if event["event"] == "gin"]
        alerted = set(compacted(broker, outputs["alerts"]))
        assert alerted == set(warned[-len(alerted) :])
    if format == "documents":
        sent = [json.loads(message.value) for message in broker.read(topic) if message.value != b"bad"]
        retracted = {record["id"].encode(): "retracted" in record for record in sent}
        assert {id: answer is None for id, answer in compacted(broker, outputs["facts"]).items()} == retracted
