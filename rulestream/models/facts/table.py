"""First-order rules as a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulestream.errors import UsageError
from rulestream.models.facts.labels import Labels
from rulestream.models.results import ArrayTable, label_field
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.rules import HornRules
from rulestream.rules.relational.syntax import renamed, rule_text

MEASURES = ("count", "body_count", "confidence", "wordnet", "weight", "documents")


def measure_named(name: str) -> str:
    if (key := name.strip().lower().replace("-", "_")) not in MEASURES:
        raise UsageError(f"first-order rules have no measure {name!r}; choose from {', '.join(MEASURES)}")
    return key


class FactRuleTable(ArrayTable):
    columns: Sequence[str] = ("rule", "head", *MEASURES, "sampled")
    noun = "rule"

    def __init__(
        self, rules: HornRules, sort: str = "weight", measures: Sequence[str] = (), labels: Labels | None = None
    ) -> None:
        self.rules, self.sort = rules, measure_named(sort)
        self._labels = labels or Labels(None)
        self.columns = self._labels.columns(self.columns)
        evidence = ["count", "documents"] if rules.documents.any() else ["count"]
        main = ["rule", *evidence, "confidence", "wordnet", "weight", *map(measure_named, measures)]
        self.main_columns = list(dict.fromkeys([*main, "sampled"] if rules.sampled.any() else main))

    def __len__(self) -> int:
        return len(self.rules)

    def _column(self, name: str, rows: Ints) -> Any:
        if name == label_field("rule"):
            return [renamed(text, self._labels.label) for text in self._column("rule", rows)]
        if name == label_field("head"):
            return list(map(self._labels.label, self._column("head", rows)))
        if name == "rule":
            return [rule_text(self.rules.rule(row)) for row in rows]
        if name == "head":
            return [self.rules.schema.predicates[head] for head in self.rules.head[rows]]
        if name == "documents":
            return [number or None for number in self.rules.documents[rows].tolist()]
        return getattr(self.rules, name if name == "sampled" else measure_named(name))[rows]

    def _scores(self) -> Floats:
        return np.asarray(getattr(self.rules, self.sort), float)

    def _tie_breakers(self, rows: Ints) -> Sequence[Any]:
        return [-self.rules.weight[rows], -self.rules.count[rows], rows]
