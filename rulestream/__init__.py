"""Learn readable rules from streams of transactions, events and extracted facts."""

from importlib.util import find_spec
from os import PathLike
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from rulestream.errors import RulestreamError

if TYPE_CHECKING:
    from rulestream.models.association.learner import AssociationLearner
    from rulestream.models.classification.estimator import RuleClassifier as RuleClassifier
    from rulestream.models.documents.learner import FactLearner
    from rulestream.models.graph.learner import GraphLearner
    from rulestream.models.inputs import Files
    from rulestream.models.model import Model
    from rulestream.models.sequence.learner import SequenceLearner

# `open` would hide the built-in, and `RuleClassifier` needs scikit-learn.
__all__ = ["AssociationLearner", "FactLearner", "Files", "GraphLearner", "Model", "RulestreamError", "SequenceLearner"]
__all__ += ["RuleClassifier"] if find_spec("sklearn") else []

_MODULES = {
    "AssociationLearner": "association.learner",
    "FactLearner": "documents.learner",
    "Files": "inputs",
    "GraphLearner": "graph.learner",
    "Model": "model",
    "RuleClassifier": "classification.estimator",
    "SequenceLearner": "sequence.learner",
}


def open(path: str | PathLike[str]) -> "Model":
    """A model's file, which a daemon may be writing meanwhile. `learn` creates it if it is not there."""
    from rulestream.models.model import Model

    return Model(path)


def __getattr__(name: str) -> Any:
    # The learners load numba, which the commands that only read a model must not wait for.
    if name not in _MODULES:
        raise AttributeError(f"module 'rulestream' has no attribute {name!r}")
    return resolve_name(f"rulestream.models.{_MODULES[name]}:{name}")
