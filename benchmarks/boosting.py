"""Class rules on their defaults beside tuned gradient boosting, on a table of yours.

    python -m benchmarks.boosting FILE.csv TARGET [COLUMN TO DROP]...

Both learn from the same 70% of the rows. The figure is F1 on the rest: of the rarer of two classes, or else the mean.
"""

import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import StratifiedKFold, train_test_split

import rulestream
from benchmarks.timing import row
from rulestream.rules.classification.objective import Objective

DEPTHS, LEAF_ROWS, MOST_TREES, FOLDS = (1, 2, 4, 6), (5, 30), 250, 3


def by_rules(train, test, target):
    with TemporaryDirectory() as folder:
        for name, table in ("train", train), ("test", test):
            table.to_csv(Path(folder, name), index=False)
        model = rulestream.open(Path(folder, "m.db"))
        model.learn(Path(folder, "train"), format="table", target=target, max_itemsets=10_000)
        return np.mean(model.evaluate(Path(folder, "test"))["f1"]), len(model.rules())


def by_boosting(features, classes, train, test):
    """Depth, leaf size, the number of trees and the threshold are chosen by cross-validation on the training rows."""

    def booster(depth, leaf_rows, trees):
        return HistGradientBoostingClassifier(
            max_depth=depth, min_samples_leaf=leaf_rows, max_iter=trees, early_stopping=False
        )

    x, y, results = features.loc[train], classes[train], {}
    for cell in product(DEPTHS, LEAF_ROWS):
        staged = np.zeros((MOST_TREES, len(y), y.max() + 1))
        for learned, held_out in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(x, y):
            fitted = booster(*cell, MOST_TREES).fit(x.iloc[learned], y[learned])
            staged[:, held_out] = list(fitted.staged_predict_proba(x.iloc[held_out]))
        results |= {(*cell, trees): staged[trees - 1].copy() for trees in range(10, MOST_TREES + 1, 20)}
    best = min(results, key=lambda cell: log_loss(y, results[cell]))
    probabilities = booster(*best).fit(x, y).predict_proba(features.loc[test])
    if y.max() > 1:
        return f1_score(classes[test], probabilities.argmax(axis=1), average="macro")
    threshold = Objective().threshold(results[best][:, 1], y == 1, np.ones(len(y)))
    return f1_score(classes[test], probabilities[:, 1] >= threshold)


def as_feature(cells):
    """Boosting gets the cleaning that a person would give: numbers as numbers, and no column of unique text."""
    numbers = pandas.to_numeric(cells, errors="coerce")
    if numbers.count() > 0.95 * cells.count():
        return numbers
    return cells.astype("category") if cells.nunique() < min(255, cells.count() / 2) else cells.isna()


def main(path, target, *dropped):
    table = pandas.read_csv(path, dtype=str).drop(columns=list(dropped)).dropna(subset=target).reset_index(drop=True)
    names = list(table[target].value_counts().index)
    classes = table[target].map(names.index).to_numpy()
    train, test = train_test_split(table.index, test_size=0.3, stratify=classes, random_state=0)
    ours, rules = by_rules(table.loc[train], table.loc[test], f"{target}={names[1]}" if len(names) == 2 else target)
    theirs = by_boosting(table.drop(columns=target).apply(as_feature), classes, train, test)
    row(Path(path).stem, f"{len(table):,}", str(len(names)), str(rules), f"{ours:.3f}", f"{theirs:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
