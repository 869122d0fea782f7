"""JSON in UTF-8, bare or in Kafka Connect's envelope."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json

from rulestream.stream.base import Decoder
from rulestream.stream.decoders.connect import without_envelope
from rulestream.stream.records import json_reason


class JsonDecoder(Decoder):
    def parse(self, data: bytes) -> Any:
        try:
            value = from_json(data)
        except ValueError as error:
            raise ValueError(json_reason(str(error))) from None
        return without_envelope(value)

    def decode(self, data: bytes, validator: Any, list_validator: Any = None) -> Any:
        """pydantic checks JSON as it parses it, which is faster than doing one after the other."""
        return (list_validator if list_validator and data.lstrip().startswith(b"[") else validator).validate_json(data)

    def is_bare(self, values: Sequence[bytes]) -> bool:
        text = b"".join(values)
        has_envelope = b"{" in text and (b'"payload"' in text or b'"op"' in text or b'"__' in text)
        return not (has_envelope or b"null" in values)


JSON = JsonDecoder()
