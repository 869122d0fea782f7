"""A classifier as a Python module that needs only the standard library. Names and values appear only as literals."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from rulestream.models.classification.cells import GAP_MARKS
from rulestream.models.classification.classifier import Classifier
from rulestream.models.classification.exports.cells import Dialect, as_tested
from rulestream.rules.classification.conditions import Condition


def to_python(classifier: Classifier, dialect: Dialect) -> str:
    card = next(iter(classifier.cards.values()))
    constants = {
        "THRESHOLD": card.least_probability if len(classifier.cards) == 1 else None,
        "OTHER_CLASS": classifier.other,
        "WEIGHTS_ADD": classifier.is_additive,
        "DECIMAL_MARK": "," if dialect.has_decimal_comma else ".",
        "DAY_FIRST": dialect.is_day_first,
        "GAP_MARKS": GAP_MARKS,
    }
    lines = [
        *(f"{name} = {value!r}" for name, value in constants.items()),
        "",
        "CLASSES = {",
        *_classes(classifier),
        "}",
    ]
    return (files(__package__) / "module.py.txt").read_text("utf-8").replace("MODEL\n", "\n".join([*lines, ""]), 1)


def _classes(classifier: Classifier) -> Iterator[str]:
    for name, card in classifier.cards.items():
        yield f"    {name!r}: ({card.base!r}, ["
        for rule in card.rules:
            yield f"        ({rule.weight!r}, ["
            yield from (f"            {_call(as_tested(condition))}," for condition in rule.conditions)
            yield "        ]),"
        yield "    ]),"


def _call(condition: Condition) -> str:
    arguments: dict[str, Any] = {"plus" if condition.sign > 0 else "minus": condition.other}
    if condition.kind == "text":
        arguments["not_in" if condition.negated else "among"] = list(condition.values)
    elif condition.negated:
        arguments["among"] = []
    elif condition.kind == "date":
        arguments |= dict(zip(("since", "before"), condition.bounds, strict=True))
    else:
        arguments |= {"above": condition.low, "at_most": condition.high}
    arguments["if_missing"] = condition.gap or None
    named = "".join(f", {name}={value!r}" for name, value in arguments.items() if value is not None)
    return f"Test({condition.kind}, {condition.column!r}{named})"
