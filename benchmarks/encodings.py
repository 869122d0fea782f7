"""The daemon's rate on the same baskets in JSON, and as Confluent's serializers write them against a real registry."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks import kafka
from benchmarks.timing import header, load, row, timed
from tests.broker.registry import avro, message_class, protobuf, record, running_registry

COPIES = 10


def cost(broker, topic, total, *options):
    """The seconds, and the daemon's processor seconds, from its first records until it has stored the last."""
    with kafka.daemon(broker, topic, "baskets", *options) as daemon:
        first = daemon.wait_for(1, "totals").state("totals")["records"]
        process = psutil.Process(daemon.process.pid)
        before = sum(process.cpu_times()[:2])
        seconds = timed(daemon.wait_for, total, "totals", pause=0.1)[0]
        return (total - first) / seconds, (total - first) / (sum(process.cpu_times()[:2]) - before)


def main():
    baskets = [{"items": basket} for basket in load("retail")]
    with kafka.broker() as broker, running_registry() as url, TemporaryDirectory() as folder:
        in_protobuf = message_class(Path(folder), "Basket", basket="message Basket { repeated string items = 1; }")
        writers = {
            "JSON": lambda basket: json.dumps(basket).encode(),
            "Avro": avro(url, record("Basket", items={"type": "array", "items": "string"})),
            "Protobuf": protobuf(url, in_protobuf),
        }
        rates = {}
        for name, write in writers.items():
            kafka.produce(broker, topic := broker.create_topic(), list(map(write, baskets)) * COPIES)
            options = () if name == "JSON" else ("--schema-registry", url)
            rates[name] = cost(broker, topic, len(baskets) * COPIES, *options)
    header("Encoding", "Messages a second", "Against JSON", "For each second of processor time", "Against JSON")
    for name, (wall, processor) in rates.items():
        shares = wall / rates["JSON"][0], processor / rates["JSON"][1]
        row(name, f"{wall:,.0f}", f"{shares[0]:.2f}x", f"{processor:,.0f}", f"{shares[1]:.2f}x")
