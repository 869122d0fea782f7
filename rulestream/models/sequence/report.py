"""The figures for a sequences model: its rules with their delays, and those that raise alerts."""

from pathlib import Path
from typing import Any

from rulestream.errors import with_flags
from rulestream.models.results import Row
from rulestream.models.sequence.tables import rule_table
from rulestream.report import parts
from rulestream.report.parts import Figures
from rulestream.rules.sequential.patterns import Patterns

MOST_RULES = 20_000
MEASURES = ("count", "support", "confidence", "lift", "leverage", "delay")


def figures(patterns: Patterns, alert_rules: list[Row] | None, options: dict[str, Any]) -> Figures:
    table = rule_table(patterns, options)
    names = ["if", "then", *MEASURES, *(["probability"] if patterns.outcome else [])]
    notes = list(map(with_flags, table.notes))
    content = {
        "items": len(patterns.singles),
        "outcome": patterns.outcome,
        "rules": parts.columns(table.head(MOST_RULES), names) | {"total": len(table), "notes": notes},
        "watched": alert_rules is not None,
        "alerts": parts.columns(alert_rules or [], ["if", "then", "probability", "delay", "count"]),
    }
    return Figures(content, [Path(__file__).with_name("report.js")])
