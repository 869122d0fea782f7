"""The formats by name, and telling from the start of a file which one it holds."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from rulestream.errors import RulestreamError, UsageError
from rulestream.stream.baskets import BasketFormat
from rulestream.stream.documents import DocumentFormat
from rulestream.stream.events import EventFormat, LongFormat
from rulestream.stream.files import File
from rulestream.stream.records import Format, Header, Row
from rulestream.stream.settings import FormatName, InputSettings, kind_of
from rulestream.stream.tables import TableFormat

FORMATS: dict[FormatName, Callable[[InputSettings], Format[Any]]] = {
    "baskets": BasketFormat,
    "long": LongFormat,
    "events": EventFormat,
    "table": TableFormat,
    "documents": DocumentFormat,
}


def detect(file: File, given: InputSettings, remembered: FormatName | None) -> FormatName:
    """The format that the model remembers, unless the file is plainly in another; else the only one that fits."""
    candidates = _for_json(file.sample_values()) if file.is_json else _for_rows(file.sample_rows(), file.delimiter)
    if remembered:
        if len(candidates) == 1 and candidates != [remembered]:
            same_kind = kind_of(candidates[0]) == kind_of(remembered)
            remedy = "say which it is with --format" if same_kind else "they need a model of their own"
            raise RulestreamError(
                f"{file.name} seems to hold {candidates[0]}, but the model reads {remembered}; {remedy}"
            )
        return remembered
    if file.is_empty:
        raise RulestreamError(f"{file.name} is empty")
    if given.target and "=" in given.target and "table" in candidates:
        return "table"
    if given.key and given.item and not (file.is_json and candidates == ["events"]):
        return "events" if given.gap else "long"
    if len(candidates) != 1:
        options = " or ".join(f"--format {name}" for name in candidates or FORMATS)
        raise UsageError(f"{file.name} could be read in several ways; say which with {options}")
    return candidates[0]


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
    has_header = any(len(row) >= width and all(row[1:width]) for row in rows[:5])
    if delimiter is None or alike < 0.7 * len(rows) or not has_header:
        return ["baskets"]
    return ["baskets", "table", "long", "events"]
