"""A scorecard for each class, with the names that make its answers readable. Applying it needs numpy alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rulestream.models.results import ListTable, Row
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.objective import performance
from rulestream.rules.classification.scorecard import Scorecard
from rulestream.rules.measures import DEFAULT_MEASURES

Curve = dict[str, list[float]]

CURVE_POINTS = 200


def precision_recall(probabilities: Floats, positive: Bools) -> Curve:
    """The precision and recall of flagging from each of some thresholds, spread evenly over recall."""
    order = np.argsort(-probabilities)
    hits = np.cumsum(positive[order])
    cuts = np.flatnonzero(np.diff(probabilities[order], append=-1) != 0)
    cuts = cuts[np.unique(np.searchsorted(hits[cuts], np.linspace(0, hits[-1], CURVE_POINTS + 1)[1:]))]
    return {
        "threshold": probabilities[order[cuts]].tolist(),
        "precision": (hits[cuts] / (cuts + 1)).tolist(),
        "recall": (hits[cuts] / max(hits[-1], 1)).tolist(),
    }


@dataclass(frozen=True)
class Classifier:
    """With one card, a row is in its class or not. With several, it is in the most probable."""

    cards: dict[str, Scorecard]

    def classify(self, examples: Examples) -> tuple[Floats, Ints, list[str]]:
        """For each row: the probability of each class, the class chosen (-1 for none), and the deciding rule."""
        cards, rows = list(self.cards.values()), np.arange(examples.size)
        by_card = [card.apply(examples) for card in cards]
        probabilities, for_, against = map(np.array, zip(*by_card, strict=True))
        if len(cards) == 1:
            flagged = cards[0].flags(probabilities[0])
            reasons = self._reasons()[0][np.where(flagged, for_[0], against[0])]
            reasons[flagged & (for_[0] < 0) & (against[0] >= 0)] = "the rules against it are too weak"
            reasons[~flagged & (against[0] < 0) & (for_[0] >= 0)] = "the rules for it are too weak"
            return probabilities.T, flagged - 1, reasons.tolist()
        chosen = probabilities.argmax(axis=0)
        reasons = self._reasons()[chosen, for_[chosen, rows]]
        return (probabilities / probabilities.sum(axis=0)).T, chosen, reasons.tolist()

    def predictions(self, examples: Examples) -> Iterator[Row]:
        probabilities, chosen, reasons = self.classify(examples)
        names = list(self.cards)
        for shares, number, reason in zip(probabilities.tolist(), chosen.tolist(), reasons, strict=True):
            row = {"probability": shares[number], "positive": number >= 0, "because": reason}
            if len(names) > 1:
                row |= {"class": names[number], "probabilities": dict(zip(names, shares, strict=True))}
            yield row

    @property
    def columns(self) -> set[str]:
        """The columns that some rule tests."""
        return {test.column for card in self.cards.values() for rule in card.rules for test in rule.conditions}

    def evaluate(self, examples: Examples, classes: dict[str, Bools]) -> list[Row]:
        probabilities, chosen, _ = self.classify(examples)
        members = {name.lower(): rows for name, rows in classes.items()}
        truths = (members.get(name.lower(), np.zeros(examples.size, np.bool_)) for name in self.cards)
        return [
            {"class": name, "rows": examples.size, "positives": int(truth.sum())}
            | performance(chosen == number, truth, probabilities[:, number])
            for number, (name, truth) in enumerate(zip(self.cards, truths, strict=True))
        ]

    def rules(self, measures: Sequence[str] = ()) -> ListTable:
        rows = []
        for name, card in self.cards.items():
            table, names = card.table, (*DEFAULT_MEASURES, "local_support", "relative_risk", *measures)
            columns = {measure: table.measure(measure) for measure in names}
            columns |= dict(zip(("risk_low", "risk_high"), table.risk_interval(), strict=True))
            rows += [
                {"if": list(map(str, rule.conditions)), "then": [name], "weight": rule.weight}
                | {measure: float(values[number]) for measure, values in columns.items()}
                | {"count": rule.hits}
                for number, rule in enumerate(card.rules)
            ]
        return ListTable(rows, noun="rule")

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
        return {name: card.to_json() for name, card in self.cards.items()}

    @classmethod
    def from_json(cls, cards: dict[str, Any]) -> Self:
        return cls({name: Scorecard.from_json(card) for name, card in cards.items()})
