"""The figures for a sequences model: its rules with their delays, and those that raise alerts."""

from pathlib import Path
from typing import Any

from rulestream.models.association.report import bounds
from rulestream.models.results import ListTable, Row
from rulestream.models.sequence.tables import SequenceQuery, rule_table
from rulestream.report.parts import Figures
from rulestream.rules.sequential.patterns import Patterns


def figures(patterns: Patterns, alert_rules: list[Row] | None, options: dict[str, Any]) -> Figures:
    table, query = rule_table(patterns, options), SequenceQuery.of(options, patterns)
    content = {
        "items": len(patterns.singles),
        "outcome": patterns.outcome,
        "rules": len(table),
        "alerts": None if alert_rules is None else ListTable(alert_rules).for_page(),
    }
    tables = {"rules": lambda: table.for_page() | {"options": bounds(query)}}
    return Figures(content, [Path(__file__).with_name("report.js")], tables)
