"""Class rules as a scikit-learn estimator."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from rulestream.errors import UsageError
from rulestream.models.arguments import as_type, from_parameters
from rulestream.models.association.input import table_cells
from rulestream.models.classification import remarks
from rulestream.models.classification.cells import table_examples, typed
from rulestream.models.classification.classifier import Answers, Classifier
from rulestream.models.classification.exports.exporting import export
from rulestream.models.classification.learner import ClassLearner, TrainingSet, TunedParameters
from rulestream.models.classification.settings import ClassSettings
from rulestream.models.classification.state import ClassState
from rulestream.models.classification.targets import AFFIRMATIVE
from rulestream.models.results import ListTable, Text
from rulestream.models.saving import non_defaults, save
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.classification.devices import Device
from rulestream.rules.classification.examples import folded
from rulestream.rules.classification.tuning import Cell
from rulestream.storage.store import Store
from rulestream.stream.batches import Baskets, table_batch
from rulestream.stream.values.names import column_name
from rulestream.stream.values.times import TimeReader

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import check_consistent_length, column_or_1d
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("RuleClassifier needs scikit-learn: pip install scikit-learn") from error


class _Rows(NamedTuple):
    batch: Baskets
    classes: Ints
    weights: Floats


class _Fitted(NamedTuple):
    state: ClassState
    classifier: Classifier
    grid: Sequence[Cell]
    heads: list[int]
    """The class of each card, and then that of the rows which a lone card does not flag."""


class RuleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A few weighted rules. `fit` tunes their search, unless `tune` is false.

    X is an array of numbers, a sparse matrix, or a data frame whose columns may hold text, dates and missing values. Of
    two classes, the rules are for `positive`: by default 1, true or yes, or else the rarer. `predict` flags it from the
    probability that is best for the objective, which is seldom one half. `class_weight` takes the objective's place: it
    multiplies the odds of each class, and the most probable is predicted. `window` is the number of rows that
    `partial_fit` keeps. The other parameters are the settings of `rulestream learn`.

    After `fit`, `rules_` lists the rules, `performance_` has their held-out figures, `best_params_` has m, beam and
    length, and `grid_` every cell's score.
    """

    def __init__(
        self,
        *,
        positive: Any = None,
        tune: bool = True,
        method: Literal["beam", "rare"] = ClassSettings.method,
        max_rules: int | None = None,
        max_length: int | None = None,
        beta: float = ClassSettings.beta,
        min_recall: float | None = None,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        ignore: Sequence[str] | None = None,
        use: Sequence[str] | None = None,
        dates: Literal["dmy", "mdy"] | None = None,
        window: int | None = None,
        device: Device = ClassSettings.device,
    ) -> None:
        self.positive, self.tune, self.method, self.max_rules = positive, tune, method, max_rules
        self.max_length, self.beta, self.min_recall, self.class_weight = max_length, beta, min_recall, class_weight
        self.ignore, self.use, self.dates, self.window, self.device = ignore, use, dates, window, device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # noqa: N803
        self.__dict__.pop("_stream", None)
        self.partial_fit(X, y, sample_weight=sample_weight)
        for remark in remarks.on_columns(self._fitted.state):
            warnings.warn(remark, stacklevel=2)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:  # noqa: N803
        """Add rows to those so far. The rules are those of `fit` on them all, and are fitted when next asked for."""
        if y is None:
            raise ValueError("RuleClassifier requires y to be passed, but the target y is None")
        is_first, name = not hasattr(self, "_stream"), str(getattr(y, "name", None) or "class")
        batch, y = self._batch(X, reset=is_first), column_or_1d(y, warn=True)
        check_consistent_length(batch.times, y)
        check_classification_targets(y)
        weights = _check_sample_weight(
            sample_weight, batch.times, dtype=np.float64, ensure_non_negative=True, copy=True
        )
        if is_first:
            self.classes_, self._target = np.unique(y if classes is None else classes), name
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"`classes` must stay {self.classes_.tolist()}, as in the first call")
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, so there is nothing to tell apart")
        if len(unknown := np.setdiff1d(y, self.classes_)):
            raise ValueError(f"y has the class {unknown.tolist()[0]!r}; name every class in the first call's `classes`")
        rows = _Rows(batch, np.searchsorted(self.classes_, y), weights)
        self._stream: _Stream = _Stream(self, [*([] if is_first else self._stream.parts), rows])
        return self

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        shares, heads = self._classify(X).probabilities, self._fitted.heads
        probabilities = np.zeros((shares.shape[1], len(self.classes_)))
        probabilities[:, heads] = np.vstack([shares, 1 - shares[0]])[: len(heads)].T
        return probabilities

    def predict(self, X: Any) -> Any:  # noqa: N803
        chosen = self._classify(X).chosen
        return self.classes_[np.array(self._fitted.heads)[chosen]]

    def explain(self, X: Any) -> list[str]:  # noqa: N803
        """The deciding rule for each row."""
        return self._classify(X).reasons

    @property
    def classifier_(self) -> Classifier:
        return self._fitted.classifier

    @property
    def rules_(self) -> ListTable:
        return self.classifier_.rules().noting(*remarks.on_reading(self.classifier_))

    @property
    def performance_(self) -> dict[str, float] | None:
        return self._fitted.state.held_out

    @property
    def best_params_(self) -> dict[str, float]:
        return _tuned(self._fitted.grid).parameters._asdict()

    @property
    def grid_(self) -> list[dict[str, float]]:
        return [cell.as_row() for cell in self._fitted.grid]

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the rules' influence."""
        importances = self.classifier_.importances()
        return np.array([importances.get(column, 0.0) for column in self._headings])

    def export(self, to: str, field: str | None = None) -> Text:
        """The classifier as `sql`, `python` or `pmml`."""
        dialect = {"headings": self._headings, "dates": self._stream.read_time.order}
        return export(self.classifier_, to, self._target, dialect, field)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model's file for rows of a table, whose class is in the column of y's name, or else `class`.

        The rows are not saved. If the model goes on learning, these rules stand until it has as many rows again.
        """
        fitted, column = self._fitted.state, column_name(self._target)
        state = replace(
            fitted,
            **self.classifier_.renamed(column_name, lambda name: f"{column}={name}").to_json(),
            numeric=list(map(column_name, fitted.numeric)),
            text=list(map(column_name, fitted.text)),
            curves={f"{column}={name}": curve for name, curve in (fitted.curves or {}).items()},
            by_class={f"{column}={name}": scores for name, scores in fitted.by_class.items()},
            refit_from=self._stream.size,
        )

        def fill(store: Store) -> None:
            state.save(store)
            headings = {column_name(heading): heading for heading in (*self._headings.values(), self._target)}
            store.dialect = {"headings": headings, "dates": self._stream.read_time.order}

        name, *others = state.by_class
        settings = from_parameters(ClassSettings, self.get_params())
        save(
            path, non_defaults(settings, format="table", target=column if others else name, ignore=self.ignore), 0, fill
        )

    @property
    def _fitted(self) -> _Fitted:
        check_is_fitted(self)
        return self._stream.fitted

    @property
    def _headings(self) -> dict[str, str]:
        """Each column's name in the rules, and in X."""
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(self.n_features_in_)])
        return {column_name(name, ignore_case=False): name for name in names}

    def _classify(self, data: Any) -> Answers:
        classifier = self.classifier_
        kinds, batch = classifier.kinds, self._batch(data, reset=False, columns=classifier.kinds)
        texts = [column for column, kind in kinds.items() if kind == "text"]
        examples = typed(table_examples(batch, texts), kinds, (), self._stream.read_time)
        (unseen := remarks.UnseenValues()).add(classifier.unseen(examples).values())
        for remark in unseen.notes(examples.size):
            warnings.warn(remark, stacklevel=3)
        return classifier.classify(examples)

    def _batch(self, data: Any, reset: bool, columns: Any = None) -> Baskets:
        if frame := table_cells(data):
            validate_data(self, data, reset=reset, skip_check_array=True)
            cells = list(frame.values())
        else:
            matrix = validate_data(
                self, data, reset=reset, accept_sparse="csc", dtype=np.float64, ensure_all_finite="allow-nan"
            )
            cells = [column if isinstance(matrix, np.ndarray) else column.toarray().ravel() for column in matrix.T]
        if len(self._headings) < len(cells):
            raise UsageError("two columns have the same name, but for spaces around it")
        wanted = {
            name: values
            for name, values in zip(self._headings, cells, strict=True)
            if columns is None or name in columns
        }
        return table_batch(wanted, np.zeros(len(cells[0]), np.int64))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_stream")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class _Stream:
    """The rows so far, with the estimator's parameters when the last of them came, and the rules that follow."""

    def __init__(self, estimator: RuleClassifier, parts: list[_Rows]) -> None:
        self._parameters, self._classes = estimator.get_params(), estimator.classes_
        self._learner, self.read_time = from_parameters(ClassLearner, self._parameters), TimeReader(estimator.dates)
        if not hasattr(estimator, "feature_names_in_"):  # whoever makes an array has chosen its columns
            self._learner = replace(self._learner, use=list(estimator._headings))
        ignored = set(map(column_name, as_type("ignore", estimator.ignore, list[str] | None) or ()))
        self._ignored = [name for name in estimator._headings if column_name(name) in ignored]
        if unknown := ignored - set(map(column_name, self._ignored)):
            raise UsageError(f"`ignore` names {min(unknown)!r}, but X has no such column")
        if (window := as_type("window", estimator.window, int | None)) is not None and window < 2:
            raise UsageError("`window` is a number of rows, from 2")
        total = sum(len(part.classes) for part in parts)
        self.parts, self.size = parts, min(total, window or total)
        while total - len(parts[0].classes) >= self.size:
            total -= len(parts.pop(0).classes)

    @cached_property
    def fitted(self) -> _Fitted:
        batches, classes, weights = zip(*self.parts, strict=True)
        batch = Baskets.join(batches)
        examples = table_examples(batch.only(np.arange(len(batch) - self.size, len(batch))))
        examples = typed(examples.without(self._ignored), {}, (), self.read_time)
        y, counts = np.concatenate(classes)[-self.size :], np.concatenate(weights)[-self.size :]
        heads = self._heads(np.bincount(y, counts, len(self._classes)).astype(np.float64))
        names = [str(self._classes[head]) for head in heads]
        members = {name: y == head for name, head in zip(names, heads, strict=True)}
        other = names[1] if len(heads) == 2 else None
        members.pop(other, None)  # type: ignore[arg-type]
        training = TrainingSet(examples, members, other, counts)
        grid = self._learner.tune(training) if self._parameters["tune"] and self._learner.method == "beam" else []
        costs = None
        if class_weight := self._parameters["class_weight"]:
            present = np.isin(y, heads)
            by_class = compute_class_weight(
                class_weight,
                classes=self._classes[sorted(heads)],
                y=self._classes[y[present]],
                sample_weight=counts[present],
            )
            costs = np.maximum(by_class[np.argsort(np.argsort(heads[::-1] if other else heads))], 1e-12)
        state = self._learner.fit(training, _tuned(grid), costs)
        return _Fitted(state, state.classifier, grid, heads)

    def _heads(self, sizes: Floats) -> list[int]:
        """The classes that have rows. Of two, that which is to have the rules is first."""
        heads, positive, classes = np.flatnonzero(sizes).tolist(), self._parameters["positive"], self._classes.tolist()
        if len(heads) < 2:
            raise ValueError("the rows so far have only one class, so there is nothing to tell apart")
        if positive is not None and positive not in classes:
            raise UsageError(f"`positive` is one of y's classes, {classes}; not {positive!r}")
        return (
            sorted(
                heads, key=lambda n: (classes[n] != positive, folded(str(classes[n])) not in AFFIRMATIVE, sizes[n], -n)
            )
            if len(heads) == 2
            else heads
        )


def _tuned(grid: Sequence[Cell]) -> TunedParameters:
    return TunedParameters(grid[0].parameters) if grid else TunedParameters()
