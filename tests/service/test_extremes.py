"""Valid but extreme records, up to each stated limit, neither end a daemon, stall it, nor cost it its rules."""

import json
import os
import random
import re
import subprocess
from itertools import chain, islice, product
from pathlib import Path

import pytest

from tests.daemon import COMMAND
from tests.service.streams import OPTIONS, START, fact, ordinary

MESSAGE_BYTES, ITEMS, FACTS, NAME = 32_000_000, 10_000, 200_000, 10_000
ENTITIES, PREDICATES = 2_500_000, 250_000
MOST_RESIDENT_BYTES = 2_000_000_000
ORDINARY, HOUR = 3000, 3_600_000
NOW = START + 600_000
ODD_NAMES = ["\0", "a\0b", "\x1f", "=", "a=b", "'", "\\", "\u202e", "😀" * 500, "1e999", "NaN", "ǅ", "İ"]
ODD_TIMES = [NOW + 2 * HOUR, NOW + 23 * HOUR, NOW + 200 * 24 * HOUR, 0, "1900-01-01"]


def names(rng, count, among=None):
    return [f"n{number}" for number in rng.sample(range(among or 10**9), count)]


def filled(record, field="padding"):
    """As long as a message may be."""
    return record | {field: "x" * (MESSAGE_BYTES - len(json.dumps(record | {field: ""})))}


def nested(record):
    return record | {"deep": json.loads("[" * 190 + "]" * 190)}


def basket_groups(rng):
    yield [names(rng, 300)] * 5 + [names(rng, ITEMS, among=12_000) for _ in range(200)] + [["gin"] * ITEMS]
    yield [[f"{n}{'x' * 3_000_000}" for n in range(10)]] * 5 + [ODD_NAMES] * 5 + [names(rng, ITEMS) for _ in range(20)]
    yield [basket for _ in range(35) for basket in [names(rng, 100)] * 5]


def baskets(rng):
    giants, long_names, bundles = ([{"items": items, "time": NOW} for items in group] for group in basket_groups(rng))
    yield [*giants, *({"items": ["gin"], "time": time} for time in ODD_TIMES), {"items": [], "time": NOW}]
    yield [*long_names, filled({"items": ["gin"], "time": NOW}), nested({"items": ["gin"], "time": NOW})]
    yield bundles


def keyed(rng, key, item):
    def rows(name, items, time=NOW):
        return [{key: name, item: one, "time": time} for one in items]

    equal = names(rng, 300)
    yield [*rows("endless", names(rng, 100_000)), *chain.from_iterable(rows(f"equal{n}", equal) for n in range(5))]
    yield [
        *chain.from_iterable(rows(f"odd{n}", ODD_NAMES) + rows(name, ["gin"]) for n, name in enumerate(ODD_NAMES)),
        *chain.from_iterable(rows(f"stray{time}", ["gin"], time) for time in ODD_TIMES),
        *(filled({key: "long", "time": NOW}, item), filled({item: "gin", "time": NOW}, key)),
        *rows("endless", names(rng, 100)),
    ]


def sequences(rng):
    endless, odd = keyed(rng, "key", "event")
    lists = [names(rng, 300)] * 5 + [names(rng, ITEMS, among=30_000) for _ in range(10)] + [["gin"] * ITEMS, []]
    yield [*endless[70_000:], *odd, *({"items": items, "time": NOW} for items in lists)]


def table(rng):
    row = {"plan": "gold", "churn": "no"}
    yield [row | {name: rng.random() for name in names(rng, size)} for size in (500, 5000, ITEMS - 2)] + [
        *[row | dict.fromkeys(names(rng, 5000), "text")] * 5,
        *(row | {name: 1.5} for name in names(rng, 5000)),
    ]
    yield [
        *(row | {"bill": bill, "calls": bill} for bill in (1e308, -1e308, 5e-324, 10**400, "1", True, None) * 3),
        *(row | {name: name} for name in ODD_NAMES),
        filled(row, "plan"),
        *({"plan": "gold", "churn": name} for name in names(rng, 29)),
    ]


def shapes(rng):
    yield [fact("a", name, "b") for name in names(rng, 12_000)]
    yield [fact(a, "knows", b) for a, b in product(names(rng, 300), repeat=2)]
    yield [fact("hub", f"p{n % 5}", name) for n, name in enumerate(names(rng, FACTS))]
    yield [fact(f"c{n}", "next", f"c{n + 1}") for n in range(FACTS)]
    yield [fact(f"s{n}", name, f"o{n}") for n, name in enumerate(names(rng, FACTS))]
    yield [fact(f"{n:x<{NAME}}", "p" * NAME, f"{n + 1:x<{NAME}}") for n in range(1000)]
    yield [fact(*three) for three in product(ODD_NAMES[1:6], repeat=3)]


