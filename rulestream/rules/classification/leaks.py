"""Finding the columns that give the class away, as one does that is filled in after the outcome."""

from collections.abc import Collection, Iterable

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.rules.classification.bins import BinnedTable
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.objective import Objective
from rulestream.rules.classification.scorecard import choices, probabilities_of
from rulestream.rules.classification.validation import Fit
from rulestream.rules.classification.weighing import Outcomes

SUSPECT_F1, CERTAIN_F1 = 0.9, 0.99
ERROR_RATIO = 3
"""Between those two, a column is named if all the others together have this many times its error."""
MOST_SUSPECTS = 5


def likely_leaks(fit: Fit, examples: Examples, outcomes: Outcomes, items: Iterable[str]) -> dict[str, float]:
    """The columns, or those of these items, that nearly decide the class alone, each with the F1 that it reaches."""
    table, ceilings = BinnedTable(examples, outcomes.classes, items), dict[str, float]()
    for feature, codes in zip(table.features, table.by_feature.astype(np.intp), strict=True):
        cells = np.bincount(
            codes * outcomes.class_count + outcomes.classes, outcomes.weights, feature.bins * outcomes.class_count
        )
        if (ceiling := _f1(cells.reshape(-1, outcomes.class_count).argmax(axis=1)[codes], outcomes)) >= SUSPECT_F1:
            ceilings[feature.subject.column] = ceiling

    def f1_without(names: Collection[str]) -> float:
        cards = fit(examples.without(names), outcomes)[0]
        chosen = choices(cards, probabilities_of(np.array([card.apply(examples)[0] for card in cards])))
        return _f1(chosen + (len(cards) == 1), outcomes)

    everything, likeliest = {*examples.columns, *examples.items}, sorted(ceilings, key=lambda name: -ceilings[name])
    alone = {name: f1_without(everything - {name}) for name in likeliest[:MOST_SUSPECTS]}
    suspects = {name: f1 for name, f1 in alone.items() if f1 >= SUSPECT_F1}
    if min(suspects.values(), default=1) >= CERTAIN_F1:
        return suspects
    least = min(CERTAIN_F1, 1 - (1 - f1_without(suspects)) / ERROR_RATIO)
    return {name: f1 for name, f1 in suspects.items() if f1 >= least}


def _f1(chosen: Ints, outcomes: Outcomes) -> float:
    """That of the rarer of two classes, or the mean of several."""
    scores = [Objective().of(chosen == n, outcomes.classes == n, outcomes.weights) for n in range(outcomes.class_count)]
    return min(scores) if outcomes.class_count == 2 else float(np.mean(scores))
