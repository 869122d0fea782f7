"""The figures for a model with a target: its rules, how they did on held-out records, and the tuning grid."""

from collections.abc import Callable
from pathlib import Path

from rulestream.models.classification.classifier import Classifier
from rulestream.models.classification.settings import ClassSettings
from rulestream.models.classification.state import ClassState
from rulestream.models.settings import Settings
from rulestream.report.parts import Content, Figures, columns, or_why_not
from rulestream.rules.classification.scorecard import sigmoid

_COLUMNS = ("if", "then", "weight", "count", "confidence", "lift", "local_support", "relative_risk")


def figures(settings: Settings, state: ClassState, classifier: Callable[[], Classifier]) -> Figures:
    content = {
        "target": settings["target"],
        "method": settings.typed(ClassSettings).method,
        "rules": or_why_not(lambda: _rules(classifier())),
        **{name: getattr(state, name) for name in ("held_out", "curves", "grid", "tuned", "tuning")},
    }
    return Figures(content, [Path(__file__).with_name("report.js")])


def _rules(classifier: Classifier) -> Content:
    cards = [
        {
            "name": name,
            "base": float(sigmoid(card.base)),
            "threshold": card.threshold,
            "share": card.positives / card.rows,
        }
        for name, card in classifier.cards.items()
    ]
    return {"classes": cards} | columns(classifier.rules(), _COLUMNS)
