"""Class rules as a scikit-learn estimator."""

from dataclasses import replace
from os import PathLike
from typing import Any, Literal, Self

import numpy as np

from rulestream.errors import UsageError
from rulestream.models.arguments import from_parameters
from rulestream.models.association.input import table_cells
from rulestream.models.classification.classifier import Classifier
from rulestream.models.classification.learner import ClassLearner, TrainingSet, TunedParameters
from rulestream.models.classification.settings import ClassSettings
from rulestream.models.classification.targets import examples_of
from rulestream.models.saving import non_defaults, save
from rulestream.rules.arrays import Floats
from rulestream.rules.classification.devices import Device
from rulestream.rules.classification.examples import Examples
from rulestream.stream.batches import table_batch
from rulestream.stream.values.names import column_name
from rulestream.stream.values.numbers import NumberReader

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import check_consistent_length, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("RuleClassifier needs scikit-learn: pip install scikit-learn") from error


class RuleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A few weighted rules, found by beam search. `fit` tunes the search, unless `tune` is false.

    X is an array of numbers, a sparse matrix, or a data frame whose columns may hold text and missing values. Of two
    classes, the rules are for `positive`, by default the rarer. `predict` flags it from the probability that is best
    for the objective, which is seldom one half. The other parameters are the settings of `rulestream learn`.

    After `fit`, `rules_` lists the rules, `best_params_` has m, beam and length, and `grid_` every cell's score.
    """

    def __init__(
        self,
        *,
        positive: Any = None,
        tune: bool = True,
        method: Literal["beam", "rare"] = ClassSettings.method,
        max_rules: int = ClassSettings.max_rules,
        beta: float = ClassSettings.beta,
        min_recall: float | None = None,
        device: Device = ClassSettings.device,
    ) -> None:
        self.positive, self.tune, self.method, self.max_rules = positive, tune, method, max_rules
        self.beta, self.min_recall, self.device = beta, min_recall, device

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        if y is None:
            raise ValueError("RuleClassifier requires y to be passed, but the target y is None")
        self._target = str(getattr(y, "name", None) or "class")
        examples, y = self._examples(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(np.empty(examples.size), y)
        check_classification_targets(y)
        self.classes_, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            raise ValueError("y has only one class, so there is nothing to tell apart")
        wanted = list(range(len(sizes)))
        if len(sizes) == 2:
            if self.positive is not None and self.positive not in list(self.classes_):
                raise UsageError(f"`positive` is one of y's classes, {self.classes_.tolist()}; not {self.positive!r}")
            wanted = [int(sizes[1] <= sizes[0]) if self.positive is None else list(self.classes_).index(self.positive)]
        training = TrainingSet(examples, {str(self.classes_[code]): codes == code for code in wanted})
        learner = from_parameters(ClassLearner, self.get_params())
        cells = learner.tune(training) if self.tune and self.method == "beam" else []
        tuned = TunedParameters(cells[0].parameters) if cells else TunedParameters()
        self._state = replace(learner.fit(training, tuned), refit_from=examples.size)
        self.classifier_, self.performance_ = self._state.classifier, self._state.held_out
        self.best_params_, self.grid_ = tuned.parameters._asdict(), [cell.as_row() for cell in cells]
        self.rules_, self._wanted = self.classifier_.rules(), wanted
        return self

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        probabilities = self._classify(X)[0]
        if len(self._wanted) > 1:
            return np.asarray(probabilities)
        both = [1 - probabilities, probabilities] if self._wanted == [1] else [probabilities, 1 - probabilities]
        return np.column_stack(both)

    def predict(self, X: Any) -> Any:  # noqa: N803
        chosen = self._classify(X)[1]
        return self.classes_[np.array([*self._wanted, 1 - self._wanted[0]])[chosen]]

    def explain(self, X: Any) -> list[str]:  # noqa: N803
        """The deciding rule for each row."""
        return list(self._classify(X)[2])

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model's file for rows of a table, whose class is in the column of y's name, or else `class`.

        The rows are not saved. If the model goes on learning, these rules stand until it has as many rows again.
        """
        check_is_fitted(self)
        column, cards = column_name(self._target), {}
        for name, card in self.classifier_.cards.items():
            rules = [
                rule._replace(conditions=[test._replace(column=column_name(test.column)) for test in rule.conditions])
                for rule in card.rules
            ]
            cards[f"{column}={name}"] = replace(card, rules=rules, complete=list(map(column_name, card.complete)))
        state = replace(
            self._state,
            cards=Classifier(cards).to_json(),
            numeric=list(map(column_name, self._state.numeric)),
            text=list(map(column_name, self._state.text)),
            curves=dict(zip(cards, (self._state.curves or {}).values(), strict=True)),
        )
        target = column if len(cards) > 1 else next(iter(cards))
        settings = from_parameters(ClassSettings, self.get_params())
        save(path, non_defaults(settings, format="table", target=target), 0, state.save)

    def _classify(self, data: Any) -> Any:
        check_is_fitted(self)
        return self.classifier_.classify(self._examples(data, reset=False))

    def _examples(self, data: Any, reset: bool) -> Examples:
        if columns := table_cells(data):
            validate_data(self, data, reset=reset, skip_check_array=True)
            cells = [
                _as_numbers(cells, None if reset else name in self._state.numeric) for name, cells in columns.items()
            ]
        else:
            matrix = validate_data(
                self, data, reset=reset, accept_sparse="csc", dtype=np.float64, ensure_all_finite="allow-nan"
            )
            cells = [column if isinstance(matrix, np.ndarray) else column.toarray().ravel() for column in matrix.T]
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(len(cells))])
        batch = table_batch(dict(zip(names, cells, strict=True)), np.zeros(len(cells[0]), np.int64))
        return examples_of(batch, table=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _as_numbers(cells: Any, is_numeric: bool | None) -> Any:
    """Numbers that are written as text, in a column known to be numeric, or else in one that holds nothing else."""
    if is_numeric is False or isinstance(cells, np.ndarray):
        return cells
    read, texts = NumberReader(), {cell for cell in cells if isinstance(cell, str) and cell.strip()}
    read.detect_mark(texts, ",")
    numbers = {text: read(text) for text in texts}
    if is_numeric is None and None in numbers.values():
        return cells
    values = (numbers.get(cell) if isinstance(cell, str) else cell for cell in cells)
    return np.array([value if isinstance(value, float) else np.nan for value in values]) if texts else cells
