"""A classifier as one SQL expression, for SQLite and PostgreSQL. Names and values appear only inside quotes."""

from collections.abc import Iterator, Mapping
from itertools import product

from rulestream.errors import UsageError
from rulestream.models.classification.cells import GAP_MARKS
from rulestream.models.classification.classifier import Classifier
from rulestream.models.classification.exports.cells import Cell, Dialect, as_tested, cells_of, respellings, tested_cells
from rulestream.rules.association.naming import find_items
from rulestream.rules.classification.conditions import Condition
from rulestream.rules.classification.scorecard import ClassRule, Scorecard


def to_sql(classifier: Classifier, dialect: Dialect, target: str, field: str) -> str:
    """The expression that gives this field of `predict`, or the probability of the class of this name."""
    cells = tested_cells(classifier)
    aliases = {cell: f"{cell.kind}_{number}" for number, cell in enumerate(cells, 1)}
    texts = [f"{_cleaned(cell, values, dialect)} AS {aliases[cell]}" for cell, values in cells.items()]
    readings = [f"{_reading(cell, alias, dialect)} AS {alias}" for cell, alias in aliases.items()]
    inner, outer = (_lines(parts or ["1 AS no_rule"], ",") for parts in (texts, readings))
    # A LIMIT keeps the planner from copying each expression into every place that uses it.
    source = f"FROM (SELECT\n{outer}\nFROM (SELECT\n{inner}\nLIMIT 1) AS texts LIMIT 1) AS cells"
    classifier = classifier.renamed(str, lambda name: name.removeprefix(f"{target}="))
    field = field[len(target) + 1 :] if field.lower().startswith(f"{target.lower()}=") else field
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


def _cleaned(cell: Cell, values: list[str], dialect: Dialect) -> str:
    """A cell as text, so that its column may have any type, with one spelling where it could have several."""
    name = _storable(dialect.headings.get(cell.column, cell.column)).replace('"', '""')
    text = f'CAST("{name}" AS TEXT)'
    if cell.kind == "text":
        return f"LOWER(TRIM({_replaced(text, respellings(values))}))"
    if cell.kind == "date":
        return _replaced(f"TRIM({text})", {"/": "-", ".": "-", "T": " "})
    plain = _replaced(text, dialect.number_symbols)
    return f"CASE WHEN {_is_number(text)} THEN {text} ELSE {plain} END" if dialect.has_decimal_comma else plain


def _reading(cell: Cell, text: str, dialect: Dialect) -> str:
    """The value in a cleaned cell, or NULL. A date becomes text that sorts in its order."""
    if cell.kind == "number":
        return f"CASE WHEN {_is_number(text)} THEN CAST({text} AS DOUBLE PRECISION) END"
    if cell.kind == "date":
        return "CASE\n    " + "\n    ".join(_date_layouts(text, dialect)) + "\n  END"
    return f"CASE WHEN {text} NOT IN ({', '.join(map(_text, ('', *GAP_MARKS)))}) THEN {text} END"


def _is_number(text: str) -> str:
    return f"LTRIM({text}, '0123456789.+-eE') = '' AND LTRIM({text}, '.+-eE') <> ''"


def _date_layouts(text: str, dialect: Dialect) -> Iterator[str]:
    """A case for each order and width of the parts, as the databases have no function in common that splits text."""
    orders = ["ymd"] if dialect.is_day_first is None else ["ymd", "dmy" if dialect.is_day_first else "mdy"]
    for order, month, day in product(orders, (2, 1), (2, 1)):
        widths, parts, start = {"y": 4, "m": month, "d": day}, {}, 1
        for part in order:
            padding = "'0' || " if widths[part] == 1 else ""
            parts[part], start = f"{padding}SUBSTR({text}, {start}, {widths[part]})", start + widths[part] + 1
        pattern, rest = "-".join("_" * widths[part] for part in order), f"SUBSTR({text}, {start})"
        time = f"CASE WHEN {rest} LIKE '_:%' THEN ' 0' ELSE ' ' END || {rest}"
        is_it = f"{text} || ' ' LIKE '{pattern} %'"
        yield f"WHEN {is_it} THEN {parts['y']} || '-' || {parts['m']} || '-' || {parts['d']} || {time}"


def _replaced(text: str, replacements: Mapping[str, str]) -> str:
    for written, plain in replacements.items():
        text = f"REPLACE({text}, {_text(written)}, {_text(plain)})"
    return text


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
