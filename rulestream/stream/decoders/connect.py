"""Kafka Connect's JSON, whose logical types are named in an envelope around each message or in a JSON Schema."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import orjson

from rulestream.stream.decoders import logical
from rulestream.stream.decoders.logical import Converter


def without_envelope(value: Any) -> Any:
    """The payload of `{"schema": ..., "payload": ...}`, as its schema means it. Any other value stays as it is."""
    if type(value) is not dict or value.keys() != {"schema", "payload"}:
        return value
    if not (schema := value["schema"]) or type(schema) is not dict:
        return value if schema else value["payload"]
    try:
        return converted(value["payload"], _compiled(orjson.dumps(schema)))
    except (TypeError, AttributeError, LookupError):
        raise ValueError("its schema is not one of Kafka Connect's") from None


def converted(value: Any, convert: Converter | None) -> Any:
    try:
        return value if convert is None or value is None else convert(value)
    except (TypeError, AttributeError, LookupError, ArithmeticError, ValueError):
        raise ValueError("its payload does not fit its schema") from None


def converter(schema: Mapping[str, Any]) -> Converter | None:
    """What reads the logical types in a value, if it has any. The schema is Connect's own, or a JSON Schema."""
    if len(branches := [branch for branch in schema.get("oneOf", ()) if branch.get("type") != "null"]) == 1:
        return converter(branches[0])
    parameters = schema.get("parameters") or schema.get("connect.parameters") or {}
    if convert := logical.converter(schema.get("name") or schema.get("title"), parameters):
        return convert
    if type(items := schema.get("items")) is dict and (each := converter(items)):
        return lambda values: [None if value is None else each(value) for value in values]
    fields = schema.get("properties") or {field["field"]: field for field in schema.get("fields", ())}
    typed = {name: found for name, field in fields.items() if type(field) is dict and (found := converter(field))}

    def record(row: dict[str, Any]) -> dict[str, Any]:
        return row | {name: read(row[name]) for name, read in typed.items() if row.get(name) is not None}

    return record if typed else None


@lru_cache(maxsize=64)
def _compiled(schema: bytes) -> Converter | None:
    return converter(orjson.loads(schema))
