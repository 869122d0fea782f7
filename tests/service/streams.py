"""Endless, seeded streams of ordinary records in each format, with rules planted in them."""

import json
import random
from itertools import count

START = 1_767_225_600_000
"""The first of January 2026."""

OPTIONS = {
    "baskets": ["--format", "baskets"],
    "long": ["--format", "long", "--key", "order", "--item", "sku"],
    "events": ["--format", "events"],
    "sequences": ["--format", "sequences"],
    "table": ["--format", "table"],
    "documents": ["--format", "documents"],
    "triples": ["--format", "triples"],
}


def fact(subject, predicate, object):
    return {"subject": subject, "predicate": predicate, "object": object}


def _items(rng):
    return [*(["gin", "tonic"] if rng.random() < 0.3 else []), *(f"item{rng.randrange(40)}" for _ in range(3))]


def _facts(rng, person):
    city = rng.randrange(30)
    known = [fact(person, "born_in", f"city{city}"), fact(f"city{city}", "located_in", f"land{city % 7}")]
    return [*known, fact(person, "citizen_of", f"land{city % 7}")][: 2 + (rng.random() < 0.8)]


def _records(format, rng, number):
    time = START + 1000 * number - rng.choice([0, 0, 0, 20_000])
    match format:
        case "baskets":
            return [{"items": _items(rng), "time": time}]
        case "long":
            return [{"order": f"o{number - rng.choice([0] * 9 + [5])}", "sku": item} for item in _items(rng)]
        case "events":
            return [{"key": f"k{number % 5000}", "time": time, "event": item} for item in _items(rng)]
        case "sequences":
            return [{"key": f"k{number}", "time": time + step, "event": item} for step, item in enumerate(_items(rng))]
        case "table":
            plan, calls = rng.choice(["gold", "basic"]), rng.randrange(10)
            churn = "yes" if (plan == "basic" and calls > 5) or rng.random() < 0.05 else "no"
            return [{"plan": plan, "calls": calls, "bill": round(rng.gauss(50 + number / 200, 9), 2), "churn": churn}]
        case "documents" if number % 50 == 49:
            return [{"id": f"d{number - 7}", "retracted": True}]
        case "documents":
            return [{"id": f"d{number - rng.choice([0] * 9 + [3])}", "facts": _facts(rng, f"person{number}")}]
    return _facts(rng, f"person{number}")


def ordinary(format, seed=0):
    rng = random.Random(seed)
    for number in count():
        yield from (json.dumps(record).encode() for record in _records(format, rng, number))
