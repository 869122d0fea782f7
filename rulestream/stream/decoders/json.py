"""JSON in UTF-8."""

from typing import Any

from pydantic_core import from_json

from rulestream.stream.base import Decoder
from rulestream.stream.records import json_reason


class JsonDecoder(Decoder):
    def parse(self, data: bytes) -> Any:
        try:
            return from_json(data)
        except ValueError as error:
            raise ValueError(json_reason(str(error))) from None

    def decode(self, data: bytes, validator: Any, list_validator: Any = None) -> Any:
        """pydantic checks JSON as it parses it, which is faster than doing one after the other."""
        return (list_validator if list_validator and data.lstrip().startswith(b"[") else validator).validate_json(data)


JSON = JsonDecoder()
