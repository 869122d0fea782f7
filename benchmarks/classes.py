"""Class rules on the five tables: F1, what columns of noise cost, and how closely the exports follow `predict`."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas

import rulestream
from benchmarks.timing import DATA, header, row
from tests.classes.evaluators import by_pmml, by_postgres, by_python, by_sqlite
from tests.postgres import running_postgres

TARGETS = {
    "adult": "income=>50K",
    "bank": "term deposit=yes",
    "churn": "churn=yes",
    "hypothyroid": "diagnosis=hypothyroid",
    "mushroom": "Poisonous/Edible=p",
}
WORDS = ["called", "again", "about", "the", "late", "bill", "and", "wants", "a", "new", "plan", "soon"]


def with_noise(table, seed):
    random = np.random.default_rng(seed)
    return table.assign(
        number=np.arange(len(table)) + 100_000 * seed,
        opened=np.datetime64("2020-01-01") + random.integers(0, 1500, len(table)),
        remark=list(map(" ".join, random.choice(WORDS, (len(table), 4)))),
    )


def spoilt(table):
    """Some rows with gaps, and with values that are new or in upper case."""
    table, random = table[:1000].copy(), np.random.default_rng(0)
    for column in table:
        draws = random.random(len(table))
        if table[column].dtype.kind not in "if":
            table[column] = table[column].mask(draws < 0.3, table[column].str.upper()).mask(draws < 0.1, "never seen")
        table[column] = table[column].mask(draws < 0.05)
    return table


def learned(path, table, target):
    table.to_csv(path.with_suffix(".csv"), index=False)
    model = rulestream.open(path)
    model.learn(path.with_suffix(".csv"), target=target, max_itemsets=10_000)
    return model


def main():
    header(
        "Table", "F1", "Rules", "Calibration error", "F1 with noise", "Rules on noise", "Exports' error", "F1, tuned"
    )
    with TemporaryDirectory() as folder, running_postgres() as postgres:
        evaluators = (
            ("sql", by_sqlite),
            ("sql", partial(by_postgres, postgres)),
            ("python", by_python),
            ("pmml", by_pmml),
        )
        for name, target in TARGETS.items():
            train, test = (pandas.read_csv(DATA / f"tables/{name}_{part}.csv.gz") for part in ("train", "test"))
            model = learned(Path(folder, f"{name}.db"), train, target)
            noisy = learned(Path(folder, f"noisy-{name}.db"), with_noise(train, 0), target)
            (scores,), (noisy_scores,) = model.evaluate(test), noisy.evaluate(with_noise(test, 1))
            on_noise = sum(len(noisy.rules(if_=column)) for column in ("number", "opened", "remark"))
            odd, rules = spoilt(test), len(model.rules())
            expected = np.array(model.predict(odd)["probability"])
            error = max(np.abs(run(model.export(to), odd, "probability") - expected).max() for to, run in evaluators)
            model.tune(device="cpu")
            figures = scores["f1"], scores["calibration_error"], noisy_scores["f1"], model.evaluate(test)[0]["f1"]
            f1, calibration, noisy_f1, tuned_f1 = (f"{figure:.3f}" for figure in figures)
            row(name, f1, str(rules), calibration, noisy_f1, str(on_noise), f"{error:.0e}", tuned_f1)
