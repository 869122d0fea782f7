"""From rows to weighted rules: covering proposes some, and a selection refines them and adds its own."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.rules.classification.bins import BinnedTable
from rulestream.rules.classification.bitmaps import build_bitmaps, telling_items
from rulestream.rules.classification.cpu import CpuBackend
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.scorecard import Scorecard
from rulestream.rules.classification.screening import telling_columns, telling_sums
from rulestream.rules.classification.search import NONE, Parameters, cover, fits_of
from rulestream.rules.classification.selection import Seed, Selection, Style
from rulestream.rules.classification.weighing import Outcomes

STRICTNESS = (0, 2, 5, 10)
"""The rises in the price of a condition among which held-out rows choose."""
MOST_SEARCHED = 100_000
"""Rules are sought in about so many rows. Only the commoner classes are thinned."""
MOST_FEATURES = 100
"""A rule may gain the columns or items that covering used, and so many that the classes differ most in."""
USUAL_CONDITIONS = 4
MANY_WEAK_CAUSES = Style(most_conditions=1, penalty=4.0, discount=3.0, fee=0.2, against=0.0)
FEW_ROWS = 2000
"""With fewer rows outside the commonest class, conjunctions are easily chance, so single conditions are tried too."""


def styles_for(outcomes: Outcomes, parameters: Parameters, most_conditions: int | None) -> list[Style]:
    usual = Style(most_conditions or max(USUAL_CONDITIONS, parameters.length))
    return [usual, MANY_WEAK_CAUSES] if outcomes.minority < FEW_ROWS else [usual]


def fit_rules(
    examples: Examples, outcomes: Outcomes, parameters: Parameters, most_rules: int, styles: Sequence[Style]
) -> list[list[Scorecard]]:
    """The cards of each style at each strictness, and last those with no rule."""
    most_conditions, rows = max(style.most_conditions for style in styles), _sample(outcomes.classes)
    shifts = np.log(np.maximum(outcomes.sizes, 1e-9) / np.maximum(outcomes.part(rows).sizes, 1e-9))
    examples, outcomes = examples[rows], outcomes.part(rows)
    parameters = parameters._replace(length=min(parameters.length, most_conditions))
    seeds = list(_seeds(examples, outcomes, parameters, most_rules))
    examples = _narrowed(examples, outcomes, seeds)
    sums = telling_sums(examples, outcomes) if most_conditions > 1 else []
    table = BinnedTable(examples, outcomes.classes, examples.items, sums)

    def versions() -> Iterator[list[Scorecard]]:
        for style in styles:
            selection = Selection(table, outcomes, style)
            selection.select(seeds, most_rules if table.features else 0)
            for strictness in STRICTNESS:
                selection.simplify(strictness)
                yield selection.scorecards()
        yield Selection(table, outcomes, styles[0]).scorecards()

    shifts = shifts[outcomes.heads] - shifts[0]
    return [[card.rescaled(shift, 1) for card, shift in zip(cards, shifts, strict=True)] for cards in versions()]


def _narrowed(examples: Examples, outcomes: Outcomes, seeds: Sequence[Seed]) -> Examples:
    kept = {test.column for _, conditions in seeds for test in conditions}
    kept.update(telling_columns(examples, outcomes, MOST_FEATURES))
    for head in outcomes.heads:
        telling = telling_items(examples, outcomes.classes == head, np.ones(examples.size, np.bool_))
        kept.update(telling[: MOST_FEATURES // len(outcomes.heads)])
    return examples.without({*examples.columns, *examples.items} - kept)


def _sample(classes: Ints) -> Ints:
    """Thinning a class changes only its base in a logistic regression, and by a known amount."""
    sizes = np.bincount(classes)
    ascending = np.sort(sizes)
    most = max((MOST_SEARCHED - ascending[:place].sum()) / (len(sizes) - place) for place in range(len(sizes)))
    draws = np.random.default_rng(0).random(len(classes))
    return np.flatnonzero(draws * sizes[classes] <= most)


def _seeds(examples: Examples, outcomes: Outcomes, parameters: Parameters, most_rules: int) -> Iterator[Seed]:
    """The rules that covering finds for each class, at m and around it."""
    fits = fits_of(1, [parameters._replace(m=parameters.m * factor) for factor in (1 / 4, 1, 4)])
    for head in outcomes.heads:
        bitmaps, (conditions,) = build_bitmaps(examples, outcomes.classes == head, [np.ones(examples.size, np.bool_)])
        for side in (bitmaps, bitmaps.flipped()) if outcomes.class_count == 2 else (bitmaps,):
            found = cover(CpuBackend(side, fits), fits, -(-most_rules // outcomes.class_count)).rules
            for rule in np.unique(found.reshape(-1, parameters.length), axis=0).tolist():
                tests = [conditions[number] for number in rule if number != NONE]
                if tests:  # one bound on a date at most, as refining allows no short period
                    yield head, list({test.column if test.kind == "date" else test: test for test in tests}.values())
