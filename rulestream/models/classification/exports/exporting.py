from collections.abc import Mapping
from typing import Any

from rulestream.errors import RulestreamError, UsageError
from rulestream.models.classification.classifier import Classifier
from rulestream.models.classification.exports.cells import Dialect
from rulestream.models.classification.exports.pmml import to_pmml
from rulestream.models.classification.exports.python import to_python
from rulestream.models.classification.exports.sql import to_sql
from rulestream.models.results import Text


def export(classifier: Classifier, to: str, target: str, stored: Mapping[str, Any], field: str | None) -> Text:
    """`target` is the column of the class, and `stored` the dialect that the model has stored."""
    dialect = Dialect.of(stored)
    if to not in ("sql", "python", "pmml"):
        raise RulestreamError(f"class rules export to sql, python or pmml; {to} needs a facts model")
    dates = ", ".join(column for column, kind in classifier.kinds.items() if kind == "date")
    notes = (
        [f"Text in {dates} must have the month as a number, a year of four digits, and a 24-hour time."]
        if dates
        else []
    )
    if to == "sql":
        return Text(to_sql(classifier, dialect, target, field or "probability"), notes)
    if field:
        raise UsageError(f"`field` applies to sql, which gives one value; {to} gives them all")
    return Text(to_python(classifier, dialect) if to == "python" else to_pmml(classifier, dialect, target), notes)
