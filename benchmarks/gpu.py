"""Check on a real GPU that both back ends give identical rules, and time them. Needs only numpy, numba and CuPy."""

import sys

import numpy as np

from benchmarks.timing import best, header, row, times
from rulestream.errors import RulestreamError
from rulestream.rules.classification.bitmaps import build_bitmaps
from rulestream.rules.classification.cpu import CpuBackend
from rulestream.rules.classification.cuda import Cuda
from rulestream.rules.classification.gpu import GpuBackend
from rulestream.rules.classification.objective import Objective
from rulestream.rules.classification.search import cover, fits_of
from rulestream.rules.classification.threads import THREADS
from rulestream.rules.classification.tuning import FOLDS, GRID, Resources, stratified_trainings, tune
from tests.classes.planted import planted

RULES = 30


def search(card, examples, positive):
    """Every fit goes on to 30 rules. The GPU's time includes sending it the bitmaps."""
    bitmaps, fits = build_bitmaps(examples, positive, stratified_trainings(positive))[0], fits_of(FOLDS, GRID)
    cpu, expected = best(lambda: cover(CpuBackend(bitmaps, fits), fits, RULES), repeats=3)
    gpu, found = best(lambda: cover(GpuBackend(bitmaps, fits, card), fits, RULES), repeats=3)
    return figures(cpu, gpu, all(map(np.array_equal, expected, found)))


def tuning(examples, positive):
    """All that `tune` does with a table, in which a fit stops once a rule no longer helps."""
    (cpu, expected), (gpu, found) = (
        best(tune, [(examples, positive)], RULES, Objective(), Resources(device), repeats=3)
        for device in ("cpu", "gpu")
    )
    return figures(cpu, gpu, expected == found)


def figures(cpu, gpu, identical):
    if not identical:
        sys.exit("the back ends give different rules")
    return f"{cpu:.2f} s", f"{gpu:.2f} s", times(cpu / gpu)


def main(sizes=(10_000, 100_000, 1_000_000, 4_000_000)):
    try:
        card = Cuda()
    except RulestreamError as error:
        sys.exit(str(error))
    search(card, *planted(0, 3000))  # compiles both
    print(f"{card.arrays.cuda.runtime.getDeviceProperties(0)['name'].decode()}, and {THREADS} threads\n")
    header("Rows", "Search, CPU", "GPU", "Ratio", "Tuning, CPU", "GPU", "Ratio")
    for rows in sizes:
        table = planted(0, rows)
        row(f"{rows:,}", *search(card, *table), *tuning(*table))
