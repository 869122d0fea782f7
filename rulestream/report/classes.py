"""The figures for a model with a target: its rules, how they did on held-out records, and the tuning grid."""

from rulestream.models.classification import reader as class_reading
from rulestream.models.settings import Settings
from rulestream.report.parts import Content, columns, or_why_not
from rulestream.rules.classification.scorecard import sigmoid
from rulestream.storage.store import Store

_COLUMNS = ("if", "then", "weight", "count", "confidence", "lift", "local_support", "relative_risk")


def content(store: Store) -> Content:
    settings, state = Settings.stored(store), store.get("classes") or {}
    return {
        "target": settings.target,
        "method": settings.method or "beam",
        "rules": or_why_not(lambda: _rules(store)),
        **{name: state.get(name) for name in ("held_out", "curves", "grid", "tuned", "tuning")},
    }


def _rules(store: Store) -> Content:
    classifier = class_reading.classifier(store)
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
