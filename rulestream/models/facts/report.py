"""The figures for a facts model: its rules and constraints, inferred facts with their proofs, and calibration."""

from collections.abc import Callable
from pathlib import Path

from rulestream.models.facts import state
from rulestream.models.facts.labels import Labels
from rulestream.models.facts.questions import Answers, Question
from rulestream.models.facts.table import FactRuleTable
from rulestream.ontology.constraints import Constraints
from rulestream.report import parts
from rulestream.report.parts import Figures
from rulestream.storage.store import Store

MOST_FACTS = 2000
_COLUMNS = ("rule", "count", "confidence", "wordnet", "weight")
_CONSTRAINT_COLUMNS = ("constraint", "kind", "cases", "exceptions", "declared")


def figures(
    store: Store, unit: str, labels: Labels, constraints: Constraints, query: Callable[[Question], Answers]
) -> Figures:
    status, rules, question = (
        store.get("status"),
        FactRuleTable(state.rules(store)),
        Question(explain=True, limit=MOST_FACTS),
    )
    content = {
        "unit": unit,
        **{name: status.get(name) for name in ("facts", "reviews")},
        "rules": {"total": len(rules)} | parts.columns(map(labels.in_place, rules.head(parts.MOST_RULES)), _COLUMNS),
        "constraints": {"total": len(constraints)}
        | parts.columns(map(labels.in_place, constraints.rows()[: parts.MOST_RULES]), _CONSTRAINT_COLUMNS),
        "inferred": parts.or_why_not(lambda: {"facts": list(map(labels.in_place, query(question).head(None)))}),
        "calibration": state.calibration(store),
    }
    return Figures(content, [Path(__file__).with_name("report.js")])
