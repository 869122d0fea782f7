"""Neo4j's CSV: the files of nodes and of relationships that `neo4j-admin` imports, and what APOC exports."""

import re
from abc import abstractmethod
from collections.abc import Iterator

from rulestream.stream.files.delimited import Delimiter, Split, is_blank, split_rows
from rulestream.stream.files.syntax import Blocks, Syntax
from rulestream.stream.rows import Header, TextRow
from rulestream.stream.values.terms import NODE_LABEL, NODE_NAME

_ID = re.compile(r".*:(ID|START_ID|END_ID)(?:\((.+)\))?(?:\{.*\})?")
_NAMING_PROPERTIES = ("name", "title", "id")


def neo4j_syntax(first_row: TextRow, delimiter: Delimiter) -> Syntax | None:
    header = Header(first_row, delimiter)
    if None not in map(header.find, ("_start", "_end", "_type")):
        return Apoc(header)
    ids = {found[1]: (place, found[2]) for place, found in enumerate(map(_ID.fullmatch, header.names)) if found}
    if "START_ID" in ids and "END_ID" in ids:
        return Relationships(header, [ids["START_ID"], ids["END_ID"]])
    return Nodes(header, *ids["ID"]) if "ID" in ids else None


class Neo4jFile(Syntax):
    name, formats = "Neo4j's CSV", ("triples",)
    is_delimited = is_exact = True

    def __init__(self, own: Header) -> None:
        properties = Header([name.removesuffix(":string") for name in own.names])
        self._own, self._naming = (
            own,
            [place for place in map(properties.find, _NAMING_PROPERTIES) if place is not None],
        )

    @abstractmethod
    def facts(self, row: TextRow) -> Iterator[TextRow]: ...

    def split(self, lines: list[str], more: bool) -> Split:
        split, rows, starts = split_rows(lines, self._own.delimiter, more), list[TextRow](), list[int]()
        for start, row in zip(split.starts, split.rows, strict=True):
            try:
                facts = [] if row == self._own.cells or is_blank(row) else list(self.facts(self._own.fit(row)))
            except ValueError as error:
                facts, split.problems[start] = [], str(error)
            rows += facts or [[]]
            starts += [start] * max(len(facts), 1)
        return split._replace(rows=rows, starts=starts)

    def _name_in(self, row: TextRow) -> str:
        return next((row[place] for place in self._naming if row[place].strip()), "")


class Relationships(Neo4jFile):
    def __init__(self, own: Header, ends: list[tuple[int, str | None]]) -> None:
        super().__init__(own)
        self.header, self._ends = own.cells, ends

    def facts(self, row: TextRow) -> Iterator[TextRow]:
        for place, group in self._ends:
            row[place] = _in_group(row[place], group)
        yield row


class Nodes(Neo4jFile):
    """A node's labels and its name become facts."""

    def __init__(self, own: Header, place: int, group: str | None) -> None:
        super().__init__(own)
        self.header, self._place, self._group = ["subject", "predicate", "object"], place, group
        self._labels = [place for place, name in enumerate(own.names) if name.endswith(":LABEL")]

    def facts(self, row: TextRow) -> Iterator[TextRow]:
        node = _in_group(row[self._place], self._group)
        yield from ([node, NODE_LABEL, label] for place in self._labels for label in row[place].split(";") if label)
        if name := self._name_in(row):
            yield [node, NODE_NAME, name]


class Apoc(Neo4jFile):
    """Nodes come first. Their ids mean nothing outside the database, so they go by their names where they have any."""

    def __init__(self, own: Header) -> None:
        super().__init__(own)
        self.header = ["subject", "predicate", "object", "subject_type", "object_type"]
        self._nodes: dict[str, tuple[str, str]] = {}

    def blocks(self, blocks: Blocks) -> Blocks:
        own, rest, taken = self._own, list[str](), set[str]()
        id, labels = own.find("_id"), own.find("_labels")
        for block in blocks:
            split = split_rows(lines := rest + block, own.delimiter, more=True)
            for row in split.rows:
                if id is not None and len(row) == len(own.names) and row[id] and not row[own["_type"]]:
                    name = self._name_in(row) or row[id]
                    taken.add(name := f"{name} ({row[id]})" if name in taken else name)
                    self._nodes[row[id]] = name, "" if labels is None else row[labels].lstrip(":")
            rest = lines[split.used :]
            yield block

    def facts(self, row: TextRow) -> Iterator[TextRow]:
        start, end, type = (row[self._own[name]] for name in ("_start", "_end", "_type"))
        if start or end or type:
            (subject, subject_type), (object, object_type) = (self._nodes.get(id, (id, "")) for id in (start, end))
            yield [subject, type, object, subject_type, object_type]


def _in_group(id: str, group: str | None) -> str:
    """An id is unique only within its group."""
    return f"{group}:{id.strip()}" if group and id.strip() else id
