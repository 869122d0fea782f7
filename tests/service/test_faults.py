"""A broker restart, a full disk and slow mining change nothing."""

import json
import random
import resource
import threading
import time

from kafka import KafkaProducer

from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.rules.association import counter
from rulestream.stream.batches import Baskets
from rulestream.stream.chunks import Chunk
from tests.conftest import read_lines

MESSAGES_A_SECOND = 2000


class Load(threading.Thread):
    """Sends retail baskets, and now and then a bad message, to each topic until it is stopped."""

    def __init__(self, broker, topics, lines):
        super().__init__(daemon=True)
        self.producer = KafkaProducer(bootstrap_servers=broker.address, linger_ms=20)
        self.topics, self.lines, self.sent, self.stopping = topics, lines, 0, threading.Event()

    def run(self):
        while not self.stopping.wait(100 / MESSAGES_A_SECOND):
            baskets = (self.lines[(self.sent + step) % len(self.lines)].split() for step in range(100))
            for value in (*map(json.dumps, baskets), "bad"):
                for topic in self.topics:
                    self.producer.send(topic, value.encode())
            self.sent += 100
        self.producer.close()


def test_the_model_equals_that_of_an_undisturbed_run(cli, broker, shared, start):
    topics = {"all": broker.create_topic(3), "5000": broker.create_topic(1)}
    dead_letters, load = (
        broker.create_topic(),
        Load(broker, topics.values(), read_lines(shared / "data/baskets/retail.dat.gz")),
    )

    def start_both(name, *more):
        options = "--format", "baskets", *more, "--window"
        return [start(topic, *options, window, model=f"{name}-{window}.db") for window, topic in topics.items()]

    def wait_for_trouble(part):
        for daemon in daemons:
            daemon.wait(lambda daemon=daemon: daemon.metrics()["rulestream_trouble", part])
            assert (daemon.get("/readyz").status, daemon.get("/healthz").status) == (503, 200)

    load.start()
    daemons = [daemon.wait_until_ready() for daemon in start_both("hurt", "--rejects-topic", dead_letters)]

    # Past this limit on the size of a file, a write fails as it does on a full disk.
    for room in (50_000, resource.RLIM_INFINITY):
        for daemon in daemons:
            resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        if room > 0:
            wait_for_trouble("disk")
    with broker.stopped():
        wait_for_trouble("kafka")
    daemons[0].wait_for(load.sent + 1000)
    load.stopping.set()
    load.join()

    for hurt, calm in zip(daemons, start_both("calm"), strict=True):
        for daemon in (hurt, calm):
            daemon.wait_for(load.sent).wait(lambda daemon=daemon: daemon.state("totals")["rejected"] >= load.sent / 100)
            daemon.wait_until_ready().stop()
        assert {line["part"] for line in hurt.log("recovered")} >= {"disk", "kafka"}
        assert hurt.state("totals") == calm.state("totals")
        assert hurt.state("totals")["records"] == load.sent
        assert cli.json("itemsets", hurt.model) == cli.json("itemsets", calm.model)
        assert len(cli.json("rules", hurt.model, "--all")) > 1000
    assert len({message.key for message in broker.read(dead_letters)}) == 2 * load.sent / 100


def test_a_facts_daemon_killed_again_and_again_gives_the_rules_of_learn(cli, broker, shared, start):
    file, rng, topic = shared / "data/documents/stream.jsonl.gz", random.Random(0), broker.create_topic(4)
    messages = [line.encode() for line in read_lines(file)]
    part = -(-len(messages) // 3)
    for first in range(0, len(messages), part):
        daemon = start(topic, "--format", "documents")
        broker.produce(topic, messages[first : first + part], partitions=4)
        daemon.wait_for(max(first - part // 2, 1), "totals")
        time.sleep(rng.random() * 0.3)
        daemon.kill()
    start(topic, "--format", "documents").wait_for(len(messages)).stop()
    cli("learn", "files.db", file)
    rules = cli.json("rules", "m.db", "--all")
    assert len(rules) > 1000
    assert rules == cli.json("rules", "files.db", "--all")


def test_batches_are_committed_while_mining_is_held_up(tmp_path, monkeypatch):
    mining, released, mine = threading.Event(), threading.Event(), counter.mine_within

    def held_up(*arguments):
        mining.set()
        assert released.wait(60)
        return mine(*arguments)

    with Writer(tmp_path / "m.db") as writer:
        writer.start(Settings(format="baskets", min_count=1, window="3"))
        monkeypatch.setattr(counter, "mine_within", held_up)
        for basket in ("ab", "ac", "ad", "ae", "af"):
            writer.commit(Chunk(Baskets.of([list(basket)]), {}))
            assert writer.publish(wait=False)["records"] == 0
            assert mining.wait(60)
        released.set()
        while (status := writer.publish(wait=False))["records"] < 5:
            time.sleep(0.01)
    assert (status["window_records"], status["itemsets"]) == (3, 7)
