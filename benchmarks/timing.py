"""What the benchmarks share: data, a clock, pyfim and a table."""

import gc
import gzip
import random
import subprocess
import sys
from functools import cache
from pathlib import Path
from time import perf_counter

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
COMMAND = Path(sys.executable).with_name("rulestream")
_MEASURE = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
figures = time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20
print(os.waitstatus_to_exitcode(status), *figures, file=sys.stderr)
"""


@cache
def load(name, copies=1):
    """Baskets as lists of strings. Copies are shuffled, and each is split afresh, so that none shares memory."""
    with gzip.open(DATA / "baskets" / f"{name}.dat.gz", "rt") as file:
        lines = file.readlines() * copies
    if copies > 1:
        random.Random(0).shuffle(lines)
    baskets = [line.split() for line in lines]
    gc.freeze()  # or each collection walks the data, at the cost of whichever tool happens to be running
    return baskets


def timed(function, *arguments, **options):
    started = perf_counter()
    result = function(*arguments, **options)
    return perf_counter() - started, result


def best(function, *arguments, repeats=5, **options):
    """The shortest of several runs, or of fewer if they are slow, and the last result."""
    times = []
    while len(times) < repeats and sum(times) < 3:
        seconds, result = timed(function, *arguments, **options)
        times.append(seconds)
    return min(times), result


def process(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, **options).stdout


def measured(*arguments, output=subprocess.DEVNULL):
    """The wall time, processor time and peak gigabytes of a command."""
    # A child starts with its parent's peak memory, so a small process in between asks for it.
    done = subprocess.run(
        [sys.executable, "-Sc", _MEASURE, COMMAND, *map(str, arguments)],
        stdout=output,
        stderr=subprocess.PIPE,
        text=True,
    )
    status, *figures = map(float, done.stderr.splitlines()[-1].split())
    assert status in (0, 3), done.stderr
    return figures


def pyfim(baskets, min_count, rules, repeats=3):
    """The time of the faster of its two best miners, and the number of rules or itemsets."""
    import fim

    options = {"target": "r", "conf": 40, "zmin": 2, "mode": "o"} if rules else {}
    return min(
        best(lambda miner=miner: len(miner(baskets, supp=-min_count, **options)), repeats=repeats)
        for miner in (fim.fpgrowth, fim.eclat)
    )


def ms(seconds):
    return f"{seconds * 1000:,.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f} ms"


def times(ratio):
    return f"{ratio:,.{1 if ratio < 20 else 0}f}x"


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*names):
    row(*names)
    row(*["---"] * len(names))
