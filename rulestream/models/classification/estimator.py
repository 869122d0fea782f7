"""Class rules as a scikit-learn estimator."""

from typing import Any, Literal, Self

import numpy as np

from rulestream.models.association.input import table_cells
from rulestream.models.classification.learner import ClassLearner, TrainingSet, TunedParameters
from rulestream.models.classification.targets import examples_of
from rulestream.rules.arrays import Floats
from rulestream.rules.classification.devices import Device
from rulestream.rules.classification.examples import Examples
from rulestream.stream.batches import table_batch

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
        method: Literal["beam", "rare"] = "beam",
        max_rules: int = 30,
        beta: float = 1.0,
        min_recall: float | None = None,
        device: Device = "auto",
    ) -> None:
        self.positive, self.tune, self.method, self.max_rules = positive, tune, method, max_rules
        self.beta, self.min_recall, self.device = beta, min_recall, device

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        if y is None:
            raise ValueError("RuleClassifier requires y to be passed, but the target y is None")
        examples, y = self._examples(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(np.empty(examples.size), y)
        check_classification_targets(y)
        self.classes_, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            raise ValueError("y has only one class, so there is nothing to tell apart")
        wanted = list(range(len(sizes)))
        if len(sizes) == 2:
            wanted = [int(sizes[1] <= sizes[0]) if self.positive is None else list(self.classes_).index(self.positive)]
        training = TrainingSet(examples, {str(self.classes_[code]): codes == code for code in wanted})
        settings = {name: value for name, value in self.get_params().items() if name not in ("positive", "tune")}
        learner = ClassLearner(**settings)
        cells = learner.tune(training) if self.tune and self.method == "beam" else []
        choice = TunedParameters(cells[0].parameters) if cells else TunedParameters()
        self.classifier_, self.performance_ = learner.fit(training, choice)
        self.best_params_, self.grid_ = choice.parameters._asdict(), [cell.as_row() for cell in cells]
        self.rules_, self._wanted = self.classifier_.rules(), wanted
        return self

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        probabilities = self._classify(X)[0]
        if len(self._wanted) > 1:
            return np.asarray(probabilities)
        return np.column_stack([1 - probabilities, probabilities][:: 1 if self._wanted == [1] else -1])

    def predict(self, X: Any) -> Any:  # noqa: N803
        chosen = self._classify(X)[1]
        return self.classes_[np.array([*self._wanted, 1 - self._wanted[0]])[chosen]]

    def explain(self, X: Any) -> list[str]:  # noqa: N803
        """The deciding rule for each row."""
        return list(self._classify(X)[2])

    def _classify(self, data: Any) -> Any:
        check_is_fitted(self)
        return self.classifier_.classify(self._examples(data, reset=False))

    def _examples(self, data: Any, reset: bool) -> Examples:
        if columns := table_cells(data):
            validate_data(self, data, reset=reset, skip_check_array=True)
            cells = list(columns.values())
        else:
            matrix = validate_data(
                self, data, reset=reset, accept_sparse="csc", dtype=np.float64, ensure_all_finite="allow-nan"
            )
            cells = (
                list(matrix.T) if isinstance(matrix, np.ndarray) else [column.toarray().ravel() for column in matrix.T]
            )
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(len(cells))])
        return examples_of(
            table_batch(dict(zip(names, cells, strict=True)), np.zeros(len(cells[0]), np.int64)), table=True
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
