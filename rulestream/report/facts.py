"""The figures for a facts model: its rules, the most probable inferred facts with their proofs, and calibration."""

from rulestream.models.facts import reader as fact_queries
from rulestream.models.facts import state as fact_reading
from rulestream.models.facts.table import FactRuleTable
from rulestream.models.settings import Settings
from rulestream.report import parts
from rulestream.report.parts import Content
from rulestream.storage.store import Store

MOST_FACTS = 2000
_COLUMNS = ("rule", "count", "confidence", "wordnet", "weight")


def content(store: Store) -> Content:
    status, rules = store.get("status"), FactRuleTable(fact_reading.rules(store))
    return {
        "unit": "Documents" if Settings.stored(store).format == "documents" else "Records",
        **{name: status.get(name) for name in ("facts", "reviews")},
        "rules": {"total": len(rules)} | parts.columns(rules.head(parts.MOST_RULES), _COLUMNS),
        "inferred": parts.or_why_not(lambda: {"facts": fact_queries.query(store, explain=True, limit=MOST_FACTS)}),
        "calibration": fact_queries.calibration(store),
    }
