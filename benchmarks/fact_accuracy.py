"""The tables of docs/fact-accuracy.md: `python -m benchmarks.fact_accuracy [TABLE...]`."""

import gzip
import json
import runpy
import sys
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from scipy.special import expit, logit

from benchmarks.timing import DATA, header, row
from rulestream import FactLearner
from rulestream.inference.documents import priors
from rulestream.inference.scores import average_precision
from rulestream.models.documents.reasoner import Reasoner
from rulestream.models.documents.review import worth_reviewing
from rulestream.ontology import wordnet
from rulestream.ontology.constraints import Constraint, Constraints
from rulestream.ontology.phrases import synonyms
from rulestream.rules.relational.rules import Step
from tests import worlds

SCORES = {
    "average_precision": "Average precision",
    "precision_at_1000": "Top 1,000",
    "calibration_error": "Calibration",
}
SEED, FIELDS = 11, ("subject", "predicate", "object")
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


def score(learner, test="test_input", truth="test_truth"):
    with TemporaryDirectory() as folder:
        inferred = Path(folder, "inferred.jsonl")
        answers = learner.infer(load(test), min_probability=0.01)
        inferred.write_text("".join(json.dumps(answer._asdict()) + "\n" for answer in answers))
        return runpy.run_path(DATA.parent / "tools/score.py")["facts"](inferred, path(test), path(truth))


def cells(*runs):
    return [f"{mean(run[name] for run in runs):.3f}" for name in SCORES]


def defaults():
    extracted, truth = load("stream") + load("review_input"), load("review_truth")
    header("Learned from", *SCORES.values())
    row("`stream`", *cells(score(learned(load("stream")))))
    row("`hidden30_stream`", *cells(score(learned(load("hidden30_stream")), "hidden30_test_input")))
    row("`stream` and the first 25 reviews", *cells(score(learned(extracted, truth[:25]))))
    drawn = (Random(seed).sample(truth, 25) for seed in range(3))
    row("`stream` and 25 random reviews, mean of 3", *cells(*(score(learned(extracted, some)) for some in drawn)))
    picked = worth_reviewing(Reasoner(learned(extracted).program), learned(load("review_input")).store, 25)
    chosen = [document for document in truth if document["id"] in {one["document"] for one in picked}]
    row("`stream` and the 25 reviews that `review` picks", *cells(score(learned(extracted, chosen))))
    row("`stream` and 500 reviews", *cells(score(learned(extracted, truth))))


def schemes():
    header("Options", *SCORES.values())
    others = [{"conjunctions": 0}, {"heads": "rarer"}, {"top_per_head": 10}, {"weights": "wup-avg", "top_per_head": 10}]
    for options in [*({"weights": scheme} for scheme in SCHEMES), *others]:
        flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
        row(f"`{flags}`", *cells(score(learned(load("stream"), **options))))


def generated():
    """For each world: its true facts and its stated ones, by the share hidden and the share wrong."""
    outside = runpy.run_path(DATA.parent / "tools/worlds.py")

    def one_of(name):
        parts = iter(outside[name](Random(SEED)))
        return lambda *_: next(parts)

    for name, parts in {
        "family": 100,
        "places": 40,
        "company": 60,
        "library": 60,
        "league": 60,
        "biography": 300,
    }.items():

        def extracted(hidden, wrong=0.0, name=name, parts=parts):
            return worlds.extracted(getattr(worlds, name, None) or one_of(name), parts, hidden, wrong, SEED)

        yield name, extracted


def as_documents(parts):
    return [{"id": n, "facts": [dict(zip(FIELDS, fact, strict=True)) for fact in part]} for n, part in enumerate(parts)]


def known_worlds():
    header("World", "Gain, none hidden", "Skill, 3%", "10%", "30%", "Errors")
    for name, extracted in generated():
        figures = []
        for hidden in (0, 0.03, 0.1, 0.3):
            truth, stated = extracted(hidden)
            answers = learned(as_documents(stated)).query(min_probability=0.01)
            skill = worlds.skill({answer[1:4]: answer.probability for answer in answers}, truth, stated)
            figures.append(skill if hidden else 100 * skill)
        truth, stated = extracted(0.1, 0.05)
        figures.append(errors_found(as_documents(stated), as_documents(truth)))
        row(name, *(f"{figure:.2f}" for figure in figures))


def gaps_in_one_predicate():
    whole = [("ann", "born_in", "rome"), ("rome", "located_in", "italy"), ("italy", "contains", "rome")]
    head, percents = ("ann", "citizen_of", "italy"), (5, 10, 20, 30, 50)
    streams = (as_documents(whole + [head] * (n % 100 >= percent) for n in range(500)) for percent in percents)
    header("Heads missing", *(f"{percent}%" for percent in percents))
    row("Probability", *(f"{learned(stream).query(min_probability=0)[0].probability:.2f}" for stream in streams))


