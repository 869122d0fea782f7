"""The figures for an association model: its rules, and those that changed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rulestream.models.association.tables import RuleTable
from rulestream.report import parts
from rulestream.report.parts import Content, Figures
from rulestream.rules.arrays import Ints
from rulestream.rules.association.filtering import FLAWS, RuleFilter
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.rules import Rules

if TYPE_CHECKING:
    from rulestream.models.association.learner import AssociationLearner

MEASURES = ("support", "confidence", "lift", "leverage")
MOST_CHANGES = 10_000
MOST_COMPARED = 5000
"""Each rule compared is counted in both halves of the window, so only about this many of the commonest are."""


def figures(itemsets: Itemsets, wanted: RuleFilter, learner: Callable[[], "AssociationLearner"]) -> Figures:
    in_view, removed = wanted.select(itemsets)
    content = {
        "items": len(itemsets.singles),
        "rules": _rules(in_view, removed, wanted),
        "changes": parts.or_why_not(lambda: _changes(learner(), wanted, in_view)),
    }
    return Figures(content, [Path(__file__).with_name(name) for name in ("network.js", "report.js")])


def _rules(in_view: Rules, removed: Counter[str], wanted: RuleFilter) -> Content:
    """The rules in view, then as many of the flawed ones as there is room for. Each side is spelt once."""
    itemsets, best = in_view.itemsets, [_best(in_view, parts.MOST_RULES)]
    flawed = sum(removed[flaw] for flaw in FLAWS)
    if flawed and (room := parts.MOST_RULES - len(best[0])):
        every, _ = replace(wanted, all=True).select(itemsets)
        best.append(_best(every[~np.isin(_keys(every), _keys(in_view))], room))
    rules = Rules.join(itemsets, best)
    sides, places = np.unique(np.concatenate([rules.left, rules.right]), return_inverse=True)
    return {
        "sides": itemsets.names_of(sides),
        **dict(zip(("if", "then"), np.split(places, 2), strict=True)),
        "count": rules.table.both.astype(np.int64),
        **{name: rules.measure(name).astype(np.float32) for name in MEASURES},
        "in_view": len(in_view),
        "flawed": flawed,
        "removed": {reason: count for reason, count in removed.items() if reason not in FLAWS},
        "remarks": wanted.unknown_items(itemsets),
    }


def _best(rules: Rules, most: int) -> Rules:
    return RuleTable(rules, Counter()).top(most).in_order()


def _keys(rules: Rules) -> Ints:
    return np.asarray(rules.left.astype(np.int64) << 32 | rules.right)


def _changes(learner: "AssociationLearner", wanted: RuleFilter, in_view: Rules) -> Content:
    if len(in_view) > MOST_COMPARED:
        least = np.sort(in_view.measure("support"))[-MOST_COMPARED]
        wanted = replace(wanted, min_support=float(f"{least:.2g}"))
    earlier, later = learner.split()
    found = later.changes(earlier, **vars(wanted))
    sizes = {"earlier": len(earlier.baskets), "later": len(later.baskets), "total": len(found)}
    return sizes | {"min_support": wanted.min_support} | parts.columns(found.head(MOST_CHANGES), found.columns)
