"""Learn readable rules from streams of transactions, events and extracted facts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulestream.errors import RulestreamError

if TYPE_CHECKING:
    from rulestream.models.association.learner import AssociationLearner
    from rulestream.models.classification.estimator import RuleClassifier
    from rulestream.models.documents.learner import FactLearner
    from rulestream.models.graph.learner import GraphLearner

__all__ = ["AssociationLearner", "FactLearner", "GraphLearner", "RuleClassifier", "RulestreamError"]

_HOMES = {
    "AssociationLearner": "association.learner",
    "FactLearner": "documents.learner",
    "GraphLearner": "graph.learner",
    "RuleClassifier": "classification.estimator",
}


def __getattr__(name: str) -> Any:
    # The learners load numba, which the commands that only read a model must not wait for.
    if name not in _HOMES:
        raise AttributeError(f"module 'rulestream' has no attribute {name!r}")
    return getattr(import_module(f"rulestream.models.{_HOMES[name]}"), name)
