"""JSON in UTF-8."""

from typing import Any

import orjson

from rulestream.stream.base import Decoder


class JsonDecoder(Decoder):
    def parse(self, data: bytes) -> Any:
        return orjson.loads(data)

    def decode(self, data: bytes, validator: Any, list_validator: Any = None) -> Any:
        """pydantic checks JSON as it parses it, which is faster than doing one after the other."""
        return (list_validator if list_validator and data.lstrip().startswith(b"[") else validator).validate_json(data)


JSON = JsonDecoder()
