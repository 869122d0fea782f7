"""Scorecards, with the names that make their answers readable. Applying them needs numpy alone."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from rulestream.models.results import ListTable, Row
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.classification.conditions import Condition, Kind
from rulestream.rules.classification.examples import Examples, folded
from rulestream.rules.classification.objective import performance
from rulestream.rules.classification.scorecard import ClassRule, Scorecard, choices, probabilities_of
from rulestream.rules.measures import DEFAULT_MEASURES


class Answers(NamedTuple):
    probabilities: Floats
    """By card and row."""
    chosen: Ints
    """Each row's card, or -1 for none."""
    reasons: list[str]


@dataclass(frozen=True)
class Classifier:
    """With one card, a row is in its class or not. With several, it is in the most probable."""

    cards: dict[str, Scorecard]
    other: str | None = None
    """The class of the rows that are not in that of a lone card, if the target is a column of two."""
    seen: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values that the tested columns held in learning, other than numbers and dates."""

    @property
    def conditions(self) -> Iterator[Condition]:
        return (test for card in self.cards.values() for rule in card.rules for test in rule.conditions)

    @property
    def kinds(self) -> dict[str, Kind]:
        """The columns or items that some rule tests. A column of numbers with the odd label is one of numbers."""
        tests = sorted(self.conditions, key=lambda test: test.kind != "text")
        return {column: test.kind for test in tests for column in test.columns}

    @property
    def is_additive(self) -> bool:
        return all(card.additive for card in self.cards.values())

    def classify(self, examples: Examples) -> Answers:
        cards = list(self.cards.values())
        scores, for_, against = map(np.array, zip(*(card.apply(examples) for card in cards), strict=True))
        probabilities = probabilities_of(scores)
        chosen = choices(cards, probabilities)
        deciding = np.where(chosen >= 0, for_[chosen, np.arange(examples.size)], against[0])
        reasons = self._reasons()[chosen, deciding]
        is_outweighed = (deciding < 0) & (np.maximum(for_, against) >= 0).any(axis=0)
        reasons[is_outweighed & (chosen < 0)] = "the rules for it are too weak"
        reasons[is_outweighed & (chosen >= 0)] = (
            "the rules against it are too weak" if len(cards) == 1 else "the rules favour no other class enough"
        )
        return Answers(probabilities, chosen, reasons.tolist())

    def predictions(self, examples: Examples) -> Iterator[Row]:
        (probabilities, chosen, reasons), unseen = self.classify(examples), self.unseen(examples)
        names = [*self.cards, self.other] if self.other else list(self.cards)
        for row, (shares, number) in enumerate(zip(probabilities.T.tolist(), chosen.tolist(), strict=True)):
            answer = {"probability": shares[number], "positive": number >= 0, "because": reasons[row]}
            if len(names) > 1:
                answer |= {
                    "class": names[number],
                    "probabilities": dict(zip(names, [*shares, 1 - shares[0]], strict=False)),
                }
            yield answer | {"unseen": unseen.get(row, {})}

    def unseen(self, examples: Examples) -> dict[int, dict[str, str]]:
        """For each row that has any, its values that the tested columns never held in learning."""
        found: dict[int, dict[str, str]] = {}
        for column, values in self.seen.items():
            codes, names = examples.labels_in(column)
            for row in np.flatnonzero((codes >= 0) & ~examples.having(column, values)).tolist():
                found.setdefault(row, {})[column] = names[codes[row]]
        return found

    def evaluate(self, examples: Examples, classes: dict[str, Bools]) -> list[Row]:
        probabilities, chosen, _ = self.classify(examples)
        members = {folded(name): rows for name, rows in classes.items()}
        names, rows = list(self.cards), list[Row]()
        for number, name in enumerate(names):
            truth = members.get(folded(name), np.zeros(examples.size, np.bool_))
            row = {"class": name, "rows": examples.size, "positives": int(truth.sum())}
            rows.append(row | performance(chosen == number, truth, probabilities[number], np.ones(examples.size)))
            if len(names) > 1:  # its row of the confusion matrix
                counts = np.bincount(chosen[truth], minlength=len(names)).tolist()
                rows[-1]["predicted_as"] = {other: count for other, count in zip(names, counts, strict=True) if count}
        return rows

    def rules(self, measures: Sequence[str] = (), wanted: Callable[[ClassRule], bool] = bool) -> ListTable:
        """The most telling first. The rare method's stay in their own order, in which the first to match decides."""
        rows: list[Row] = []
        for name, card in self.cards.items():
            table, names = card.table, (*DEFAULT_MEASURES, "local_support", "relative_risk", *measures)
            columns = {measure: table.measure(measure) for measure in names} | {"influence": card.influences}
            columns |= dict(zip(("risk_low", "risk_high"), table.risk_interval(), strict=True))
            rows += [
                {"if": list(map(str, rule.conditions)), "effect": "raises" if rule.weight > 0 else "lowers"}
                | {"then": [name], "weight": rule.weight, "matches": rule.covered, "base_rate": card.base_rate}
                | {measure: float(values[number]) for measure, values in columns.items()}
                | {"count": rule.hits, "if_label": str(rule)}
                for number, rule in enumerate(card.rules)
                if wanted(rule)
            ]
        if self.is_additive:
            rows.sort(key=lambda row: -row["influence"])
        return ListTable(rows, [name for row in rows[:1] for name in row if name != "if_label"], "rule")

    def importances(self) -> dict[str, float]:
        """Each tested column's share of the rules' influence. The columns of a rule share its own equally."""
        sums: Counter[str] = Counter()
        for card in self.cards.values():
            for rule, influence in zip(card.rules, np.abs(card.influences).tolist(), strict=True):
                columns = {column for test in rule.conditions for column in test.columns}
                sums.update(dict.fromkeys(columns, influence / len(columns)))
        return {column: influence / (sums.total() or 1) for column, influence in sums.most_common()}

    def renamed(self, column: Callable[[str], str], outcome: Callable[[str], str]) -> Self:
        """The same classifier, with other names for its columns and its classes."""

        def rename(rule: ClassRule) -> ClassRule:
            tests = (t._replace(column=column(t.column), other=t.other and column(t.other)) for t in rule.conditions)
            return rule._replace(conditions=list(tests))

        cards = {outcome(name): replace(card, rules=list(map(rename, card.rules))) for name, card in self.cards.items()}
        seen = {column(name): values for name, values in self.seen.items()}
        return type(self)(cards, self.other and outcome(self.other), seen)

    def _reasons(self) -> Any:
        """The text of each reason, by class and rule. The reason for no rule is last."""
        most_rules = max(len(card.rules) for card in self.cards.values())
        reasons = np.full((len(self.cards), most_rules + 1), "no rule applies", object)
        for place, (name, card) in enumerate(self.cards.items()):
            for number, rule in enumerate(card.rules):
                outcome, hits = (name, rule.hits) if rule.weight > 0 else (f"not {name}", rule.covered - rule.hits)
                reasons[place, number] = f"{rule} → {outcome} ({hits:,} of {rule.covered:,} records)"
        return reasons

    def to_json(self) -> dict[str, Any]:
        """The fields of `ClassState` that hold it."""
        return vars(self) | {"cards": {name: card.to_json() for name, card in self.cards.items()}}

    @classmethod
    def from_json(cls, cards: dict[str, Any], other: str | None, seen: Mapping[str, Sequence[str]]) -> Self:
        return cls({name: Scorecard.from_json(card) for name, card in cards.items()}, other, seen)
