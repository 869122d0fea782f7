"""Memory and file size over 20M messages under the default window, while the items keep changing."""

import time
from itertools import cycle, islice

import numpy as np

from benchmarks import kafka
from benchmarks.timing import header, load, row

MESSAGES = 20_000_000
LIFETIME = 2_000_000
"""Each item is replaced by a new one after this many messages, at a time of its own."""


def drifting():
    baskets, step = [list(map(int, basket)) for basket in load("retail")], 20_000
    stream, items = cycle(baskets), range(max(map(max, baskets)) + 1)
    for first in range(0, MESSAGES, step):
        names = [b'"%d-%d"' % (item, (first + item * 7919 * 251) // LIFETIME) for item in items]
        yield from (b"[%s]" % b",".join([names[item] for item in basket]) for basket in islice(stream, step))


def main():
    samples = []
    with kafka.broker() as broker:
        kafka.produce(broker, topic := broker.create_topic(), drifting())
        with kafka.daemon(broker, topic) as daemon:
            while not samples or samples[-1][0] < MESSAGES:
                time.sleep(0.25)
                metrics = daemon.metrics()
                names = "rulestream_records_total", "process_resident_memory_bytes", "rulestream_model_size_bytes"
                samples.append([metrics.get((name,), 0) for name in names])
    records, *sizes = np.transpose(samples)
    fifths = np.minimum(5 * records // MESSAGES, 4)
    header("Peak", *(f"Fifth {number}" for number in range(1, 6)), "Growth after the first")
    for name, values in zip(("Memory", "File and log"), sizes, strict=True):
        peaks = [values[fifths == fifth].max() for fifth in range(5)]
        row(name, *(f"{peak / 1e6:,.0f} MB" for peak in peaks), f"{max(peaks[1:]) / peaks[0] - 1:+.1%}")
