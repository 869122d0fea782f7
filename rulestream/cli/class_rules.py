"""`rules` for a model with a target."""

from collections.abc import Sequence

from rulestream.cli.options import Listing
from rulestream.cli.output import say, say_shown, show
from rulestream.cli.rule_view import Choice
from rulestream.models import queries
from rulestream.models.classification import reader as class_reading
from rulestream.rules.classification.scorecard import sigmoid
from rulestream.rules.measures import measure_named
from rulestream.storage.store import Store

FILTERS = {"all", "if_", "then", *(f"min_{measure}" for measure in queries.BOUNDED)}


def show_class_rules(store: Store, choice: Choice, listing: Listing, sort: str | None, measures: Sequence[str]) -> None:
    classifier = class_reading.classifier(store)
    store.release()
    extra = [measure_named(name, "weight") for name in (*measures, *[sort] * bool(sort)) if name]
    rows = queries.class_rules(classifier, sort, measures, **choice.given())
    additive = all(card.additive for card in classifier.cards.values())
    figures = ["weight", "lift"] if additive else ["local_support", "relative_risk", "risk_low", "risk_high"]
    table = list(dict.fromkeys(["if", "then", "count", "confidence", *figures, *extra]))
    say_shown(show(rows, list(rows[0]) if rows else table, listing, table), len(rows), "rule")
    for name, card in classifier.cards.items():
        rule = "Weights add to its log-odds." if additive else "The riskiest pattern that matches decides."
        flagged = f" A record is flagged from {card.threshold:.3f}." if additive and len(classifier.cards) == 1 else ""
        say(f"With no rule, {name} has probability {sigmoid(card.base):.3f}. {rule}{flagged}")
    if not rows:
        every = len(classifier.rules())
        say(f"The options removed all {every}." if every else "No rule tells the classes apart better than chance.")
