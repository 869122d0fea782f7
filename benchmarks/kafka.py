"""What the daemon's benchmarks share: a real broker, a producer that is not the bottleneck, and a running daemon."""

import json
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from confluent_kafka import Producer

from benchmarks.timing import load
from tests.broker import Broker
from tests.daemon import Server

KEY = b"shop"  # Quix Streams keeps its state by key


@contextmanager
def broker():
    with TemporaryDirectory() as folder, Broker(Path(folder)) as running:
        yield running


def retail(copies):
    return [json.dumps(basket).encode() for basket in load("retail", copies)]


def producer(kafka):
    return Producer({"bootstrap.servers": kafka.address, "linger.ms": 20, "queue.buffering.max.messages": 2_000_000})


def produce(kafka, topic, values):
    sender = producer(kafka)
    for number, value in enumerate(values):
        sender.produce(topic, value, KEY)
        if number % 100_000 == 0:
            sender.flush()
    sender.flush()


@contextmanager
def daemon(kafka, topic, format="baskets", *options):
    with TemporaryDirectory() as folder:
        arguments = "--kafka", kafka.address, "--topic", topic, "--format", format, *options
        server = Server(Path(folder), "run", "m.db", *arguments)
        try:
            yield server.wait(lambda: server.log("started"))
        finally:
            server.kill()
