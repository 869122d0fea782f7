"""Debezium's change events, which tell of a row that was inserted, updated or deleted in a database."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from rulestream.stream.paths import Fields, embedded_json

Operation = Literal["insert", "update", "delete", "truncate"]

MARKS = ("op", "__op", "__deleted")
"""A change event has one of these fields."""
NOT_APPLIED = (
    "Some updates or deletes in a database were not applied, and `status` counts them as unapplied. "
    "Only documents and triples can follow them, and only if the message has the row's key or its old values."
)

_OPERATIONS: dict[object, Operation] = {"c": "insert", "r": "insert", "u": "update", "d": "delete", "t": "truncate"}
_UNCHANGED = "__debezium_unavailable_value"
"""PostgreSQL leaves a long value out of an update that does not touch it."""


class ChangeEvent(NamedTuple):
    """A row before and after, each as the records that it holds. A database often withholds the row before."""

    operation: Operation
    before: list[Any]
    after: list[Any]
    has_old_values: bool = False
    """Whether the row before holds more than its id."""
    time: int | None = None
    """When the database made the change."""


def change_event(record: Any, wanted: Collection[str]) -> ChangeEvent | None:
    """The event, if the record is one. Each row gains those fields of the envelope that are `wanted`."""
    if type(record) is not dict:
        return None
    if "__deleted" in record or "__op" in record:
        return _from_flattened(record, wanted)
    operation = _OPERATIONS.get(code) if type(code := record.get("op")) is str else None
    before, after, source = (
        embedded_json(record.get("before")),
        embedded_json(record.get("after")),
        record.get("source"),
    )
    has_row = type(before) is dict or type(after) is dict
    if not operation or not (has_row or (type(source) is dict and "connector" in source)):
        return None
    time = source.get("ts_ms") if type(source) is dict else None
    rows = ([_with_envelope(row, record, wanted)] if type(row) is dict else [] for row in (before, after))
    return ChangeEvent(operation, next(rows), next(rows), _has_values(before), time if type(time) is int else None)


def unwrapped(value: Any) -> Any:
    """The row or record inside any envelope, which is what shows the format of a file."""
    if type(value) is dict and value.keys() == {"schema", "payload"} and type(value["payload"]) in (dict, list):
        value = value["payload"]
    event = change_event(value, ())
    return next(iter(event.after or event.before), None) if event else value


def _has_values(row: Any) -> bool:
    """In place of a value that is withheld, Debezium writes a null, a blank or a zero."""
    return type(row) is dict and sum(map(bool, row.values())) > 1


def _with_envelope(row: Fields, envelope: Fields, wanted: Collection[str]) -> Fields:
    """So `after.sku` means `sku`, in the row before as well, and `source.table` can be named."""
    if _UNCHANGED in row.values():
        row = {name: value for name, value in row.items() if value != _UNCHANGED}
    envelope = envelope | {"after": row}
    envelope["payload"] = dict(envelope)
    return {name: envelope[name] for name in wanted if name in envelope} | row


def _from_flattened(record: Fields, wanted: Collection[str]) -> ChangeEvent:
    """Debezium's ExtractNewRecordState leaves one row, with what it keeps of the envelope under `__` names."""
    row = {name: value for name, value in record.items() if not name.startswith("__") or name in wanted}
    rows = [_with_envelope(row, {}, wanted)]
    if record.get("__deleted") in ("true", True) or record.get("__op") == "d":
        return ChangeEvent("delete", rows, [], _has_values(row))
    return ChangeEvent("update" if record.get("__op") == "u" else "insert", [], rows)
