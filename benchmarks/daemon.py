"""From a real topic to current rules: the rate beside a bare poll loop and Quix Streams, and the delay at half load."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import kafka
from benchmarks.timing import COMMAND, header, process, row, timed

POLL = """
import sys, time
from kafka import KafkaConsumer, TopicPartition
address, topic, total = sys.argv[1:]
consumer, read = KafkaConsumer(bootstrap_servers=address, auto_offset_reset="earliest", metrics_enabled=False), 0
consumer.assign([TopicPartition(topic, 0)])
started = time.perf_counter()
while read < int(total):
    read += sum(map(len, consumer.poll(100, max_records=MOST).values()))
print(read / (time.perf_counter() - started))
"""
QUIX = """
import sys, time
from quixstreams import Application
address, topic, folder = sys.argv[1:]
app = Application(
    address, consumer_group=folder, auto_offset_reset="earliest", state_dir=folder, use_changelog_topics=False,
    loglevel="ERROR",
)
read, started = 0, None
def count(basket, state):
    global read, started
    read, started = read + 1, started or time.perf_counter()
    for item in basket:
        state.set(item, state.get(item, 0) + 1)
    if read == 300_000:
        print(read / (time.perf_counter() - started))
        app.stop()
app.dataframe(app.topic(topic)).update(count, stateful=True)
app.run()
"""
SECONDS_AT_HALF_LOAD = 60


def our_rate(broker, topic, total):
    with kafka.daemon(broker, topic) as daemon:
        return total / timed(daemon.wait_for, total, pause=0.1)[0]


def delays(broker, messages, rate):
    """For each step of 20 ms, the time from sending it until a `rules` that starts then would see it."""
    topic, step, sent, seen = broker.create_topic(), int(rate / 50), [], []

    def send():
        sender, values, started = kafka.producer(broker), cycle(messages), time.perf_counter()
        for number in range(50 * SECONDS_AT_HALF_LOAD):
            sent.append(started + number / 50)
            time.sleep(max(0, sent[-1] - time.perf_counter()))
            for value in islice(values, step):
                sender.produce(topic, value, kafka.KEY)
            sender.poll(0)
        sender.flush()

    with kafka.daemon(broker, topic) as daemon, ThreadPoolExecutor(1) as pool:
        pool.submit(send)
        while len(seen) < 50 * SECONDS_AT_HALF_LOAD:
            steps = daemon.state("status")["records"] // step
            seen += [time.perf_counter()] * (steps - len(seen))
            time.sleep(0.02)
        return np.subtract(seen, sent), timed(process, COMMAND, "rules", daemon.model)[0]


def main():
    messages = kafka.retail(30)
    with kafka.broker() as broker:
        kafka.produce(broker, topic := broker.create_topic(), messages)
        rates = {"rulestream": [], "bare kafka-python poll loop": [], "Quix Streams, counting items": []}
        for most in (500, 5000, 50_000):
            script = POLL.replace("MOST", str(most))
            with TemporaryDirectory() as folder:
                quix = process(sys.executable, "-c", QUIX, broker.address, topic, folder)
            bare = process(sys.executable, "-c", script, broker.address, topic, len(messages))
            for runs, rate in zip(rates.values(), (our_rate(broker, topic, len(messages)), bare, quix), strict=True):
                runs.append(float(rate))
        header("Reader", "Messages a second, best of three", "Worst", "rulestream's ratio")
        for name, runs in rates.items():
            row(name, f"{max(runs):,.0f}", f"{min(runs):,.0f}", f"{max(rates['rulestream']) / max(runs):.2f}x")

        half = max(rates["rulestream"]) / 2
        waits, reading = delays(broker, messages, half)
    print()
    header("Messages a second", "Median delay", "99th percentile", "Longest", "`rules` itself")
    row(f"{half:,.0f}", *(f"{seconds:.2f} s" for seconds in (*np.percentile(waits, [50, 99, 100]), reading)))
