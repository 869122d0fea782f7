"""The logical types of Avro, Kafka Connect and Debezium as JSON's: times in ISO 8601, and decimals as numbers."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from rulestream.stream.paths import embedded_json

Converter = Callable[[Any], Any]

NANOSECOND, MICROSECOND, MILLISECOND, SECOND, DAY = 1, 10**3, 10**6, 10**9, 86_400 * 10**9
LARGEST_EXACT = 10**15
"""A larger decimal is likely an id, which a float would change, so it becomes text."""

_EPOCH = datetime(1970, 1, 1)


def converter(name: str | None, parameters: Mapping[str, Any]) -> Converter | None:
    """What reads a value of the logical type with this name, if its plain value will not do."""
    if name in ("decimal", "org.apache.kafka.connect.data.Decimal"):
        return partial(decimal, scale=int(parameters.get("scale", 0)))
    return _CONVERTERS.get(name or "")


def timestamp(count: int, unit: int) -> str | None:
    """A time outside the calendar, such as PostgreSQL's infinity, is no time."""
    try:
        return (_EPOCH + timedelta(0, 0, count * unit // MICROSECOND)).isoformat() + "Z"
    except OverflowError:
        return None


def decimal(unscaled: bytes | str | float, scale: int) -> float | str:
    """From the bytes of its digits, or from those in base64. Some converters write a plain number."""
    if not isinstance(unscaled, bytes | str):
        return unscaled
    digits = b64decode(unscaled, validate=True) if isinstance(unscaled, str) else unscaled
    return number(Decimal(f"{int.from_bytes(digits, signed=True)}e{-scale}"))


def number(value: Decimal) -> float | str:
    if not -LARGEST_EXACT < value < LARGEST_EXACT:
        return str(value)
    return int(rounded) if (rounded := float(value)).is_integer() else rounded


def single(value: float) -> float:
    """A 32-bit float by its shortest digits, or 0.1 would be 0.10000000149."""
    return float(str(np.float32(value)))


def binary(value: bytes) -> str:
    """In base64, as Kafka Connect and Protobuf write bytes in JSON."""
    return b64encode(value).decode()


def _date(days: int) -> str | None:
    return (time := timestamp(days, DAY)) and time.partition("T")[0]


def _time_of_day(count: int, unit: int) -> str | None:
    return (time := timestamp(count, unit)) and time.partition("T")[2].removesuffix("Z")


def _with_own_scale(value: Mapping[str, Any]) -> float | str:
    return decimal(value["value"], value["scale"])


_CONNECT, _DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium.time."
_NAMES: list[tuple[Converter, list[str]]] = [
    (_date, ["date", f"{_CONNECT}Date", f"{_DEBEZIUM}Date"]),
    (partial(_time_of_day, unit=MILLISECOND), ["time-millis", f"{_CONNECT}Time", f"{_DEBEZIUM}Time"]),
    (partial(_time_of_day, unit=MICROSECOND), ["time-micros", f"{_DEBEZIUM}MicroTime"]),
    (partial(_time_of_day, unit=NANOSECOND), [f"{_DEBEZIUM}NanoTime"]),
    (
        partial(timestamp, unit=MILLISECOND),
        ["timestamp-millis", "local-timestamp-millis", f"{_CONNECT}Timestamp", f"{_DEBEZIUM}Timestamp"],
    ),
    (
        partial(timestamp, unit=MICROSECOND),
        ["timestamp-micros", "local-timestamp-micros", f"{_DEBEZIUM}MicroTimestamp"],
    ),
    (partial(timestamp, unit=NANOSECOND), ["timestamp-nanos", "local-timestamp-nanos", f"{_DEBEZIUM}NanoTimestamp"]),
    (lambda count: count * MICROSECOND / SECOND, [f"{_DEBEZIUM}MicroDuration"]),
    (lambda count: count / SECOND, [f"{_DEBEZIUM}NanoDuration"]),
    (_with_own_scale, ["io.debezium.data.VariableScaleDecimal"]),
    (embedded_json, ["io.debezium.data.Json"]),
]
_CONVERTERS = {name: convert for convert, names in _NAMES for name in names}
