"""What tuning m, beam and length together is worth, over 1,000 generated data sets. It measures accuracy."""

from itertools import product

import numpy as np

from benchmarks.timing import header, row
from rulestream.models.classification.learner import ClassLearner, TrainingSet, TunedParameters
from rulestream.rules.classification.bitmaps import build_bitmaps
from rulestream.rules.classification.cpu import CpuBackend
from rulestream.rules.classification.objective import Objective
from rulestream.rules.classification.search import Parameters, cover, fits_of
from rulestream.rules.classification.tuning import GRID, Resources, tune
from tests.classes.planted import planted

SETS, TEST_ROWS, RECALL, RULES = 1000, 5000, 0.5, 30
BASELINE = Parameters()
CELLS = GRID + [BASELINE._replace(beam=beam, length=length) for beam, length in product((1, 4, 16), range(1, 7))]
METHODS = "fixed baseline", "one parameter at a time", "joint"


def choices(examples, positive):
    """All three draw on one cross-validation. One at a time moves m, then beam, then length, from the baseline."""
    ranked, stepwise = (
        [cell.parameters for cell in tune([(examples, positive)], RULES, Objective(), Resources("cpu"), CELLS)],
        BASELINE,
    )
    for name in Parameters._fields:
        stepwise = next(cell for cell in ranked if cell == stepwise._replace(**{name: getattr(cell, name)}))
    return BASELINE, stepwise, next(cell for cell in ranked if cell in GRID)


def precision_at_recall(hits, alarms, positives, negatives):
    """From counts after each step of a ranking, taking the step that crosses the recall in part."""
    hits, alarms = np.array([0, *hits, positives]), np.array([0, *alarms, negatives])
    step = np.searchsorted(hits, RECALL * positives)
    return (
        RECALL
        * positives
        / (RECALL * positives + np.interp(RECALL * positives, hits[step - 1 : step + 1], alarms[step - 1 : step + 1]))
    )


def covering_alone(examples, positive, rows, cells):
    bitmaps, _ = build_bitmaps(examples, positive, [np.arange(examples.size) < rows])
    fits, tested = fits_of(1, cells), (positive[rows:].sum(), (~positive[rows:]).sum())
    for counts in cover(CpuBackend(bitmaps, fits), fits, RULES).counts.cumsum(axis=1):
        best = Objective()(*counts[:, :2].T, positive[:rows].sum(), 0).argmax()
        yield precision_at_recall(*counts[:, 2:].T, *tested), Objective()(*counts[best, 2:], *tested)


def weighted(examples, positive, rows, cell):
    training = TrainingSet(examples[np.arange(rows)], {"yes": positive[:rows]})
    classifier = ClassLearner().fit(training, TunedParameters(cell)).classifier
    (probabilities,), chosen, _ = classifier.classify(examples[np.arange(rows, examples.size)])
    truth = positive[rows:]
    steps = np.unique(-probabilities, return_inverse=True)[1]
    counts = (np.bincount(steps, side).cumsum() for side in (truth, ~truth))
    return precision_at_recall(*counts, truth.sum(), (~truth).sum()), Objective().of(chosen == 0, truth)


def scores(seed):
    random = np.random.default_rng([seed, 1])
    rows, rate = round(300 * 10 ** random.random()), 0.04 * 10 ** random.random()
    examples, positive = planted(seed, rows + TEST_ROWS, random.integers(1, 6), rate, noise=0.4 * random.random())
    cells = choices(examples[np.arange(rows)], positive[:rows])
    finals = {cell: weighted(examples, positive, rows, cell) for cell in set(cells)}
    return list(covering_alone(examples, positive, rows, cells)), [finals[cell] for cell in cells]


def main():
    results = np.array([scores(seed) for seed in range(SETS)])
    header("Rules", "Parameters", f"Precision at recall {RECALL}", "Against the baseline", "F1", "Against the baseline")
    for stage, name in enumerate(("covering alone", "weighted, as `learn` gives")):
        for method, label in enumerate(METHODS):
            gains = results[:, stage, method] - results[:, stage, 0]
            errors = gains.std(axis=0) / np.sqrt(SETS)
            figures = zip(results[:, stage, method].mean(axis=0), gains.mean(axis=0), errors, strict=True)
            row(
                name,
                label,
                *(
                    text
                    for mean, gain, error in figures
                    for text in (f"{mean:.3f}", f"{gain:+.3f} ± {error:.3f}" if method else "")
                ),
            )
