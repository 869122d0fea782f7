from collections.abc import Mapping
from typing import Any

from rulestream.errors import RulestreamError, UsageError
from rulestream.models.classification.classifier import Classifier
from rulestream.models.classification.exports.pmml import to_pmml
from rulestream.models.classification.exports.python import to_python
from rulestream.models.classification.exports.sql import to_sql
from rulestream.models.results import Text


def export(classifier: Classifier, to: str, target: str, dialect: Mapping[str, Any], field: str | None) -> Text:
    """`target` is the column of the class, and `dialect` says how the table writes its headings and its cells."""
    headings = dialect.get("headings", {})
    if to not in ("sql", "python", "pmml"):
        raise RulestreamError(f"class rules export to sql, python or pmml; {to} needs a facts model")
    if to == "sql":
        return Text(to_sql(classifier, headings, field or "probability"))
    if field:
        raise UsageError(f"`field` applies to sql, which gives one value; {to} gives them all")
    return Text(to_python(classifier, dialect) if to == "python" else to_pmml(classifier, headings, target))
