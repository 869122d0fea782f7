"""Which columns or fields hold the parts of a fact: those that the settings name, or those of a known heading."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain, product
from typing import Any, NamedTuple, Self

from rulestream.stream.formats.samples import plain
from rulestream.stream.records import MissingField
from rulestream.stream.rows import Header, TextRow
from rulestream.stream.settings import InputSettings

PARTS = ("subject", "predicate", "object")
HEADER_ROWS = 10
"""A header lies among so many first rows."""

# These are spelt as `_spelling` spells a column, and the likelier come first.
_ENDS = (
    *[("subject", "object"), ("subj", "obj"), ("sub", "obj"), ("head", "tail"), ("source", "target"), ("src", "dst")],
    *[("from", "to"), ("startid", "endid"), ("startnode", "endnode"), ("arg1", "arg2"), ("entity1", "entity2")],
    *[("node1", "node2"), ("e1", "e2"), ("xname", "yname"), ("source", "destination"), ("src", "tgt")],
    ("start", "end"),
)
_END_SUFFIXES = ("", "name", "entity", "node", "text", "id", "uri", "label")
_RELATIONS = ("predicate", "relation", "rel", "relationship", "pred", "property", "edge", "metaedge", "interaction")
_PREDICATES = (*map("".join, product(_RELATIONS, ("", "type", "name", "text", "id", "uri", "label"))), "type", "label")
_DOCUMENTS = ("document", "documentid", "doc", "docid")
_CONFIDENCES = ("confidence", "conf")
_LETTERS = (("s", "p", "o"), ("h", "r", "t"), ("h", "t", "r"))
_MOST_COLUMNS_WITH_LETTERS = 6
_WORDS = "|".join([*chain(*_ENDS[:-5], _RELATIONS, _END_SUFFIXES[1:]), "type", "start", "end", "left", "right"])
_HEADING_WORD = re.compile(rf"({_WORDS}){{1,3}}[ab]?")
_NEO4J_COLUMN = re.compile(r".*:(START_ID|END_ID|TYPE)(?:\((.*)\))?(?:\{.*\})?")
_NEO4J_TYPE = re.compile(r":(int|long|float|double|boolean|string|date|datetime|localdatetime)(\[\])?$")


class FactNames(NamedTuple):
    """The columns that the settings name. A predicate such as `=knows` is no column, but that of every fact."""

    subject: str | None = None
    predicate: str | None = None
    object: str | None = None

    @classmethod
    def of(cls, settings: InputSettings) -> Self:
        return cls(settings.subject, settings.predicate, settings.object)

    @property
    def constant(self) -> str | None:
        return self.predicate[1:] if self.predicate and self.predicate.startswith("=") else None

    @property
    def columns(self) -> dict[str, str]:
        """The column for each part that has one."""
        parts = self._replace(predicate=None) if self.constant else self
        return {part: column for part, column in zip(PARTS, parts, strict=True) if column}


class Heading(NamedTuple):
    """A header that names the subject and the object of a fact."""

    own: Header
    standard: Header
    """The same columns, under our names where they have one."""

    @property
    def has_predicate(self) -> bool:
        return self.standard.find("predicate") is not None


def is_heading_word(name: str) -> bool:
    """Whether a cell sounds like the name of a fact's column."""
    return bool(_HEADING_WORD.fullmatch(plain(name)))


def heading_of(header: Header, names: FactNames) -> Heading | None:
    """Named columns go before known ones. Our own heading always serves, since that is what `review` writes."""
    places = {part: place for part, column in names.columns.items() if (place := header.find(column)) is not None}
    if len(places) < len(names.columns):
        return Heading(header, header) if None not in map(header.find, PARTS) else None
    spelt = ["" if place in places.values() else _spelling(name) for place, name in enumerate(header.names)]
    places = _known_places(spelt, with_predicate=not names.constant) | places
    if not {"subject", "object"} <= places.keys():
        return None
    for end in ("subject", "object"):
        own = _spelling(header.names[places[end]])
        typed = _first(spelt, [f"{own}type", f"{own.removesuffix('name')}type"])
        if typed is not None and typed not in places.values():
            places[f"{end}_type"] = typed
    standard = [_NEO4J_TYPE.sub("", name) for name in header.names]
    standard = ["" if name.lower() in places else name for name in standard]
    for part, place in places.items():
        standard[place] = part
    return Heading(header, Header(standard, header.delimiter))


def find_heading(rows: Sequence[TextRow], names: FactNames) -> Heading | None:
    """That of the first row, near the top, which has one; and rather one with a predicate."""
    headings = list(filter(None, (heading_of(Header(row), names) for row in rows[:HEADER_ROWS])))
    return max(headings, key=lambda heading: heading.has_predicate, default=None)


def standard_fields(record: Mapping[str, Any], names: FactNames) -> dict[str, Any]:
    """A fact's fields under our names. Its subject and object may each be an object, with a name and a type."""
    fields = dict(zip(_standard_keys(tuple(record), names), record.values(), strict=True))
    fields.pop("", None)
    for end in ("subject", "object"):
        if isinstance(node := fields.get(end), dict):
            fields[end], fields[f"{end}_type"] = node_name(node) or node.get("id", node), node_type(node)
    return fields | {"predicate": names.constant} if names.constant and "verdict" not in fields else fields


def node_name(node: Mapping[str, Any]) -> Any:
    """Its name, if it has one besides its id. Neo4j keeps that among its properties, and LangChain in the id."""
    properties = node.get("properties") if "labels" in node else None
    fields = {**node, **properties} if isinstance(properties, dict) else node
    return fields.get("name") or fields.get("title") or fields.get("text")


def node_type(node: Mapping[str, Any]) -> Any:
    labels = node.get("labels")
    return ":".join(map(str, labels)) if isinstance(labels, list) else node.get("type")


@lru_cache(maxsize=16)
def _standard_keys(keys: tuple[str, ...], names: FactNames) -> Sequence[str]:
    header = Header(list(keys))
    if heading := heading_of(header, names):
        return heading.standard.names
    if missing := [column for column in names.columns.values() if header.find(column) is None]:
        raise ValueError(MissingField(f"{missing[0]} is missing"))
    return keys


def _known_places(spelt: list[str], with_predicate: bool) -> dict[str, int]:
    # Single letters are common as codes, so they are names only at the start of a short row.
    if len(spelt) <= _MOST_COLUMNS_WITH_LETTERS and tuple(spelt[:3]) in _LETTERS:
        parts = {"s": "subject", "h": "subject", "p": "predicate", "r": "predicate"}
        return {parts.get(letter, "object"): place for place, letter in enumerate(spelt[:3])}
    pairs = ((subject + suffix, object + suffix) for (subject, object), suffix in product(_ENDS, _END_SUFFIXES))
    subject, object = next((pair for pair in pairs if pair[0] in spelt and pair[1] in spelt), ("subject", "object"))
    candidates: dict[str, Sequence[str]] = {
        "subject": [subject],
        "predicate": _PREDICATES if with_predicate else [],
        "object": [object],
    }
    candidates |= {"document": _DOCUMENTS, "confidence": _CONFIDENCES}
    return {part: place for part, some in candidates.items() if (place := _first(spelt, some)) is not None}


def _first(spelt: list[str], candidates: Sequence[str]) -> int | None:
    return next((spelt.index(name) for name in candidates if name in spelt), None)


def _spelling(column: str) -> str:
    """A column's name without letter case and punctuation, or its role in Neo4j's CSV."""
    neo4j = _NEO4J_COLUMN.fullmatch(column)
    return plain(neo4j[1] if neo4j else column)
