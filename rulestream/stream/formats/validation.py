"""Checking records one at a time, and saying why a bad one is rejected."""

from collections.abc import Callable, Iterable

from pydantic import ValidationError

from rulestream.errors import UsageError
from rulestream.stream.records import (
    MOST_MESSAGE_BYTES,
    Decoded,
    MissingField,
    Raw,
    Reason,
    Record,
    TooLarge,
    check_size,
    json_reason,
    reason_of,
)

_REASONS: dict[str, type[Reason]] = {"missing": MissingField, "too_long": TooLarge, "string_too_long": TooLarge}


def decode_each(raws: Iterable[Raw], decode: Callable[[Raw], Record | None]) -> Decoded[list[Record]]:
    """Decode one record at a time, so that a bad one costs only itself. `decode` gives None to pass one over."""
    skipped = list[int]()
    decoded: Decoded[list[Record]] = Decoded([], {}, skipped)
    keep = decoded.batch.append
    for index, raw in enumerate(raws):
        try:
            if isinstance(raw, tuple) and len(value := getattr(raw, "value", None) or b"") > MOST_MESSAGE_BYTES:
                check_size(value)
            record = decode(raw)
        except UsageError:
            raise
        except ValueError as error:
            decoded.problems[index] = reason_for(error)
            continue
        if record is None:
            skipped.append(index)
        else:
            keep(record)
    return decoded


def reason_for(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return reason_of(error)
    first = error.errors(include_url=False)[0]
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] == "json_invalid" or "recursion limit" in message:
        return json_reason(message)
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"]).removeprefix(".")
    message = "is missing" if first["type"] == "missing" else message.removeprefix("Input ")
    kind = _REASONS.get(first["type"], Reason)
    return kind(f"{place or 'the record'}{' ' if message[0].islower() else ': '}{message}")
