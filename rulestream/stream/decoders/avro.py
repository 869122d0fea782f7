"""Avro, read by fastavro under the schema that wrote it."""

from collections.abc import Sequence
from io import BytesIO
from operator import itemgetter
from typing import Any
from uuid import UUID

import orjson
from fastavro import parse_schema, schemaless_reader
from fastavro.read import LOGICAL_READERS

from rulestream.stream.decoders import logical
from rulestream.stream.decoders.logical import Converter

_AS_JSON = "rulestream-json"
"""A logical type of our own, under which fastavro hands us each value that is not yet of one of JSON's types."""
_PLAIN: dict[str, Converter] = {"bytes": logical.binary, "fixed": logical.binary, "float": logical.single}


def _convert(value: Any, schema: Any, _: Any) -> Any:
    return schema[_AS_JSON](value)


for _type in ("int", "long", "float", "string", "bytes", "fixed", "record"):
    LOGICAL_READERS[f"{_type}-{_AS_JSON}"] = _convert


class AvroReader:
    def __init__(self, texts: Sequence[tuple[str, str]]) -> None:
        """`texts` has the name and text of each schema that this one refers to, and then its own."""
        *others, own = (_marked(orjson.loads(text)) for _, text in texts)
        if not (isinstance(own, dict) and "fields" in own):
            # fastavro follows references only from a record. One with a single field is written as that field alone.
            own = {"type": "record", "name": "_", "fields": [{"name": "_", "type": own}]} | _converting(itemgetter("_"))
        named: dict[str, Any] = {}
        for schema in (*others, own):  # a reader uses no default, and old registries took wrong ones
            self._schema: Any = parse_schema(schema, named, _ignore_default_error=True)
        self.fields = {field["name"] for field in self._schema["fields"]}

    def __call__(self, data: bytes, start: int) -> Any:
        stream = BytesIO(data)
        stream.seek(start)
        value = schemaless_reader(stream, self._schema)
        if stream.read(1):
            raise ValueError("bytes are left over")
        return value


def _marked(schema: Any) -> Any:
    """The schema with our logical type wherever a value needs converting, and with no other."""
    if isinstance(schema, list):
        return list(map(_marked, schema))
    if isinstance(schema, str):
        return _marked({"type": schema}) if schema in _PLAIN else schema
    marked = {key: _marked(inner) if key in ("items", "values") else inner for key, inner in schema.items()}
    if "fields" in schema:
        marked["fields"] = [field | {"type": _marked(field["type"])} for field in schema["fields"]]
    name = marked.pop("logicalType", None) or schema.get("connect.name")
    convert = logical.converter(name, schema.get("connect.parameters", {}) | schema) or _PLAIN.get(schema["type"])
    if name == "uuid" and schema["type"] == "fixed":
        convert = _uuid
    return marked | _converting(convert) if convert else marked


def _converting(convert: Converter) -> dict[str, Any]:
    return {"logicalType": _AS_JSON, _AS_JSON: convert}


def _uuid(value: bytes) -> str:
    return str(UUID(bytes=value))
