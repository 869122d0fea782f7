"""Telling from the start of a file which format it holds."""

from collections import Counter
from typing import Any

from rulestream.errors import RulestreamError, UsageError
from rulestream.stream.files.file import File
from rulestream.stream.formats import ntriples
from rulestream.stream.formats.headings import FactNames, find_heading
from rulestream.stream.formats.sequences import is_spmf, is_xes
from rulestream.stream.formats.triples import unread_columns
from rulestream.stream.paths import is_path
from rulestream.stream.rows import TextRow
from rulestream.stream.settings import InputSettings


def detect(file: File, given: InputSettings, remembered: str | None) -> str:
    """The format that the model remembers, unless the file is plainly in another; else the only one that fits."""
    if file.is_json and (named := by_paths(given)):
        return remembered or named
    found = candidates(file, given)
    if remembered == "triples" and not file.is_json and found == ["baskets"]:  # both may be three words a line
        return remembered
    if remembered == "sequences" and found in (["baskets"], ["events"]):  # the same shapes, read in order
        return remembered
    if remembered:
        if len(found) == 1 and found != [remembered]:
            remedy = "say which it is with `format`, or give them a model of their own"
            raise RulestreamError(f"{file.name} seems to hold {found[0]}, but the model reads {remembered}; {remedy}")
        return remembered
    if file.is_empty:
        raise RulestreamError(f"{file.name} is empty")
    if any(FactNames.of(given)):
        return "documents" if given.key or found == ["documents"] else "triples"
    if given.target and "=" in given.target and "table" in found:
        return "table"
    if given.key and given.item and not (file.is_json and found == ["events"]):
        return "events" if given.gap else "long"
    if not file.is_json and is_xes(file.sample_rows()):
        return "sequences"
    if len(found) != 1:
        options = " or ".join(f"`format={name}`" for name in found) or "`format`"
        raise UsageError(f"{file.name} could be read in several ways; say which with {options}")
    return found[0]


def by_paths(given: InputSettings) -> str | None:
    """The format that a path to the items implies, where the shape of nested records tells nothing."""
    if not (given.item and is_path(given.item)):
        return None
    return ("events" if given.gap else "long") if given.key else "baskets"


def candidates(file: File, given: InputSettings) -> list[str]:
    return shapes_of(file.sample_values()) if file.is_json else _for_text(file, given)


def shapes_of(values: list[Any]) -> list[str]:
    def shape(value: Any) -> tuple[str, ...]:
        if isinstance(value, list) or "items" in value:
            return ("baskets",)
        is_fact = {"subject", "predicate", "object"} <= value.keys()
        has_id = any(value.get(name) is not None for name in ("document", "id", "title"))
        if "facts" in value or "vertexSet" in value or (is_fact and "verdict" in value and has_id):
            return ("documents",)
        if is_fact:
            return ("triples",)
        return ("events",) if {"key", "time", "event"} <= value.keys() else ("table", "long", "events")

    shapes = Counter(shape(value) for value in values if isinstance(value, list | dict))
    return list(shapes.most_common(1)[0][0]) if shapes else []


def _for_text(file: File, given: InputSettings) -> list[str]:
    if ntriples.is_in(file.sample):
        return ["triples"]
    if is_spmf(file.sample_rows()):
        return ["sequences"]
    names = FactNames.of(given)
    if not (heading := find_heading(file.sample_rows(), names)) or not (heading.has_predicate or names.constant):
        return _for_rows(file.sample_rows(), file.delimiter)
    header = heading.standard
    if given.key or header.find("document") is not None:
        return ["documents"]
    is_doubtful = unread_columns(heading, given) or header.find("verdict") is not None
    return ["documents", "triples"] if is_doubtful else ["triples"]


def _for_rows(rows: list[TextRow], delimiter: str | None) -> list[str]:
    if not rows:
        return []
    width, alike = Counter(map(len, rows)).most_common(1)[0]
    has_header = any(len(row) >= width and all(row[1:width]) for row in rows[:5])
    if delimiter is None or alike < 0.7 * len(rows) or not has_header:
        return ["baskets"]
    return ["baskets", "table", "long", "events", *(["triples"] if width in (3, 4) else [])]
