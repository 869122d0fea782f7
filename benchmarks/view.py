"""Whether the default view finds planted bundles and no noise, and how often `changes` gives a false alarm."""

import csv
import random

from benchmarks.timing import DATA, header, load, row
from rulestream import AssociationLearner
from tests.transactions.shops import SIZES, rows_of, shop

SHOPS, SHUFFLES, BASKETS = 20, 100, 7500


def view(baskets):
    return AssociationLearner().update(baskets).rules()


def alarms(baskets, since):
    shuffles = (random.Random(seed).sample(baskets, BASKETS) for seed in range(SHUFFLES))
    periods = (AssociationLearner().update(shuffled).split(since) for shuffled in shuffles)
    return sum(bool(now.changes(before)) for before, now in periods)


def main():
    header("Basket sizes", "Of 25 bundles, in the first 35 rows", "Other rows", f"Empty, of {SHOPS} shops without any")
    for sizes in SIZES:
        baskets, bundles = shop(SHOPS, sizes, bundles=25)
        rows = rows_of(view(baskets), bundles)
        empty = sum(not len(view(shop(seed, sizes)[0])) for seed in range(SHOPS))
        row(sizes, len(set(rows[:35]) - {None}), rows.count(None), empty)
    print()
    header(f"Alarms in {SHUFFLES} shuffles of {BASKETS:,} baskets", "Between the halves", "In the last tenth")
    with (DATA / "baskets" / "groceries.csv").open() as file:
        shops = {"groceries": list(csv.reader(file)), "retail": load("retail")}
    for name, baskets in shops.items():
        row(name, alarms(baskets, None), alarms(baskets, BASKETS // 10))
