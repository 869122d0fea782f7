"""The figures for a model with a target: its rules, how they did on held-out records, and the tuning grid."""

from collections.abc import Callable
from pathlib import Path

from rulestream.errors import with_flags
from rulestream.models.classification import remarks
from rulestream.models.classification.classifier import Classifier
from rulestream.models.classification.settings import ClassSettings
from rulestream.models.classification.state import ClassState
from rulestream.models.settings import Settings
from rulestream.report.parts import Content, Figures, columns, or_why_not

_COLUMNS = ("if", "then", "weight", "matches", "count", "confidence", "lift", "local_support", "relative_risk")


def figures(settings: Settings, state: ClassState, classifier: Callable[[], Classifier]) -> Figures:
    names = list(state.cards or ())
    content = {
        "target": names[0] if len(names) == 1 else settings["target"],
        "method": settings.typed(ClassSettings).method,
        "rules": or_why_not(lambda: _rules(classifier())),
        "warnings": list(map(with_flags, (*remarks.on_columns(state), *remarks.on_classes(state)))),
        **{name: getattr(state, name) for name in ("held_out", "curves", "grid", "tuned", "tuning")},
    }
    return Figures(content, [Path(__file__).with_name("report.js")])


def _rules(classifier: Classifier) -> Content:
    cards = [{"name": name, "share": card.base_rate} for name, card in classifier.cards.items()]
    reading = " ".join(remarks.on_reading(classifier))
    return {"classes": cards, "reading": reading} | columns(classifier.rules(), _COLUMNS)
