"""From a real topic to an alerts topic at a steady load: each alert's delay, and whether any is lost to a kill."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import kafka
from benchmarks.timing import header, row
from tests.daemon import Server

RATE, OPEN_KEYS = 20_000, 5000
WARM_UP_SECONDS, SECONDS = 10, 60
START = 1_700_000_000_000
SIGN = ["warning", "overheat"]


def events():
    """Each is a key, an event, and whether it completes the warning sign, which one key in twenty shows."""
    chance, keys = random.Random(0), count()

    def story():
        key, signs = f"m{next(keys)}", [*SIGN, *["outage"] * (chance.random() < 0.8)] * (chance.random() < 0.05)
        signs = signs or chance.choice([SIGN[::-1], SIGN[:1], SIGN[1:], [], [], [], []])
        names = [*(f"e{chance.randrange(30)}" for _ in range(chance.randint(2, 16))), *signs]
        return [(key, name, name == SIGN[1] and signs[:2] == SIGN) for name in reversed(names)]

    stories = [story() for _ in range(OPEN_KEYS)]
    while True:
        place = chance.randrange(OPEN_KEYS)
        stories[place] = stories[place] or story()
        yield stories[place].pop()


def send(broker, topic, planned):
    """In steps of 20 ms. Returns when each sign was sent, but for those before the rule could be learned."""
    sender, started, signs, planned = kafka.producer(broker), time.time(), {}, enumerate(planned)
    for step in range(50 * (WARM_UP_SECONDS + SECONDS)):
        time.sleep(max(0, started + step / 50 - time.time()))
        now = time.time()
        for number, (key, event, warns) in islice(planned, RATE // 50):  # a time each, as equal ones have no order
            sender.produce(topic, f'{{"key":"{key}","time":{START + number},"event":"{event}"}}', key)
            if warns and step >= 50 * WARM_UP_SECONDS:
                signs[key.encode()] = now
        sender.poll(0)
    sender.flush()
    return signs, RATE * (WARM_UP_SECONDS + SECONDS) / (time.time() - started)


def trial(broker, planned, kill):
    topic, alerts = broker.create_topic(), broker.create_topic(**{"message.timestamp.type": "LogAppendTime"})
    options = "--kafka", broker.address, "--topic", topic, "--format", "sequences", "--watch", "outage"
    with TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:

        def start():
            return Server(Path(folder), "run", "m.db", *options, "--alerts-topic", alerts).wait_until_ready()

        daemon = start()
        try:
            sending = pool.submit(send, broker, topic, planned)
            if kill:
                time.sleep(WARM_UP_SECONDS + SECONDS / 2)
                daemon.kill()
                daemon = start()
            signs, rate = sending.result()
            daemon.wait(lambda: len(planned) in [at["offset"] for at in daemon.state("positions").values()], pause=0.2)
            daemon.stop()
        finally:
            daemon.kill()
    arrived = {}
    for message in broker.read(alerts):
        if json.loads(message.value)["if"] == SIGN:
            arrived.setdefault(message.key, message.timestamp / 1000)
    delays = [arrived[key] - sent for key, sent in signs.items() if key in arrived]
    figures = (f"{seconds:.2f} s" for seconds in np.percentile(delays, [50, 99, 100]))
    row("killed once" if kill else "steady", f"{rate:,.0f}", f"{len(signs):,}", len(signs) - len(delays), *figures)


def main():
    planned = list(islice(events(), RATE * (WARM_UP_SECONDS + SECONDS)))
    header(
        "Daemon", "Events a second", "Warning signs", "Without an alert", "Median delay", "99th percentile", "Longest"
    )
    with kafka.broker() as broker:
        for kill in (False, True):
            trial(broker, planned, kill)
