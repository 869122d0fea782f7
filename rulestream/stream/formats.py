"""The formats by name, and telling from the start of a file which one it holds."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from rulestream.errors import UsageError
from rulestream.stream.baskets import BasketFormat
from rulestream.stream.documents import DocumentFormat
from rulestream.stream.events import EventFormat, LongFormat
from rulestream.stream.files import File
from rulestream.stream.records import Format, Header, Row
from rulestream.stream.settings import FormatName, InputSettings
from rulestream.stream.tables import TableFormat

FORMATS: dict[FormatName, Callable[[InputSettings], Format[Any]]] = {
    "baskets": BasketFormat,
    "long": LongFormat,
    "events": EventFormat,
    "table": TableFormat,
    "documents": DocumentFormat,
}


def detect(file: File, settings: InputSettings) -> FormatName:
    candidates = candidates_for(file, settings)
    if len(candidates) > 1:
        options = " or ".join(f"--format {name}" for name in candidates)
        raise UsageError(f"{file.name} could be read in several ways; say which with {options}")
    return candidates[0]


def candidates_for(file: File, settings: InputSettings) -> list[FormatName]:
    """The formats that the start of the file fits."""
    if settings.key and settings.item:
        return ["long"]
    found = _for_json(file.sample_values()) if file.is_json else _for_rows(file.sample_rows(), file.delimiter)
    return found or list(FORMATS)


def _for_json(values: list[Any]) -> list[FormatName]:
    def shape(value: Any) -> tuple[FormatName, ...]:
        if isinstance(value, list) or "items" in value:
            return ("baskets",)
        if "facts" in value or "vertexSet" in value:
            return ("documents",)
        return ("events",) if {"key", "time", "event"} <= value.keys() else ("table", "long", "events")

    shapes = Counter(shape(value) for value in values if isinstance(value, list | dict))
    return list(shapes.most_common(1)[0][0]) if shapes else []


def _for_rows(rows: list[Row], delimiter: str | None) -> list[FormatName]:
    if not rows:
        return []
    if any(all(Header(row).find(name) is not None for name in ("subject", "predicate", "object")) for row in rows):
        return ["documents"]
    width, alike = Counter(map(len, rows)).most_common(1)[0]
    has_header = any(len(row) >= width and all(row[:width]) for row in rows[:5])
    if delimiter is None or alike < 0.7 * len(rows) or not has_header:
        return ["baskets"]
    return ["baskets", "table", "long", "events"]
