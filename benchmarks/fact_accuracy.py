"""The tables of docs/fact-accuracy.md: `python -m benchmarks.fact_accuracy`. Every score is by tools/score.py."""

import gzip
import json
import runpy
from functools import cache
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.timing import DATA, header, row
from rulestream import FactLearner
from rulestream.models.documents.reasoner import Reasoner
from rulestream.models.documents.review import worth_reviewing

SCORES = {
    "average_precision": "Average precision",
    "precision_at_1000": "Top 1,000",
    "calibration_error": "Calibration",
}
SCHEMES = ["fitted", "confidence", "wup-avg", "wup-max", "wup-max-rel", 0.9]


def path(name):
    return DATA / "documents" / f"{name}.jsonl.gz"


@cache
def load(name):
    with gzip.open(path(name)) as file:
        return [json.loads(line) for line in file]


def learned(documents, reviews=(), **options):
    learner = FactLearner(**options)
    learner.update(documents)
    learner.update(reviews, reviewed=True)
    return learner


def score(learner, test="test_input"):
    with TemporaryDirectory() as folder:
        inferred = Path(folder, "inferred.jsonl")
        answers = learner.infer(load(test), min_probability=0.01)
        inferred.write_text("".join(json.dumps(answer._asdict()) + "\n" for answer in answers))
        return runpy.run_path(DATA.parent / "tools/score.py")["facts"](inferred, path(test), path("test_truth"))


def cells(*runs):
    return [f"{mean(run[name] for run in runs):.3f}" for name in SCORES]


def defaults():
    extracted, truth = load("stream") + load("review_input"), load("review_truth")
    header("Learned from", *SCORES.values())
    row("`stream`", *cells(score(learned(load("stream")))))
    row("`hidden30_stream`", *cells(score(learned(load("hidden30_stream")), "hidden30_test_input")))
    row("`stream` and the first 25 reviews", *cells(score(learned(extracted, truth[:25]))))
    drawn = (Random(seed).sample(truth, 25) for seed in range(5))
    row("`stream` and 25 random reviews, mean of 5", *cells(*(score(learned(extracted, some)) for some in drawn)))
    picked = worth_reviewing(Reasoner(learned(extracted).program), learned(load("review_input")).store, 25)
    chosen = [document for document in truth if document["id"] in {one["document"] for one in picked}]
    row("`stream` and the 25 reviews that `review` picks", *cells(score(learned(extracted, chosen))))
    row("`stream` and 500 reviews", *cells(score(learned(extracted, truth))))


def schemes():
    header("Options", *SCORES.values())
    others = [{"heads": "rarer"}, {"top_per_head": 10}, {"weights": "wup-avg", "top_per_head": 10}]
    for options in [*({"weights": scheme} for scheme in SCHEMES), *others]:
        flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
        row(f"`{flags}`", *cells(score(learned(load("stream"), **options))))


def prior():
    header("Documents", "Prior", *SCORES.values())
    for size, draws in ((10, 10), (100, 5), (3052, 1)):
        samples = [Random(seed).sample(load("stream"), size) for seed in range(draws)]
        row(f"{size:,}", "WordNet", *cells(*(score(learned(sample)) for sample in samples)))
        with patch("rulestream.ontology.wordnet.is_set_up", return_value=False):
            row(f"{size:,}", "neutral", *cells(*(score(learned(sample)) for sample in samples)))


def main():
    for table in (defaults, schemes, prior):
        table()
        print()


if __name__ == "__main__":
    main()
