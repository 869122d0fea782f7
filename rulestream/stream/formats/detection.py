"""Telling from the start of a file, or from a caller's first records, which format they are in."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from rulestream.errors import AmbiguousFileError, RulestreamError
from rulestream.stream.changes import unwrapped
from rulestream.stream.files.file import File
from rulestream.stream.formats.basket_layouts import basket_layout
from rulestream.stream.formats.extractors import holds_facts, is_apoc_node, names_its_text
from rulestream.stream.formats.headings import PARTS, FactNames, heading_of
from rulestream.stream.formats.row_shapes import ANY, ITEM_NAME, Guess, are_triples, guess_rows, guess_table
from rulestream.stream.formats.samples import NEARLY_ALL, plain
from rulestream.stream.paths import is_path
from rulestream.stream.rows import Header, text_rows
from rulestream.stream.settings import InputSettings

_LISTS = ("baskets", "sequences")
_EVENTS = ("events", "sequences", "long")


def detect(file: File, given: InputSettings, remembered: str | None) -> str:
    """The format that the model remembers, unless the file is plainly in another; else the one that it has."""
    guess = _guess(file, given)
    if remembered:
        if guess.formats and remembered not in guess.formats:
            seems = f"{file.name} seems to hold {guess.formats[0]}, but the model reads {remembered}"
            raise RulestreamError(f"{seems}; say which it is with `format`, or give them a model of their own")
        return remembered
    if file.is_empty and not guess.formats:
        raise RulestreamError(f"{file.name} is empty")
    if file.is_json and not guess.formats:
        raise RulestreamError(f"{file.name} has no list or object that is valid JSON")
    if named := implied(given, guess.formats):
        return named
    if guess.options is not None and "table" in guess.formats and not given.item and _has_column(file, given.target):
        return "table"
    if guess.formats and guess.options is None and not given.item:
        return guess.formats[0]
    options = {name: value for name, value in (guess.options or {}).items() if not getattr(given, name, None)}
    likeliest = guess.formats[0] if guess.formats else "baskets"
    other = "; `format=table` takes each row for a record" if likeliest != "table" and "table" in guess.formats else ""
    raise AmbiguousFileError(f"{file.name} {guess.doubt}{other}", {"format": likeliest, **options})


def _has_column(file: File, name: str | None) -> bool:
    rows = [list(one) for one in file.sample_values() if isinstance(one, dict)] if file.is_json else file.sample_rows()
    return bool(name and rows) and Header(rows[0]).find(name or "") is not None


def implied(given: InputSettings, formats: Sequence[str]) -> str | None:
    """The format that the settings call for, where the records could be in these."""
    likeliest = formats[0] if formats else None
    if any(FactNames.of(given)) or (likeliest in ("triples", "documents") and given.key and not given.item):
        return "documents" if given.key or likeliest == "documents" else "triples"
    if given.item:
        is_list = likeliest == "baskets" and "table" in formats and not is_path(given.item)
        if given.key and not is_list:
            return "events" if given.gap or formats == _EVENTS else "long"
        return "baskets" if likeliest == "baskets" or is_path(given.item) else None
    has_column = likeliest == "table" or "=" in (given.target or "")
    is_for_tables = given.cuts or (given.target not in (None, "none") and has_column)
    return "table" if is_for_tables and "table" in formats else None


def candidates(file: File) -> Sequence[str]:
    """The formats that the file could be in, the likeliest first."""
    return _guess(file, InputSettings()).formats


def shapes_of(records: Sequence[Any]) -> Sequence[str]:
    """The same for a caller's records. The rows of a data frame may have a basket file's layout."""
    guess = _guess_records(records)
    if guess.formats[:1] == ANY[:1] or guess.options is not None:
        layout = basket_layout(text_rows([record for record in records if isinstance(record, Mapping)]))
        if layout and layout.header and layout.is_certain:
            return ("baskets", *ANY)
        return guess.formats if guess.formats[0] == "baskets" else ANY
    return guess.formats


def _guess(file: File, given: InputSettings) -> Guess:
    if file.is_json:
        return _guess_records(file.sample_values())
    return Guess(file.syntax.formats) if file.syntax and file.syntax.formats else guess_rows(file, given)


def _guess_records(values: Sequence[Any]) -> Guess:
    if not (records := [value for value in map(unwrapped, values) if isinstance(value, list | tuple | Mapping)]):
        return Guess(())
    shape, _ = Counter(map(_shape, records)).most_common(1)[0]
    threes = [record for record in records if not isinstance(record, Mapping) and len(record) == len(PARTS)]
    if len(threes) > NEARLY_ALL * len(records):
        columns = [list(map(str, column)) for column in zip(*threes, strict=True)]
        return Guess(("triples", *shape) if are_triples(columns, has_tabs=False) else (*shape, "triples"))
    if shape:
        return Guess(shape)
    objects = [record for record in records if isinstance(record, Mapping)]
    if listed := next((name for name, value in objects[0].items() if isinstance(value, list)), None):
        return Guess(("baskets", *ANY), {"item": _path_to_items(listed, objects[0][listed])})
    return guess_table(text_rows(objects))


def _path_to_items(name: str, values: list[Any]) -> str:
    fields = list(map(str, values[0])) if values and isinstance(values[0], dict) else []
    likely = [field for field in fields if ITEM_NAME.fullmatch(plain(field)) or field == "name"]
    return f"{name}[].{(likely or fields)[0]}" if fields else name


def _shape(record: Any) -> Sequence[str]:
    """The formats that one record could be in; nothing if it is an object like any other."""
    items = record.get("items") if isinstance(record, Mapping) else record
    are_plain = isinstance(items, list | tuple | set) and not any(isinstance(item, dict) for item in items)
    if are_plain or not isinstance(record, Mapping):
        return _LISTS
    if "facts" in record or "vertexSet" in record:
        return ("documents",)
    if is_apoc_node(record):
        return ("triples",)
    if holds_facts(record, FactNames()):
        return ("documents", "triples") if names_its_text(record) else ("triples", "documents")
    heading = heading_of(Header(list(map(str, record))), FactNames())
    if heading and heading.has_predicate and not isinstance(record.get("start"), int | float):
        has_id = any(record.get(name) is not None for name in ("document", "id", "title"))
        is_ours = set(PARTS) <= record.keys()
        return ("documents",) if "verdict" in record and has_id else ("triples",) if is_ours else ("triples", "table")
    return _EVENTS if {"key", "time", "event"} <= record.keys() else ()
