"""The figures for an association model: what `rules` and `changes` list."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from rulestream.errors import with_flags
from rulestream.models.association.bundle_table import BundleTable
from rulestream.models.association.tables import RULE_CHARTS, RuleTable, columns_for_page
from rulestream.models.results import Table
from rulestream.report import parts
from rulestream.report.parts import Content, Figures

MOST_CHANGES = 10_000


def figures(rules: RuleTable, changes: Callable[[], Table]) -> Figures:
    content = {
        "items": len(rules.rules.itemsets.singles),
        "rules": _rules(rules) | {"rows": len(rules), "notes": list(map(with_flags, rules.notes))},
        "changes": parts.or_why_not(lambda: _changes(changes())),
    }
    return Figures(content, [*RULE_CHARTS, Path(__file__).with_name("report.js")])


def _rules(table: RuleTable) -> Content:
    """The page gets the rules under the rows too, and folds them as it filters."""
    if not isinstance(table, BundleTable) or "under" in table.columns:
        return columns_for_page(table.top(parts.MOST_RULES).in_order) | {"total": len(table)}
    # Where they are too many, the rows come first and then the strongest.
    places = np.sort(np.argsort(table.leads != np.arange(len(table.leads)), kind="stable")[: parts.MOST_RULES])
    places = places[np.argsort(-table.members[places].measure("leverage"), kind="stable")]
    folding = {"bundle": table.leads[places], "strength": places, "total": len(table.members)}
    return columns_for_page(table.members[places]) | folding


def _changes(table: Table) -> Content:
    about = {"total": len(table), "notes": list(map(with_flags, table.notes))}
    return about | parts.columns(table.head(MOST_CHANGES), table.columns)
