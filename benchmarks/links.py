"""Link prediction: accuracy and time on four graphs, exact counts, their update, and memory on free text."""

import gzip
import json
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import COMMAND, DATA, header, measured, ms, process, row, timed, times
from rulestream import GraphLearner

GRAPHS, SCORE = DATA / "graphs", DATA.parent / "tools/score.py"
# Stated, not measured here: AnyBURL 23-1 after 100 s (10 s on the two small graphs), and AMIE 3.5, on two cores.
ANYBURL_MRR = {"umls": 0.951, "codex-s": 0.439, "wn18rr": 0.495, "fb15k-237": 0.314}
ANYBURL_SECONDS, AMIE_SECONDS = 100, 21


def cost(wall, processor, gigabytes):
    return f"{wall:.1f} s ({processor:.1f} s of CPU), {gigabytes:.2f} GB"


def accuracy(folder):
    header("Graph", "MRR", "Hits@10", "AnyBURL's MRR", "Learning", "Share of AnyBURL's 100 s", "All test questions")
    questions, answers = folder / "questions.jsonl", folder / "answers.jsonl"
    for name, peer in ANYBURL_MRR.items():
        model = folder / f"{name}.db"
        learning = measured("learn", model, GRAPHS / name / "train.tsv.gz", "--format", "triples")
        questions.write_bytes(process(sys.executable, SCORE, "queries", GRAPHS / name))
        with answers.open("wb") as output:
            options = "--min-probability", 0, "--limit", 200, "--output", "jsonl"
            asking = measured("query", model, "--batch", questions, *options, output=output)
        scores = json.loads(process(sys.executable, SCORE, "ranks", answers, GRAPHS / name))
        share = f"{learning[0] / ANYBURL_SECONDS:.2f}"
        row(name, f"{scores['mrr']:.3f}", f"{scores['hits_at_10']:.3f}", peer, cost(*learning), share, cost(*asking))


def counting():
    with gzip.open(GRAPHS / "fb15k-237/train.tsv.gz", "rt") as file:
        triples = [line.rstrip("\n").split("\t") for line in file]
    random.Random(0).shuffle(triples)

    def costs(learner, new):
        """The times to read the triples and to count them."""
        return np.array([timed(learner.update, new)[0], timed(learner.counts)[0]])

    learner, fresh = GraphLearner(), GraphLearner()
    costs(learner, triples[:-9000])
    step = np.median([costs(learner, triples[start:][:1000]) for start in range(-9000, 0, 1000)], axis=0)
    again = costs(fresh, triples)
    updated, whole = learner.counts(), fresh.counts()
    assert np.array_equal(updated.keys, whole.keys)
    assert np.array_equal(updated.count, whole.count)
    header("All paths of one and two atoms in fb15k-237", "Counting", "With checking and numbering the triples")
    row("From nothing", ms(again[1]), ms(again.sum()))
    row("Share of AMIE's 21 s", f"{again[1] / AMIE_SECONDS:.2f}", f"{again.sum() / AMIE_SECONDS:.2f}")
    row("Adding 1,000 triples, with equal counts", ms(step[1]), ms(step.sum()))
    row("Faster by", times(again[1] / step[1]), times(again.sum() / step.sum()))


def main():
    with TemporaryDirectory() as name:
        folder = Path(name)
        # The first run compiles the kernels.
        process(COMMAND, "learn", folder / "warm.db", GRAPHS / "umls/valid.tsv.gz", "--format", "triples")
        process(COMMAND, "query", folder / "warm.db", "--limit", 1)
        accuracy(folder)
        print()
        header("Free text", "Learning")
        row("reverb", cost(*measured("learn", folder / "reverb.db", GRAPHS / "reverb.tsv.gz", "--format", "triples")))
    print()
    counting()