def documents(rng):
    every = [{"id": f"extreme{n}", "facts": facts} for n, facts in enumerate(shapes(rng))]
    yield [*every[:3], every[0] | {"id": "again"}]
    yield [*every[3:], filled({"id": "padded", "facts": []}), nested({"id": "deep", "facts": []})]


def triples(rng):
    """Millions of messages would take minutes, so a file brings the graph close to its limits."""
    pair, clique, hub, _, _, long_names, odd = shapes(rng)
    yield [*pair, *clique[:30_000], *hub[:30_000], *long_names, *odd, filled(pair[0]), nested(pair[0])]
    yield "".join(f"s{n}\tq{n % (PREDICATES - 13_000)}\to{n}\n" for n in range((ENTITIES - 34_000) // 2))
    yield [fact("s0", f"last{n}", "o1") for n in range(1000)] + [fact("s0", "q0", f"last{n}") for n in range(3000)]


EXTREMES = {
    "baskets": baskets,
    "long": lambda rng: keyed(rng, "order", "sku"),
    "events": lambda rng: keyed(rng, "key", "event"),
    "sequences": sequences,
    "table": table,
    "documents": documents,
    "triples": triples,
}
SETTINGS = {
    "baskets": ["--window", "1h"],
    "sequences": ["--window", "1h", "--watch", "tonic"],
    "events": ["--window", "1h"],
    "table": ["--target", "churn=yes"],
}
PLANTED = {"table": ["--if", "plan*"], "documents": ["--then", "citizen_of"], "triples": ["--then", "citizen_of"]}


def peak_bytes(daemon):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1])


def peak_bytes_of_learning(cli, text):
    process = subprocess.Popen([COMMAND, "learn", "m.db", cli.write("more.tsv", text)], cwd=cli.folder)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    return 1024 * usage.ru_maxrss


@pytest.mark.timeout(900)
@pytest.mark.parametrize("format", EXTREMES)
def test_extreme_records_leave_the_daemon_and_its_rules_standing(cli, broker, start, format):
    topic = broker.create_topic(**{"max.message.bytes": str(2 * MESSAGE_BYTES)})
    outputs = ["rejects", "changes", *["facts"] * (format == "documents")]
    options = *OPTIONS[format], *SETTINGS.get(format, ()), *(f"--{o}-topic={broker.create_topic()}" for o in outputs)
    stream, sent = ordinary(format), 0

    def learn(daemon, messages):
        nonlocal sent
        broker.produce(topic, messages, compression_type="zstd", max_request_size=2 * MESSAGE_BYTES)
        sent += len(messages)
        daemon.wait(lambda: sent in [at.get("offset") for at in daemon.state("positions").values()], pause=0.2)
        daemon.wait_for(daemon.state("totals")["records"], pause=0.2)
        daemon.wait(
            lambda: daemon.state("status").get("rules", True) and "rulestream_rules " in daemon.get("/metrics").text
        )
        daemon.wait(lambda: not daemon.metrics()["rulestream_outbox_size_bytes",], pause=0.2)
        assert {line["part"] for line in daemon.log("trouble")} <= {"rejects", "late"}
        assert peak_bytes(daemon) < MOST_RESIDENT_BYTES
        assert cli.json("rules", "m.db", *PLANTED.get(format, ["--if", "gin", "--then", "tonic"]), "--limit", 1)

    daemon = start(topic, *options)
    learn(daemon, list(islice(stream, ORDINARY)))
    for records in EXTREMES[format](random.Random(0)):
        if isinstance(records, str):
            assert peak_bytes_of_learning(cli, records) < MOST_RESIDENT_BYTES
            continue
        daemon = daemon or start(topic, *options)
        learn(daemon, [json.dumps(record).encode() for record in records] + list(islice(stream, 50)))
        daemon.kill()
        daemon = None
    daemon = start(topic, *options)
    learn(daemon, list(islice(stream, 50)))
    daemon.stop()
    if format == "triples":
        [status] = cli.json("status", "m.db")
        assert (status["entities"], status["predicates"]) == (ENTITIES, PREDICATES)
    assert cli.json("rules", "m.db", *PLANTED.get(format, ["--if", "gin", "--then", "tonic"]), "--limit", 1)
    cli("verify", "m.db")
