"""What a transactions model answers, as plain rows: the same for the commands, the HTTP API and Kafka."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from rulestream.models import reading
from rulestream.models.association.recommendations import Recommendations
from rulestream.models.results import LOWER_IS_BETTER, Row, RuleTable
from rulestream.models.settings import Settings
from rulestream.rules.association.naming import find_items
from rulestream.rules.association.view import View
from rulestream.rules.measures import measure_named
from rulestream.storage.store import Store
from rulestream.stream.values.hierarchy import Hierarchy

if TYPE_CHECKING:
    from rulestream.models.classification.classifier import Classifier
    from rulestream.stream.base import Format

BOUNDED = ("count", "support", "confidence", "lift", "importance")


def association_rules(
    store: Store, sort: str | None = None, measures: Sequence[str] = (), top: int | None = None, **options: Any
) -> RuleTable:
    """The options are those of a `View`."""
    view, sort = View(**options), sort or "leverage"
    if view.negative or top is not None:  # these need counts that were not published
        from rulestream.models.association.writer import restore

        return restore(store).rules(sort=sort, measures=measures, top=top, **options)
    return RuleTable(*view.select(reading.itemsets(store)), sort, measures)


def recommender(store: Store) -> Recommendations:
    table = store.get("hierarchy")
    hierarchy = Hierarchy(table, bool(Settings.stored(store).ignore_case)) if table else None
    return Recommendations(reading.itemsets(store), hierarchy)


def class_rules(
    classifier: "Classifier", sort: str | None = None, measures: Sequence[str] = (), **options: Any
) -> list[Row]:
    """The options are `if_`, `then`, and `min_` with any of `BOUNDED`."""
    extra = [measure_named(name, "weight") for name in (*measures, sort) if name]
    rows = [row for row in classifier.rules([name for name in extra if name != "weight"]) if _chosen(row, options)]
    return sorted(rows, key=itemgetter(extra[-1]), reverse=extra[-1] not in LOWER_IS_BETTER) if sort else rows


def _chosen(row: Row, options: Mapping[str, Any]) -> bool:
    bounds = ((row[measure], options.get(f"min_{measure}")) for measure in BOUNDED)
    return (
        all(least is None or value >= least for value, least in bounds)
        and all(find_items(typed, row["if"]) for typed in options.get("if_") or ())
        and any(find_items(typed, row["then"]) for typed in options.get("then") or ["*"])
    )


def format_to_read(store: Store, to_classify: bool) -> "Format[Any]":
    """Reads records the way that the model would, without learning from them.

    Records `to_classify` need no target, and none is filtered out of a table, so that answers line up with its rows.
    """
    from rulestream.stream.formats.detection import FORMATS  # loads pydantic
    from rulestream.stream.formats.tables import TableFormat

    settings, classes = replace(Settings.stored(store), window=None), store.get("classes") or {}
    if to_classify:
        settings = replace(settings, target=None, where=None if settings.format == "table" else settings.where)
    assert settings.format
    format = FORMATS[settings.format](settings)
    format.restore_dialect(store.get("habits", {}))
    if "cards" in classes and isinstance(format, TableFormat):
        rules = (rule for card in classes["cards"].values() for rule in card["rules"])
        format.expect(classes["numeric"], classes["text"], {test[0] for tests, *_ in rules for test in tests})
        format.keeps_empty_rows = to_classify
    return format
