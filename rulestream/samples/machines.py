"""A made-up log of machines. Overheating after a fan warning brings an outage, and a reboot follows each outage."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from random import Random

START = datetime(2026, 1, 5)
ROUTINE = ["backup", "login", "update", "disk check"]
# How often each story comes up, and the chance that it ends in an outage.
STORIES = [
    (2, ["fan warning", "overheat"], 0.85),
    (2, ["overheat", "fan warning"], 0.05),
    (1, ["fan warning"], 0.05),
    (1, ["overheat"], 0.05),
    (4, [], 0.02),
]


def machine_events(machines: int = 600) -> Iterator[tuple[str, str, str]]:
    """Each is a key, a time and an event."""
    random = Random(0)
    for number in range(machines):
        [(_, signs, risk)] = random.choices(STORIES, [weight for weight, _, _ in STORIES])
        events = [*signs, *(["outage", "reboot"] if random.random() < risk else [])]
        for event in random.choices(ROUTINE, k=random.randint(1, 8)):
            events.insert(random.randint(0, len(events)), event)
        time = START + timedelta(hours=number)
        for event in events:
            time += timedelta(minutes=random.randint(1, 20))
            yield f"machine-{number}", time.isoformat(), event
