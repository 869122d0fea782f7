"""The answers of any kind of model, from an open store."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import orjson

from rulestream.errors import UsageError
from rulestream.models import queries, reading
from rulestream.models.classification import reader as class_reading
from rulestream.models.facts import reader as fact_queries
from rulestream.models.facts.table import FactRuleTable
from rulestream.models.results import Row, Table
from rulestream.models.settings import Settings
from rulestream.storage.store import Store
from rulestream.stream.base import Format
from rulestream.stream.decoders.json import JSON
from rulestream.stream.formats.documents import DocumentFormat
from rulestream.stream.records import Message
from rulestream.stream.sessions import gap_of, gather


def rules(store: Store, limit: int, **options: Any) -> tuple[int, list[Row]]:
    """How many rules pass the filters, and the best of them."""
    table = rule_table(store, **options)
    return len(table), table[:limit] if isinstance(table, list) else list(table.head(limit))


def rule_table(store: Store, sort: str | None = None, associations: bool = False, **filters: Any) -> Table | list[Row]:
    settings = Settings.stored(store)
    if settings.kind == "facts":
        for name in filters.keys() - fact_queries.FILTERS:
            raise UsageError(f"{name} does not apply to a facts model")
        return FactRuleTable(fact_queries.choose_rules(store, **filters).rules, sort or "weight")
    if settings.target and not associations:
        return queries.class_rules(class_reading.classifier(store), sort, **filters)
    return queries.association_rules(store, sort, **filters)


def predict(store: Store, records: Sequence[Any]) -> list[Row]:
    reading.need_kind(store, "transactions")
    classifier, settings = class_reading.classifier(store), Settings.stored(store)
    batch = _decoded(queries.format_to_read(store, to_classify=True), records)
    if batch.keys:
        batch = gather(batch, gap_of(settings.pause))
    return list(class_reading.predictions(classifier, settings, batch, range(len(batch)))) if len(batch) else []


def infer(store: Store, documents: Sequence[Any], **question: Any) -> list[Row]:
    reading.need_kind(store, "facts")
    format = DocumentFormat(replace(Settings.stored(store), window=None, time=None))
    format.needs_ids = False
    if format.settings.format == "triples" and all(
        isinstance(record, dict) and "subject" in record for record in documents
    ):
        documents = [{"facts": documents}]
    return fact_queries.infer(store, _decoded(format, documents), **question)


def _decoded(format: Format[Any], records: Sequence[Any]) -> Any:
    try:
        decoded = format.from_messages([Message(orjson.dumps(record)) for record in records], JSON)
    except orjson.JSONEncodeError as error:
        raise UsageError(f"the records cannot be read: {error}") from None
    for place, reason in decoded.problems.items():
        raise UsageError(f"record {place}: {reason}")
    return decoded.batch