def errors_found(documents, truth):
    """The average precision of `check` for the facts that the true versions lack."""
    true = {(str(one["id"]), *(fact[name] for name in FIELDS)) for one in truth for fact in one["facts"]}
    checked = learned(documents).check()
    wrong = np.array([answer[:4] not in true for answer in checked])
    return average_precision(1 - np.array(checked["probability"]), wrong, wrong.sum())


def planted_errors():
    """Some facts of the stream take another object, from their own document or from any fact of their predicate."""
    random, of_predicate = Random(SEED), defaultdict(list)
    for fact in (fact for one in load("stream") for fact in one["facts"]):
        of_predicate[fact["predicate"]].append(fact)

    def altered(fact, own):
        other = random.choice(random.choice([own, of_predicate[fact["predicate"]]]))
        is_wrong = random.random() < 0.03 and other["object"] != fact["subject"]
        return fact | {name: other[name] for name in ("object", "object_type") if is_wrong}

    documents = [one | {"facts": [altered(fact, one["facts"]) for fact in one["facts"]]} for one in load("stream")]
    header("Errors planted in", "Average precision of `check`")
    row("`stream`", f"{errors_found(documents, load('stream')):.2f}")


def with_similarity_prior(rules, plain=priors.implicit_weight):
    return expit(logit(plain(rules)) + 0.5 * np.nan_to_num(rules.wordnet - 0.6))


def openie():
    documents = defaultdict(list)
    with gzip.open(DATA / "extracted/openie.tsv.gz", "rt") as file:
        for id, _, *cells in (line.split("\t") for line in file):
            documents[id].append(dict(zip(FIELDS, cells, strict=False)))
    return [{"id": id, "facts": facts} for id, facts in documents.items()]


def recovered(documents, scored_as=str, declared=()):
    """The average precision for a hidden fifth of the facts, under the names that `scored_as` gives predicates."""
    random = Random(0)
    stated = [one | {"facts": [fact for fact in one["facts"] if random.random() > 0.2]} for one in documents]
    true, known = (
        {(one["id"], f["subject"], scored_as(f["predicate"]), f["object"]) for one in some for f in one["facts"]}
        for some in (documents, stated)
    )
    learner = learned(stated)
    learner.program = replace(learner.program, context=learner.program.context.declaring(Constraints(tuple(declared))))
    answers = reversed(learner.query(min_probability=0))
    found = {(a.document, a.subject, scored_as(a.predicate), a.object): a.probability for a in answers}
    found = {fact: probability for fact, probability in found.items() if fact not in known}
    hits = np.array([fact in true for fact in found])
    return f"{average_precision(np.array(list(found.values())), hits, len(true - known)):.4f}"


def edited(documents, edit):
    return [one | {"facts": [fact | edit(fact) for fact in one["facts"]]} for one in documents]


@cache
def hypernym(name):
    """The fourth synset from the top, above the commonest sense of a name's last word."""
    senses = wordnet.reader().synsets(name.split()[-1], "n")
    return senses[0].hypernym_paths()[0][:4][-1].name() if senses else None


def antonyms(predicates):
    for predicate in predicates:
        for word in predicate.split():
            for opposite in (other for lemma in wordnet.reader().lemmas(word) for other in lemma.antonyms()):
                if (other := predicate.replace(word, opposite.name())) in predicates:
                    yield Constraint("disjoint", Step(predicate), Step(other), declared=True)


def uses_of_wordnet():
    header("Use", "Data", "Without", "With")
    for size, draws in ((10, 5), (100, 3), (3052, 1)):
        samples, figures = [Random(seed).sample(load("stream"), size) for seed in range(draws)], []
        for prior in (priors.implicit_weight, with_similarity_prior):
            with patch.object(priors, "implicit_weight", prior):
                figures += cells(*(score(learned(sample), "review_input", "review_truth") for sample in samples))[:1]
        row("Similarity as a prior", f"{size:,} documents of `stream`", *figures)

    documents, first = openie(), {}
    predicates = {fact["predicate"] for one in documents for fact in one["facts"]}
    for one, other in sorted(synonyms(predicates)):
        first.setdefault(other, first.get(one, one))
    joined = edited(documents, lambda fact: {"predicate": first.get(fact["predicate"], fact["predicate"])})
    apart = recovered(documents, lambda predicate: first.get(predicate, predicate))
    row(f"Sharing evidence between synonyms ({len(first):,} predicates)", "OpenIE", apart, recovered(joined))
    typed = edited(documents, lambda fact: {f"{end}_type": hypernym(fact[end]) for end in ("subject", "object")})
    plain, opposites = recovered(documents), set(antonyms(predicates))
    row("Hypernyms as types", "OpenIE", plain, recovered(typed))
    row(f"Antonyms as constraints ({len(opposites):,})", "OpenIE", plain, recovered(documents, declared=opposites))


def main():
    for table in (known_worlds, gaps_in_one_predicate, planted_errors, defaults, uses_of_wordnet, schemes):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            table()
            print()


if __name__ == "__main__":
    main()
