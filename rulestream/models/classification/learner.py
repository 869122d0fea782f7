"""Learning class rules: the one recipe behind `learn --target`, `tune`, the daemon and `RuleClassifier`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rulestream.errors import RulestreamError, UsageError
from rulestream.models.classification.classifier import Classifier, Curve, precision_recall
from rulestream.models.classification.settings import ClassSettings
from rulestream.models.classification.state import ClassState
from rulestream.rules.arrays import Bools, Ints
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.fitting import fit
from rulestream.rules.classification.objective import performance
from rulestream.rules.classification.rare import fit_rare
from rulestream.rules.classification.scorecard import Scorecard
from rulestream.rules.classification.search import Parameters
from rulestream.rules.classification.tuning import Cell, Resources, tune

HELD_OUT = 0.2
HISTORIES = (1 / 2, 1 / 4, 1 / 8)
MARGIN = 0.03
"""How much better than the whole window its recent part must do, to be learned from alone."""


class TrainingSet(NamedTuple):
    """Examples in order of arrival, and the rows in each class."""

    examples: Examples
    classes: dict[str, Bools]

    def part(self, rows: Ints) -> "TrainingSet":
        return TrainingSet(self.examples[rows], {name: members[rows] for name, members in self.classes.items()})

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


@dataclass(frozen=True)
class TunedParameters:
    parameters: Parameters = field(default_factory=Parameters)
    history: float = 1.0
    """The share of the window, from its newest end, to learn from."""
    grid: Sequence[Cell] = field(default=(), compare=False)
    """The cells that it was chosen among."""


class ClassLearner(ClassSettings):
    def fit(self, training: TrainingSet, tuned: TunedParameters) -> ClassState:
        """The classifier, and its performance on held-out rows, averaged over the classes."""
        (examples, classes), budget = training.recent(tuned.history), self.budget(training)
        fitted = (self._fit_one(examples, members, tuned.parameters, budget) for members in classes.values())
        cards, results, curves = zip(*fitted, strict=True)
        means = {name: fmean(result[name] or 0 for result in results) for name in results[0]}
        return ClassState(
            cards=Classifier(dict(zip(classes, cards, strict=True))).to_json(),
            numeric=list(examples.numbers),
            text=list(examples.labels),
            held_out=means,
            curves=dict(zip(classes, curves, strict=True)),
        )

    def _fit_one(
        self, examples: Examples, members: Bools, parameters: Parameters, budget: int
    ) -> tuple[Scorecard, dict[str, float | None], Curve]:
        if self.method == "beam":
            card, probabilities, truth = fit(examples, members, parameters, budget, self.objective)
        else:
            card, probabilities, truth = fit_rare(examples, members, budget, self.min_local_support, self.min_risk)
        return (
            card,
            performance(card.flags(probabilities), truth, probabilities),
            precision_recall(probabilities, truth),
        )

    def tune(self, training: TrainingSet, resources: Resources | None = None) -> list[Cell]:
        if self.method == "rare":
            raise UsageError("the rare method has no search to tune; it chooses its threshold as it learns")
        problems = [(training.examples, members) for members in training.classes.values()]
        return tune(problems, self.budget(training), self.objective, resources or Resources(self.device))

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

    def budget(self, training: TrainingSet) -> int:
        """The rules for each class; an error if nothing can be learned."""
        if training.problem:
            raise RulestreamError(training.problem)
        if len(training.classes) > self.max_rules:
            raise UsageError(f"{len(training.classes)} classes need a rule each; raise `max_rules`")
        return self.max_rules // len(training.classes)
