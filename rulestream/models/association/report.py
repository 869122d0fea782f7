"""The figures for an association model: what `rules`, `segments` and `changes` list."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from rulestream.models.association.bundle_table import BundleTable
from rulestream.models.association.tables import RULE_CHARTS, RuleQuery, RuleTable, columns_for_page
from rulestream.report import parts
from rulestream.report.parts import Content, Figures


def figures(rules: RuleTable, query: RuleQuery, others: Mapping[str, Callable[[], Content]]) -> Figures:
    folds = query.folds and not query.open
    content = {
        "items": len(rules.rules.itemsets.singles),
        "rules": len(rules),
        "folds": folds,
        "segmented": "segments" in others,
        "segment": query.segment,
    }
    tables = {"rules": lambda: _rules(rules, folds) | {"options": bounds(query)}, **others}
    return Figures(content, [*RULE_CHARTS, Path(__file__).with_name("report.js")], tables)


def bounds(query: RuleQuery) -> Content:
    """The thresholds in force, below which a file cannot be searched."""
    return {name: least for name, least in vars(query).items() if name.startswith("min_") and least}


def _rules(table: RuleTable, folds: bool) -> Content:
    """The page gets the rules under the rows too, the strongest first, and folds them as it filters."""
    if not folds or not isinstance(table, BundleTable):
        return table.for_page()
    # Where they are too many, the rows come first and then the strongest.
    places = np.sort(np.argsort(table.leads != np.arange(len(table.leads)), kind="stable")[: parts.MOST_RULES])
    columns = columns_for_page(table.members[places]) | {"bundle": table.leads[places]}
    return {"columns": columns, "total": len(table.members), "notes": table.notes}
