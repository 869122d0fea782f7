"""The figures for a model with a target: its rules, how they did on held-out records, and the tuning grid."""

from collections.abc import Callable
from pathlib import Path

from rulestream.models.classification import remarks
from rulestream.models.classification.settings import ClassSettings
from rulestream.models.classification.state import ClassState
from rulestream.models.results import Table
from rulestream.models.settings import Settings
from rulestream.report.parts import Figures


def figures(settings: Settings, state: ClassState, rules: Callable[[], Table]) -> Figures:
    names = list(state.cards or ())
    cards = state.classifier.cards.values() if names else ()
    content = {
        "target": names[0] if len(names) == 1 else settings["target"],
        "method": settings.typed(ClassSettings).method,
        "classes": [{"share": card.base_rate} for card in cards] or None,
        "rules": sum(len(card.rules) for card in cards),
        "warnings": [*remarks.on_columns(state), *remarks.on_classes(state)],
        **{name: getattr(state, name) for name in ("held_out", "curves", "grid", "tuned", "tuning")},
    }
    return Figures(content, [Path(__file__).with_name("report.js")], {"rules": lambda: rules().for_page()})
