"""Finding the columns that give the class away, as one does that is filled in after the outcome."""

from collections.abc import Collection, Sequence

import numpy as np

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.classification.bins import BinnedTable
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.objective import Objective
from rulestream.rules.classification.refining import MISSING
from rulestream.rules.classification.scorecard import Scorecard, choices, probabilities_of
from rulestream.rules.classification.validation import Fit
from rulestream.rules.classification.weighing import Outcomes

SUSPECT_F1, CERTAIN_F1 = 0.9, 0.99
"""What a column reaches alone, to be looked into, and to be named whatever the others can do."""
PURITY, PURE_ROWS, PURE_SHARE = 0.99, 10, 0.4
"""A column is also looked into if values that have one class hold this share of those outside the commonest class."""
ERROR_RATIO, DATE_ERROR_RATIO, ERROR_MARGIN = 2, 1.5, 0.01
"""A suspect, or any date, is named if the rules err this much more without it."""
MOST_SUSPECTS = 5


def likely_leaks(fit: Fit, examples: Examples, outcomes: Outcomes, cards: Sequence[Scorecard]) -> list[str]:
    """The columns or items that give the class away. The `cards` were fitted to all of them."""
    tested = {test.column: test.kind for card in cards for rule in card.rules for test in rule.conditions}

    def f1_of(cards: Sequence[Scorecard]) -> float:
        chosen = choices(cards, probabilities_of(np.array([card.apply(examples)[0] for card in cards])))
        return _f1(chosen + (len(cards) == 1), outcomes)

    def f1_without(names: Collection[str]) -> float:
        return f1_of(fit(examples.without(names), outcomes)[0])

    def is_missed(names: Collection[str], ratio: float = ERROR_RATIO) -> bool:
        return bool(names) and 1 - f1_without(names) >= ratio * (1 - f1_of(cards)) + ERROR_MARGIN

    table = BinnedTable(examples, outcomes.classes, [name for name, kind in tested.items() if kind == "item"])
    ceilings, pure = dict[str, float](), []
    for feature, codes in zip(table.features, table.by_feature, strict=True):
        cells = outcomes.by_code(codes)
        if (ceiling := _f1(cells.argmax(axis=1)[codes], outcomes)) >= SUSPECT_F1:
            ceilings[feature.subject.column] = ceiling
        if _is_pure(cells if feature.subject.kind == "text" else np.array([cells[MISSING], cells[1:].sum(axis=0)])):
            pure.append(feature.subject.column)

    everything, likeliest = {*examples.columns, *examples.items}, sorted(ceilings, key=lambda name: -ceilings[name])
    alone = {name: f1_without(everything - {name}) for name in likeliest[:MOST_SUSPECTS]}
    if certain := [name for name, score in alone.items() if score >= CERTAIN_F1]:
        return certain
    if is_missed(suspects := sorted({*pure, *(name for name, score in alone.items() if score >= SUSPECT_F1)})):
        return suspects
    # The date on which a case was closed may tell nothing alone, and everything beside that on which it was due.
    dates = [name for name, kind in tested.items() if kind == "date"]
    return [name for name in dates[:MOST_SUSPECTS] if is_missed([name], DATE_ERROR_RATIO)]


def _is_pure(cells: Floats) -> bool:
    """`cells` has the rows of each value in each class."""
    sizes, rarer = cells.sum(axis=1), np.delete(cells, cells.sum(axis=0).argmax(), axis=1)
    is_pure = (sizes >= PURE_ROWS) & (cells.max(axis=1) >= PURITY * sizes)
    return bool(rarer[is_pure].sum() >= PURE_SHARE * rarer.sum())


def _f1(chosen: Ints, outcomes: Outcomes) -> float:
    """That of the rarer of two classes, or the mean of several."""
    scores = [Objective().of(chosen == n, outcomes.classes == n, outcomes.weights) for n in range(outcomes.class_count)]
    return min(scores) if outcomes.class_count == 2 else float(np.mean(scores))
