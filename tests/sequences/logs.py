"""Generated logs whose truth is known. Their sequences are of very unequal length."""

import numpy as np
import pandas

START, MINUTE = 1_700_000_000, 60
CONFIDENCE, DELAY = 0.8, 10 * MINUTE


def noise(seed, keys=1500, outcome="anywhere", tick=1):
    """No event tells of another. The outcome is like any event, or it ends sequences, long ones more often."""
    random, rows = np.random.default_rng(seed), []
    names = ["warning", "overheat", *(f"e{number}" for number in range(14))]
    for key in range(keys):
        length = min(2 + int(random.lognormal(1.8, 1.1)), 300)
        own = random.dirichlet(2 / np.sqrt(np.arange(len(names), 0, -1)))  # events go together, in no order
        events = list(random.choice(names, length, p=own if outcome == "bundled" else None))
        if outcome == "last":
            events += ["outage"] * (random.random() < 1 - 0.98**length)
        else:
            events = ["outage" if random.random() < 0.01 else event for event in events]
        times = START + key * 600 + np.cumsum(1 + random.exponential(5 * MINUTE, len(events)).astype(int))
        rows += [(f"m{key}", int(time) // tick * tick, str(event)) for time, event in zip(times, events, strict=True)]
    return pandas.DataFrame(rows, columns=["key", "time", "event"])


def planted(seed, keys=1500, where="anywhere"):
    """`warning, overheat` brings an outage after `DELAY`, their reverse does not, and a reboot follows each outage."""
    log, random, rows = noise(seed, keys), np.random.default_rng(seed + 1000), []
    log = log[~log.event.isin(["warning", "overheat", "outage"])]
    for key, times in log.groupby("key", sort=False).time:
        at, draw = int(random.integers(times.min(), times.max() + 1)), random.random()
        at = {"first": times.min() - 3600, "last": times.max() + 1}.get(where, at)
        signs = [["warning", "overheat"], ["overheat", "warning"], ["warning"], ["overheat"], []][min(int(draw * 7), 4)]
        rows += [(key, at + step * MINUTE, sign) for step, sign in enumerate(signs)]
        if random.random() < (CONFIDENCE if signs == ["warning", "overheat"] else 0.03):
            failed = at + MINUTE + DELAY + int(random.integers(-60, 61))
            rows += [(key, failed, "outage"), (key, failed + MINUTE, "reboot")]
    return pandas.concat([log, pandas.DataFrame(rows, columns=log.columns)]).sort_values("time", kind="stable")
