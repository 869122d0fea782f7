"""The figures for a facts model: its rules and constraints, its facts with their proofs, and calibration."""

from collections.abc import Callable
from pathlib import Path

from rulestream.models.facts import state
from rulestream.models.facts.questions import LEAST_PROBABILITY
from rulestream.models.results import Table
from rulestream.report.parts import Figures
from rulestream.storage.store import Store

MOST_FACTS, MOST_STATED = 2000, 500
Command = Callable[..., Table]


def figures(store: Store, unit: str, entity: str | None, rules: Command, query: Command, check: Command) -> Figures:
    status = store.get("status")
    content = {
        "unit": unit,
        "entity": entity,
        **{name: status.get(name) for name in ("facts", "reviews", "rules")},
        "calibration": state.calibration(store),
    }
    tables = {
        "rules": lambda: rules().for_page(),
        "constraints": lambda: rules(constraints=True).for_page(),
        "inferred": lambda: (
            query(entity=entity, explain=True, limit=MOST_FACTS).for_page()
            | {"options": {"min_probability": LEAST_PROBABILITY}}
        ),
        "stated": lambda: check(None, entity=entity, limit=MOST_FACTS if entity else MOST_STATED).for_page(),
    }
    return Figures(content, [Path(__file__).with_name("report.js")], tables)
