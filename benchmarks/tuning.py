"""The 540-fit grid on churn beside mlrl-seco, each on every core, and what ten times the rows cost."""

from itertools import product

import numpy as np
from joblib import Parallel, delayed
from mlrl.seco import SeCoClassifier

from benchmarks.timing import DATA, best, header, row, timed, times
from rulestream.models.classification.learner import ClassLearner, TrainingSet, TunedParameters
from rulestream.models.classification.targets import examples_under, split_target
from rulestream.models.settings import Settings
from rulestream.rules.classification.threads import THREADS
from rulestream.rules.classification.tuning import GRID, stratified_trainings
from rulestream.stream.batches import Baskets
from rulestream.stream.files.file import File
from rulestream.stream.files.source import FileSource
from tests.classes.planted import planted


def load(name, target):
    settings = Settings(format="table", target=target)
    chunks = FileSource(File(str(DATA / f"tables/{name}_train.csv.gz")), settings.new_format())
    records = Baskets.join([chunk.batch for chunk in chunks])
    return TrainingSet(*split_target(examples_under(settings.input, records), target))


def seco_cell(matrix, truth, training, cell):
    search = "top-down-greedy{" if 1 in (cell.beam, cell.length) else f"top-down-beam-search{{beam_width={cell.beam},"
    classifier = SeCoClassifier(
        rule_induction=f"{search}max_conditions={cell.length}}}",
        heuristic=f"m-estimate{{m={cell.m}}}",
        max_rules=31,  # with its default rule
        **dict.fromkeys(["parallel_rule_refinement", "parallel_statistic_update", "parallel_prediction"], "false"),
    )
    return classifier.fit(matrix[training], truth[training]).predict(matrix[~training])


def seco_grid(training):
    """Its beam search fails on nominal columns, so those are one-hot. A process a core is its fastest use of them."""
    (positive,), examples = training.classes.values(), training.examples
    flags = [codes == code for codes, values in examples.labels.values() for code in range(len(values))]
    matrix, truth = (
        np.column_stack([*examples.numbers.values(), *flags]).astype(np.float32),
        positive[:, None].astype(np.uint8),
    )
    with Parallel(THREADS) as parallel:
        fits = [delayed(seco_cell)(matrix, truth, *fit) for fit in product(stratified_trainings(positive), GRID)]
        parallel(fits[: 4 * THREADS])  # starts the workers
        return timed(parallel, fits)[0]


def main():
    learner, churn = ClassLearner(device="cpu"), load("churn", "churn=yes")
    theirs = seco_grid(churn)
    header("Table", "Rows", "Grid", "Final fit", "Compared")
    row("churn, mlrl-seco", f"{churn.examples.size:,}", f"{theirs:.1f} s", "", "")

    def measure(name, training, compare):
        seconds, cells = best(learner.tune, training)
        fitting, _ = best(learner.fit, training, TunedParameters(cells[0].parameters), repeats=2)
        row(name, f"{training.examples.size:,}", f"{seconds:.2f} s", f"{fitting:.2f} s", compare(seconds))
        return seconds

    measure("churn", churn, lambda seconds: f"{times(theirs / seconds)} as fast")
    measure("adult", load("adult", "income=>50K"), lambda _: "")
    smaller = None
    for rows in (10_000, 100_000):
        examples, positive = planted(0, rows)
        growth = (lambda seconds, smaller=smaller: f"{times(seconds / smaller)} the time") if smaller else lambda _: ""
        smaller = measure("generated", TrainingSet(examples, {"yes": positive}), growth)
