"""Link prediction: accuracy and time on four graphs, known worlds, exact counts, and memory on free text."""

import gzip
import json
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import COMMAND, DATA, header, measured, ms, process, row, timed, times
from rulestream import GraphLearner, Model

GRAPHS, SCORE = DATA / "graphs", DATA.parent / "tools/score.py"
WORLDS, WORLD_SEEDS = SCORE.with_name("worlds.py"), (31, 32)
# Stated, not measured here: AnyBURL 23-1 after 100 s (10 s on the two small graphs), and AMIE 3.5, on two cores.
ANYBURL_MRR = {"umls": 0.951, "codex-s": 0.439, "wn18rr": 0.495, "fb15k-237": 0.314}
ANYBURL_SECONDS = {"umls": 10, "codex-s": 10, "wn18rr": 100, "fb15k-237": 100}
AMIE_SECONDS = 21
BANDS = 0.1, 0.3, 0.6


def cost(wall, processor, gigabytes):
    return f"{wall:.1f} s ({processor:.1f} s of CPU), {gigabytes:.2f} GB"


def accuracy(folder):
    header("Graph", "MRR", "Hits@10", "AnyBURL's MRR", "Learning", "Share of AnyBURL's time", "All test questions")
    questions, answers = folder / "questions.jsonl", folder / "answers.jsonl"
    for name, peer in ANYBURL_MRR.items():
        model = folder / f"{name}.db"
        learning = measured("learn", model, GRAPHS / name / "train.tsv.gz", "--format", "triples")
        questions.write_bytes(process(sys.executable, SCORE, "queries", GRAPHS / name))
        with answers.open("wb") as output:
            options = "--min-probability", 0, "--limit", 200, "--output", "jsonl"
            asking = measured("query", model, "--batch", questions, *options, output=output)
        scores = json.loads(process(sys.executable, SCORE, "ranks", answers, GRAPHS / name))
        share = f"{learning[0] / ANYBURL_SECONDS[name]:.2f}"
        row(name, f"{scores['mrr']:.3f}", f"{scores['hits_at_10']:.3f}", peer, cost(*learning), share, cost(*asking))


def scored(name, answers, truth, folder):
    path = folder / "answers.jsonl"
    path.write_text("".join(json.dumps(answer) + "\n" for answer in answers.head(None)))
    return json.loads(process(sys.executable, SCORE, name, path, truth))


def triples_in(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return [line.rstrip("\n").split("\t") for line in file]


def calibration(folder):
    """On the models of `accuracy`. The facts of the validation and test files are those known to be missing."""
    header("Graph", *(f"Answers from {low}: claimed, true" for low in BANDS))
    for name in ("umls", "codex-s"):
        missing = {tuple(fact) for part in ("valid", "test") for fact in triples_in(GRAPHS / name / f"{part}.tsv.gz")}
        answers = Model(folder / f"{name}.db").query(min_probability=BANDS[0])
        claimed, true = np.array(answers["probability"]), np.array([answer[1:4] in missing for answer in answers])
        bands = (np.digitize(claimed, BANDS) == number + 1 for number in range(len(BANDS)))
        row(name, *(f"{claimed[band].mean():.2f}, {true[band].mean():.2f} of {band.sum():,}" for band in bands))


def worlds(folder):
    def lowest(world, hidden, wrong, figure):
        figures = []
        for seed in WORLD_SEEDS:
            process(sys.executable, WORLDS, world, folder, "--hidden", hidden, "--wrong", wrong, "--seed", seed)
            learner = GraphLearner().update(triples_in(folder / "graph.tsv"))
            name, answers = ("errors", learner.check()) if wrong else ("world", learner.query(min_probability=0.02))
            figures.append(scored(name, answers, folder, folder)[figure])
        return f"{min(figures):.2f}"

    header("World", "Gain with nothing hidden", "Skill with 3% hidden", "10%", "30%", "Average precision for errors")
    for world in ("family", "places"):
        skills = (lowest(world, hidden, 0, "skill") for hidden in (0.03, 0.1, 0.3))
        row(world, lowest(world, 0, 0, "gain"), *skills, lowest(world, 0.1, 0.05, "average_precision"))


def claims(folder):
    graph = GRAPHS / "codex-s"
    files = (next(graph.glob(f"{name}.tsv*")) for name in ("valid", "valid_false", "test", "test_false"))
    learner = GraphLearner().update(triples_in(graph / "train.tsv.gz"))
    checked = learner.check([triple for file in files for triple in triples_in(file)])
    header("True and false triples", "Accuracy")
    row("codex-s", f"{scored('claims', checked, graph, folder)['accuracy']:.3f}")


def counting():
    triples = triples_in(GRAPHS / "fb15k-237/train.tsv.gz")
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
        for table in (accuracy, calibration, worlds, claims):
            table(folder)
            print()
        header("Free text", "Learning")
        row("reverb", cost(*measured("learn", folder / "reverb.db", GRAPHS / "reverb.tsv.gz", "--format", "triples")))
    print()
    counting()
