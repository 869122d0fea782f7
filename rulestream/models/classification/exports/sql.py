"""A classifier as one SQL expression, for SQLite and PostgreSQL. Names and values appear only inside quotes."""

from collections.abc import Mapping

from rulestream.errors import UsageError
from rulestream.models.classification.classifier import Classifier
from rulestream.models.classification.exports.cells import Cell, as_tested, cells_of, respellings, tested_cells
from rulestream.rules.association.naming import find_items
from rulestream.rules.classification.conditions import Condition
from rulestream.rules.classification.scorecard import ClassRule, Scorecard


def to_sql(classifier: Classifier, headings: Mapping[str, str], field: str) -> str:
    """The expression that gives this field of `predict`, or the probability of the class of this name."""
    cells = tested_cells(classifier)
    aliases = {cell: f"{cell.kind}_{number}" for number, cell in enumerate(cells, 1)}
    readings = [
        f"{_reading(headings.get(cell.column, cell.column), cell, values)} AS {aliases[cell]}"
        for cell, values in cells.items()
    ]
    source = "FROM (SELECT\n" + _lines(readings or ["1 AS no_rule"], ",") + "\n) AS cells"
    scores = [_score(card, aliases) for card in classifier.cards.values()]
    if len(scores) == 1:
        return f"(SELECT {_of_one(classifier, field)} FROM (\nSELECT {scores[0]} AS score\n{source}\n) AS scores)\n"
    classes = ", ".join(f"({number}, {_text(name)})" for number, name in enumerate(classifier.cards, 1))
    cases = "\n".join(f"WHEN {number} THEN {score}" for number, score in enumerate(scores, 1))
    rows = f"SELECT column1 AS place, column2 AS name, CASE column1\n{cases}\nEND AS score"
    value, order = _of_several(classifier, field)
    return f"(SELECT {value} FROM (\n{rows}\n{source}, (VALUES {classes}) AS classes\n) AS scores{order})\n"


def _of_one(classifier: Classifier, field: str) -> str:
    ((name, card),) = classifier.cards.items()
    probability = "1 / (1 + EXP(-score))"
    positive = f"{probability} >= {card.least_probability!r}"
    fields = {"probability": probability, "positive": positive, name: probability}
    if classifier.other:
        fields[classifier.other] = "1 / (1 + EXP(score))"
        fields["class"] = f"CASE WHEN {positive} THEN {_text(name)} ELSE {_text(classifier.other)} END"
    return _chosen(field, fields)


def _of_several(classifier: Classifier, field: str) -> tuple[str, str]:
    fields = {"probability": "MAX(EXP(score)) / SUM(EXP(score))", "class": "name"}
    for number, name in enumerate(classifier.cards, 1):
        fields[name] = f"SUM(CASE place WHEN {number} THEN EXP(score) END) / SUM(EXP(score))"
    value = _chosen(field, fields)
    return value, " ORDER BY score DESC, place LIMIT 1" if value == "name" else ""


def _chosen(field: str, fields: Mapping[str, str]) -> str:
    if not (found := find_items(field, fields, patterns=False)):
        raise UsageError(f"`field` takes one of {', '.join(map(repr, fields))}; not {field!r}")
    return fields[found[0]]


def _reading(heading: str, cell: Cell, values: list[str]) -> str:
    """A cell's value, or NULL. It passes through text, so the column may have any type."""
    name = _storable(heading).replace('"', '""')
    text = f'CAST("{name}" AS TEXT)'
    if cell.kind == "number":
        is_number = f"LTRIM({text}, '0123456789.+-eE ') = '' AND LTRIM({text}, '.+-eE ') <> ''"
        return f'CASE WHEN {is_number} THEN CAST("{name}" AS DOUBLE PRECISION) END'
    if cell.kind == "date":
        return f"CASE WHEN TRIM({text}) LIKE '____-__-__%' THEN REPLACE(TRIM({text}), 'T', ' ') END"
    for written, plain in respellings(values).items():
        text = f"REPLACE({text}, {_text(written)}, {_text(plain)})"
    return f"NULLIF(LOWER(TRIM({text})), '')"


def _score(card: Scorecard, aliases: Mapping[Cell, str]) -> str:
    base = f"CAST({card.base!r} AS DOUBLE PRECISION)"
    if card.additive or not card.rules:
        return "\n".join([base, *(f"  + {rule.weight!r} * {_degree(rule, aliases)}" for rule in card.rules)])
    riskiest_first = sorted(card.rules, key=lambda rule: -rule.weight)
    cases = _lines([f"WHEN {_degree(rule, aliases)} = 1 THEN {rule.weight!r}" for rule in riskiest_first])
    return f"{base} + CASE\n{cases}\n  ELSE 0 END"


def _degree(rule: ClassRule, aliases: Mapping[Cell, str]) -> str:
    return " * ".join(_passing(as_tested(condition), aliases) for condition in rule.conditions)


def _passing(condition: Condition, aliases: Mapping[Cell, str]) -> str:
    value = (" + " if condition.sign > 0 else " - ").join(aliases[cell] for cell in cells_of(condition))
    if condition.tests_only_gaps:
        return f"CASE WHEN {value} IS {'NULL' if condition.gap == 1 else 'NOT NULL'} THEN 1 ELSE 0 END"
    if condition.kind == "text":
        test = f"{value} {'NOT IN' if condition.negated else 'IN'} ({', '.join(map(_text, condition.values))})"
    else:
        signs = (">=", "<") if condition.kind == "date" else (">", "<=")
        bounds = [bound and (_date(bound) if condition.kind == "date" else bound) for bound in condition.bounds]
        test = " AND ".join(f"{value} {sign} {bound}" for sign, bound in zip(signs, bounds, strict=True) if bound)
    gap = f" WHEN {value} IS NULL THEN {condition.gap!r}" if condition.gap else ""
    return f"CASE WHEN {test} THEN 1{gap} ELSE 0 END"


def _date(moment: str) -> str:
    """The shortest spelling, since as text it must sort no later than any other spelling of the same moment."""
    return _text(moment.replace("T", " ").removesuffix(":00"))


def _text(value: str) -> str:
    return "'" + _storable(value).replace("'", "''") + "'"


def _storable(text: str) -> str:
    return text.replace("\0", "\ufffd")  # SQL has no way to write it


def _lines(parts: list[str], separator: str = "") -> str:
    return f"{separator}\n".join(f"  {part}" for part in parts)
