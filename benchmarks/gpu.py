"""Check on a real GPU that both back ends give identical rules, and time them. Needs only numpy, numba and CuPy."""

import sys

import numpy as np

from benchmarks.timing import best, header, row, times
from rulestream.errors import RulestreamError
from rulestream.rules.classification.conditions import draw
from rulestream.rules.classification.cpu import THREADS, CpuBackend
from rulestream.rules.classification.gpu import Cuda, GpuBackend
from rulestream.rules.classification.search import cover, fits_of
from rulestream.rules.classification.tuning import FOLDS, GRID, stratified_trainings
from tests.classes.planted import planted

RULES = 5


def compare(card, rows):
    examples, positive = planted(0, rows)
    bitmaps, fits = draw(examples, positive, stratified_trainings(positive))[0], fits_of(FOLDS, GRID)
    cpu, expected = best(lambda: cover(CpuBackend(bitmaps, fits), fits, RULES), repeats=2)
    gpu, found = best(lambda: cover(GpuBackend(bitmaps, fits, card), fits, RULES), repeats=2)
    if not all(map(np.array_equal, expected, found)):
        sys.exit(f"the back ends give different rules on {rows:,} rows")
    return cpu, gpu


def main():
    try:
        card = Cuda()
    except RulestreamError as error:
        sys.exit(str(error))
    compare(card, 3000)  # compiles both
    name = card.arrays.cuda.runtime.getDeviceProperties(0)["name"].decode()
    header("Rows", f"CPU, {THREADS} threads", f"{name}, with transfers", "Ratio", "Rules")
    for rows in (100_000, 1_000_000, 10_000_000):
        cpu, gpu = compare(card, rows)
        row(f"{rows:,}", f"{cpu:.2f} s", f"{gpu:.2f} s", times(cpu / gpu), "identical")
