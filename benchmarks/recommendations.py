"""Hit rate at 10 beside EASE's on the same questions, and what the weights and the answers cost."""

import csv
import gzip
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import rulestream
from benchmarks.timing import COMMAND, DATA, best, header, load, measured, ms, process, row, timed, times
from rulestream import AssociationLearner

EASE = {"groceries": 0.412, "retail": 0.286, "completejourney": 0.132, "online_retail": 0.315}
"""Dense, on the 10,000 most popular items, at the best of the penalties 30, 300 and 3,000 on these same questions."""


def baskets_of(name):
    if name == "groceries":
        return list(csv.reader((DATA / "baskets/groceries.csv").read_text().splitlines()))
    if name != "online_retail":
        return load(name)
    invoices = {}
    with gzip.open(DATA / "baskets/online_retail.csv.gz", "rt") as file:
        for line in csv.DictReader(file):
            if float(line["Quantity"]) > 0:
                invoices.setdefault(line["InvoiceNo"], []).append(line["StockCode"])
    return list(invoices.values())


def split(baskets):
    """The first four fifths, and up to 5,000 later baskets, each as its other items and a hidden one."""
    rng, cut = random.Random(0), len(baskets) * 4 // 5
    later = [items for basket in baskets[cut:] if len(items := sorted(set(basket))) > 1]
    asked = [(items, rng.choice(items)) for items in rng.sample(later, min(5000, len(later)))]
    return baskets[:cut], [([item for item in items if item != hidden], hidden) for items, hidden in asked]


def hit_rate(recommender, questions):
    return sum(hidden in recommender.recommend(items)["item"] for items, hidden in questions) / len(questions)


def main():
    numpy, _ = best(process, sys.executable, "-c", "import numpy", repeats=20)
    AssociationLearner().update([["a", "b"]]).recommend("a")
    header(
        "Set", "EASE", "Ours", "Ratio", "Fit", "An answer", "From a file", "The command, against numpy", "Its memory"
    )
    for name, ease in EASE.items():
        learned, questions = split(baskets_of(name))
        learner = AssociationLearner().update(learned)
        fit, _ = timed(learner.recommend, [])
        seconds, rate = timed(hit_rate, learner, questions)
        with TemporaryDirectory() as folder:
            learner.save(path := Path(folder, "model.db"))
            from_file, _ = timed(hit_rate, rulestream.open(path), questions)
            command, _ = best(process, COMMAND, "recommend", path, learned[0][0], repeats=10)
            gigabytes = measured("recommend", path, learned[0][0])[2]
        costs = ms(fit), ms(seconds / len(questions)), ms(from_file / len(questions)), times(command / numpy)
        row(name, ease, f"{rate:.3f}", f"{rate / ease:.2f}", *costs, f"{gigabytes * 1024:.0f} MB")
