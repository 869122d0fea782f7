"""Grid search over m, beam and length together: a wide search finds spurious rules, and a large m suppresses them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, product
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.classification.bitmaps import build_bitmaps
from rulestream.rules.classification.devices import Device, on_device
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.objective import Objective
from rulestream.rules.classification.search import Parameters, cover, fits_of

GRID = [Parameters(*cell) for cell in product((2, 8, 32, 128, 512, 2048), (1, 4, 16), range(1, 7))]
FOLDS = 5


class Resources(NamedTuple):
    """Where a grid is searched, and who is told how far it has come."""

    device: Device = "auto"
    advance: Callable[[float], None] = lambda _: None
    """A function that is called with each share of the work as it is done."""
    cluster_map: Callable[..., Iterable[Any]] | None = None
    """A `map` that runs parts of the grid in other processes."""


class Cell(NamedTuple):
    parameters: Parameters
    score: float
    """The objective, over the held-out rows of all folds."""
    rules: float

    def as_row(self) -> dict[str, float]:
        return self.parameters._asdict() | {"score": self.score, "rules": self.rules}


def stratified_trainings(classes: Bools | Ints, folds: int = FOLDS) -> list[Bools]:
    """For each fold, the rows to learn from."""
    shuffled = np.random.default_rng(0).permutation(len(classes))
    fold = np.empty(len(classes), np.intp)
    fold[shuffled[np.argsort(classes[shuffled], kind="stable")]] = np.arange(len(classes)) % folds
    return [fold != number for number in range(min(folds, len(classes)))]


def tune(
    problems: Sequence[tuple[Examples, Bools]],
    most_rules: int,
    objective: Objective,
    resources: Resources,
    grid: Sequence[Parameters] = GRID,
) -> list[Cell]:
    """Every cell's cross-validated score, averaged over the problems, best first."""
    device, advance, cluster_map = resources
    if cluster_map:
        # Cells of one m stay together, which keeps the parts few and alike in cost.
        parts = [list(cells) for _, cells in groupby(grid, attrgetter("m"))]
        tasks = [(*problem, most_rules, objective, device, part) for problem in problems for part in parts]
        results = []
        for result in cluster_map(_cross_validate, *zip(*tasks, strict=True)):
            results.append(result)
            advance(1 / len(tasks))
    else:
        results = [
            _cross_validate(*problem, most_rules, objective, device, grid, lambda share: advance(share / len(problems)))
            for problem in problems
        ]
    outcomes = np.hstack(results).reshape(2, len(problems), len(grid))
    cells = map(Cell, grid, *outcomes.mean(axis=1).tolist())
    return sorted(cells, key=lambda cell: (-cell.score, cell.rules, cell.parameters.length, cell.parameters.beam))


def _cross_validate(
    examples: Examples,
    positive: Bools,
    most_rules: int,
    objective: Objective,
    device: Device,
    grid: Sequence[Parameters],
    advance: Callable[[float], None] = lambda _: None,
) -> tuple[Floats, Floats]:
    def improves(rule: Ints, covered: Ints, totals: Ints) -> Bools:
        return np.asarray(
            objective(*(covered[:, :2] + rule).T, *totals[:, :2].T) > objective(*covered[:, :2].T, *totals[:, :2].T)
        )

    trainings = stratified_trainings(positive)
    bitmaps, _ = build_bitmaps(examples, positive, trainings)
    fits = fits_of(len(trainings), grid)
    lists = on_device(device, bitmaps, fits, lambda backend: cover(backend, fits, most_rules, improves, advance))
    counts = lists.counts.reshape(len(trainings), len(grid), most_rules, 4)
    hits, alarms = counts[..., 2:].sum(axis=(0, 2)).T
    return objective(hits, alarms, positive.sum(), (~positive).sum()), (counts[..., 0] > 0).sum(axis=2).mean(axis=0)
