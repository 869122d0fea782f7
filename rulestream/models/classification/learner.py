"""Learning class rules: the one recipe behind `learn --target`, `tune`, the daemon and `RuleClassifier`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rulestream.errors import RulestreamError, UsageError
from rulestream.models.classification.classifier import Classifier
from rulestream.models.classification.settings import ClassSettings
from rulestream.models.classification.state import ClassState
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.classification.copies import as_evidence
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.fitting import fit_rules, styles_for
from rulestream.rules.classification.leaks import likely_leaks
from rulestream.rules.classification.objective import performance, precision_recall
from rulestream.rules.classification.rare import RareLimits, fit_rare
from rulestream.rules.classification.scorecard import choices, probabilities_of
from rulestream.rules.classification.screening import Reason, columns_to_leave_out, is_open, likely_codes
from rulestream.rules.classification.search import Parameters
from rulestream.rules.classification.tuning import GRID, Cell, Resources, tune
from rulestream.rules.classification.validation import Fit, cross_validate
from rulestream.rules.classification.weighing import Outcomes
from rulestream.stream.values.names import column_name

HELD_OUT = 0.2
HISTORIES = (1 / 2, 1 / 4, 1 / 8)
MARGIN = 0.03
"""How much better than the whole window its recent part must do, to be learned from alone."""
MOST_SEEN = 10_000
"""A column with more values is expected to bring new ones, and they are not reported."""


class TrainingSet(NamedTuple):
    """Examples in order of arrival, and the rows in each class that is to have rules."""

    examples: Examples
    classes: dict[str, Bools]
    other: str | None = None
    """The name of the rest, where one class of two has the rules."""
    weights: Floats | None = None

    def part(self, rows: Ints) -> "TrainingSet":
        classes = {name: members[rows] for name, members in self.classes.items()}
        return TrainingSet(
            self.examples[rows], classes, self.other, None if self.weights is None else self.weights[rows]
        )

    def recent(self, share: float) -> "TrainingSet":
        """The last part, unless that lacks a class."""
        part = self if share == 1 else self.part(np.arange(int(self.examples.size * (1 - share)), self.examples.size))
        return self if part.problem else part

    @property
    def problem(self) -> str | None:
        """Why nothing can be learned, if so."""
        for name, members in self.classes.items():
            if members.all() or not members.any():
                return f"{'every' if members.any() else 'no'} record has {name}, so there is nothing to tell apart"
        return None if self.classes else "no record has a class"

    @property
    def outcomes(self) -> Outcomes:
        members = np.array(list(self.classes.values()))
        classes = members[0].astype(np.int64) if len(members) == 1 else members.argmax(axis=0)
        return Outcomes(classes, np.ones(len(classes)) if self.weights is None else self.weights, max(len(members), 2))


@dataclass(frozen=True)
class TunedParameters:
    parameters: Parameters = field(default_factory=Parameters)
    history: float = 1.0
    """The share of the window, from its newest end, to learn from."""
    grid: Sequence[Cell] = field(default=(), compare=False)
    """The cells that it was chosen among."""


class ClassLearner(ClassSettings):
    def fit(self, training: TrainingSet, tuned: TunedParameters, costs: Floats | None = None) -> ClassState:
        """The classifier, and its held-out figures. `costs` weigh the classes, in place of the objective."""
        self.check(training)
        training = training.recent(tuned.history)
        examples, outcomes, left_out = self._evidence(training)
        method = self._method(tuned.parameters, outcomes)
        validated = cross_validate(method, examples, outcomes)
        if costs is not None:
            validated = validated.shifted(np.log(costs[outcomes.heads] / costs[0]))
        if self.method == "beam" and (costs is None or self.min_recall):
            validated = validated.with_threshold(self.objective, examples, outcomes)

        (held_out, weights, _), probabilities = validated.outcomes, probabilities_of(validated.scores)
        chosen, cards, by_class, curves = choices(validated.cards, probabilities), {}, {}, {}
        for number, (name, members) in enumerate(training.classes.items()):
            truth = held_out == outcomes.heads[number]
            cards[name] = validated.cards[number].counted(training.examples, members)
            by_class[name] = performance(chosen == number, truth, probabilities[number], weights)
            curves[name] = precision_recall(probabilities[number], truth, weights)
        means = {figure: fmean(scores[figure] or 0 for scores in by_class.values()) for figure in by_class[name]}

        kinds = Classifier(cards).kinds
        return ClassState(
            **Classifier(cards, training.other, _seen(examples, kinds)).to_json(),
            numeric=[column for column in training.examples.numbers if column not in examples.dates],
            text=sorted(training.examples.labels.keys() | examples.dates),
            held_out=means,
            by_class=by_class,
            curves=curves,
            left_out=left_out,
            leaks=likely_leaks(method, examples, outcomes, validated.cards) if kinds else [],
            codes=likely_codes(examples, Classifier(cards).conditions),
        )

    def _evidence(self, training: TrainingSet) -> tuple[Examples, Outcomes, dict[str, Reason]]:
        """What rules are fitted to, and the columns that are left out of it."""
        used, distinct = set(map(column_name, self.use or ())), as_evidence(training.examples, training.outcomes)
        left_out = {c: why for c, why in columns_to_leave_out(*distinct).items() if column_name(c) not in used}
        if left_out:  # rows may differ in nothing else
            distinct = as_evidence(training.examples.without(left_out), training.outcomes)
        return *distinct, left_out

    def _method(self, parameters: Parameters, outcomes: Outcomes) -> Fit:
        most_rules = self.most_rules(outcomes.class_count)
        if self.method == "rare":
            return partial(
                fit_rare, limits=RareLimits(most_rules, self.max_length, self.min_local_support, self.min_risk)
            )
        styles = styles_for(outcomes, parameters, self.max_length)
        return partial(fit_rules, parameters=parameters, most_rules=most_rules, styles=styles)

    def tune(self, training: TrainingSet, resources: Resources | None = None) -> list[Cell]:
        if self.method == "rare":
            raise UsageError("the rare method has no search to tune; it chooses its threshold as it learns")
        self.check(training)
        examples, outcomes, _ = self._evidence(training)
        problems = [(examples, outcomes.classes == head) for head in outcomes.heads]
        grid = [cell for cell in GRID if cell.length <= (self.max_length or cell.length)]
        most_rules = self.most_rules(len(problems)) // len(problems)
        return tune(problems, most_rules, self.objective, resources or Resources(self.device), grid)

    def retune(
        self, training: TrainingSet, current: TunedParameters, advance: Callable[[float], None] = lambda _: None
    ) -> tuple[TunedParameters, float] | None:
        """Tune on the older records, and change only for what does better on the newest.

        Returns the winner and its score, or None if either part lacks a class.
        """
        size = training.examples.size
        older, newest = map(training.part, np.split(np.arange(size), [int(size * (1 - HELD_OUT))]))
        if older.problem or newest.problem:
            return None

        @cache
        def score(tuned: TunedParameters) -> float:
            advance(0)
            chosen = self.fit(older, tuned).classifier.classify(newest.examples)[1]
            return fmean(self.objective.of(chosen == n, rows) for n, rows in enumerate(newest.classes.values()))

        grid = self.tune(older.recent(current.history), Resources(self.device, advance))
        best = max(current, replace(current, parameters=grid[0].parameters), key=score)  # a tie keeps the first
        whole = replace(best, history=1.0)
        recent = max((replace(best, history=history) for history in HISTORIES), key=score)
        best = recent if score(recent) > score(whole) + MARGIN else whole
        return replace(max(current, best, key=score), grid=grid), max(score(current), score(best))

    def check(self, training: TrainingSet) -> None:
        """Raise an error if nothing can be learned."""
        if training.problem:
            raise RulestreamError(training.problem)
        if len(training.classes) > self.most_rules(len(training.classes)):
            raise UsageError(f"{len(training.classes)} classes need a rule each; raise `max_rules`")


def _seen(examples: Examples, kinds: Mapping[str, str]) -> dict[str, list[str]]:
    """The labels in each tested column. There is no list where new ones are expected, or where numbers would be."""
    seen = {}
    for column, kind in kinds.items():
        labels = examples.labels_in(column)
        values = [labels.values[code] for code in np.flatnonzero(labels.counts())]
        is_closed = len(values) <= MOST_SEEN and not is_open(labels.counts())
        if kind != "item" and is_closed and not (kind == "text" and column in examples.numbers):
            seen[column] = sorted(values)
    return seen
