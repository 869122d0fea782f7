"""RDF files, through pyoxigraph. An IRI goes without its brackets, and a literal by its text alone."""

import re
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader, RawIOBase
from itertools import chain, islice
from secrets import token_hex
from typing import Any
from xml.parsers import expat

from rulestream.ontology.declared import RDF
from rulestream.stream.files.cursor import checksum
from rulestream.stream.files.delimited import Split
from rulestream.stream.files.syntax import Blocks, LineSyntax
from rulestream.stream.files.text import NO_CHARACTER, to_bytes
from rulestream.stream.rows import TextRow
from rulestream.stream.values.names import clean
from rulestream.stream.values.terms import KNOWN_PREFIXES

BLOCK_TRIPLES = 30_000
MOST_PREFIXES = 1000

_BY_SUFFIX = {".ttl": "TURTLE", ".trig": "TRIG", ".n3": "N3", ".jsonld": "JSON_LD"}
_TREES = ("RDF_XML", "JSON_LD")
_QUAD = re.compile(r'\s*(<[^\s<>"]+>|_:[^\s<>"]+)\s*<[^\s<>"]+>\s*[<_"].*\.\s*$')
_DIRECTIVE = re.compile(r"\s*(@?prefix\s+[\w.-]*:\s*<|@?base\s+<)", re.IGNORECASE)
_RDF_ELEMENT = re.compile(r"<(\w+:)?RDF\s")
_XML_DECLARATION = re.compile(r"^\s*<\?xml[^>]*\?>")
_BASE = "rulestream-relative:/"
"""The parser needs a base for relative IRIs. They lose it again, so that they do not depend on the file's path."""
_FAULT = "!"
"""Starts a line that stands for a statement which does not parse. No line of N-Quads starts so."""


def rdf_syntax(sample: list[str], suffix: str, identity: str | None) -> "NQuads | None":
    """The reader for a file that is RDF by its name, or by its first lines."""
    first = next((line for line in sample if not _is_remark(line)), "")
    is_xml = (
        first.lstrip().startswith("<")
        and not _QUAD.match(first)
        and RDF in (top := "".join(sample))
        and _RDF_ELEMENT.search(top)
    )
    if is_xml or (suffix == ".rdf" and not (_QUAD.match(first) or _DIRECTIVE.match(first))):
        return RdfDocument("RDF_XML", identity)
    if suffix in _BY_SUFFIX or _DIRECTIVE.match(first):
        return RdfDocument(_BY_SUFFIX.get(suffix, "TURTLE"), identity)
    return NQuads(identity) if suffix in (".nt", ".nq") or any(map(_QUAD.match, sample)) else None


class NQuads(LineSyntax):
    """N-Quads, and so N-Triples. The name of a graph serves as that of a document."""

    name, formats, is_exact = "N-Triples or N-Quads", ("triples", "documents"), True
    header = ["subject", "predicate", "object", "object_type", "document"]  # noqa: RUF012

    def __init__(self, identity: str | None) -> None:
        import pyoxigraph  # only RDF needs it

        self._rdf, self.prefixes = pyoxigraph, KNOWN_PREFIXES
        self._scope = f"{checksum(identity):08x}" if identity else token_hex(4)
        """A blank node belongs to its file, whatever another file calls its own."""
        self._own_iri = ""

    def split(self, lines: list[str], more: bool) -> Split:
        """Most blocks have no bad line, and parse far faster in one call."""
        starts = [index for index, line in enumerate(lines) if not _is_remark(line)]
        with suppress(ValueError):
            if len(rows := self._rows("".join(lines))) == len(starts) and starts[-1:] == [len(lines) - 1]:
                return Split(rows, starts, {}, len(lines))
        return super().split(lines, more)

    def row(self, line: str) -> TextRow:
        if line.startswith(_FAULT):
            raise ValueError(line.removeprefix(_FAULT).strip())
        return next(iter(self._rows(line)), [])

    def _rows(self, text: str) -> list[TextRow]:
        rdf, name, rows = self._rdf, self._name, []
        try:
            for quad in rdf.parse(to_bytes(text), rdf.RdfFormat.N_QUADS, lenient=True):  # many have relative IRIs
                object, graph = quad.object, quad.graph_name
                document = "" if type(graph) is rdf.DefaultGraph else name(graph)
                value, form = _literal(object) if type(object) is rdf.Literal else (name(object), "")
                rows.append([name(quad.subject), name(quad.predicate), value, form, document])
        except SyntaxError as error:
            raise ValueError(f"it is not N-Triples: {_reason(error)}") from None
        return rows

    def _name(self, term: Any) -> str:
        if type(term) is self._rdf.NamedNode and "<" not in (iri := term.value):
            return iri or self._own_iri
        if type(term) is self._rdf.BlankNode:
            return f"{term}-{self._scope}"
        raise ValueError("it has a triple inside a triple, or an IRI that is not closed")


class RdfDocument(NQuads):
    """Turtle, TriG, RDF/XML or JSON-LD. Each triple becomes a line of N-Quads, so a position counts triples."""

    def __init__(self, format: str, identity: str | None) -> None:
        super().__init__(identity)
        self._format, self._is_tree = getattr(self._rdf.RdfFormat, format), format in _TREES
        self.name, self._own_iri = self._format.name, f"_:file-{self._scope}"
        self._declared: dict[str, str] = {}
        self._blank_nodes: dict[Any, int] = {}

    def blocks(self, blocks: Blocks) -> Blocks:
        texts = map("".join, blocks)
        data = self._checked_xml(texts) if self._format == self._rdf.RdfFormat.RDF_XML else map(to_bytes, texts)
        parser = self._rdf.parse(BufferedReader(_Joined(data)), self._format, base_iri=_BASE, lenient=True)
        lines = self._lines(parser)
        while block := list(islice(lines, BLOCK_TRIPLES)):
            for prefix, iri in parser.prefixes.items():
                self._declare(prefix, iri)
            yield block

    def _declare(self, prefix: str | None, iri: str | None) -> None:
        """A prefix keeps its first meaning, and a namespace its first prefix."""
        iri = (iri or "").removeprefix(_BASE)
        if iri and len(self._declared) < MOST_PREFIXES and iri not in self._declared.values():
            self._declared.setdefault(prefix or "", iri)
            self.prefixes = KNOWN_PREFIXES | self._declared

    def _checked_xml(self, texts: Iterator[str]) -> Iterator[bytes]:
        """pyoxigraph takes XML that stops short for whole, and forgets a namespace at the end of its element."""
        checker = expat.ParserCreate(namespace_separator=" ")
        checker.StartNamespaceDeclHandler = self._declare
        first = _XML_DECLARATION.sub("", next(texts, ""))  # it may name an encoding, and the text is decoded already
        for data in map(to_bytes, chain([first], texts)):
            checker.Parse(data)
            yield data
        checker.Parse(b"", True)

    def _lines(self, parser: Any) -> Iterator[str]:
        """A line for each triple, and one for each run of errors. Turtle's parser goes on at the next statement."""
        last, fault = list[str](), None
        while True:
            try:
                quad = next(parser)
            except StopIteration:
                break
            except SyntaxError as error:
                if self._is_tree:
                    raise
                if "Unexpected end" in error.msg and not fault:  # the last name may be cut short
                    last, self.is_cut = [f"{NO_CHARACTER}\n"], True
                fault = fault or f"{_FAULT}line {error.lineno} is not {self.name}: {_reason(error)}\n"
                continue
            yield from last
            if fault:
                yield fault
            last, fault = [self._line(quad).replace(f"<{_BASE}", "<")], None
        yield from last
        if fault and not self.is_cut:
            yield fault

    def _line(self, quad: Any) -> str:
        """The parser names blank nodes at random. Numbered in order, they are the same at each reading."""
        if "_:" not in (line := f"{quad} .\n"):
            return line
        rdf, numbers = self._rdf, self._blank_nodes
        terms = [*quad.triple, *([] if type(quad.graph_name) is rdf.DefaultGraph else [quad.graph_name])]
        texts = (f"_:b{numbers.setdefault(t, len(numbers))}" if type(t) is rdf.BlankNode else _text(t) for t in terms)
        return f"{' '.join(texts)} .\n"


class _Joined(RawIOBase):
    """Pieces of bytes as one file."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = filter(None, pieces), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _literal(literal: Any) -> tuple[str, str]:
    """Its text, in quotes if that is blank, and its language or datatype as N-Triples writes it."""
    text = literal.value
    form = f"@{language}" if (language := literal.language) else f"^^{literal.datatype.value}"
    if text.isprintable() and clean(text):
        return text, form
    return text.replace("\0", "\\u0000") if clean(text) else f'"{ascii(text)[1:-1]}"', form


def _text(term: Any) -> str:
    return f"<<( {term} )>>" if hasattr(term, "subject") else str(term)


def _is_remark(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _reason(error: SyntaxError) -> str:
    return " ".join(error.msg.split(": ", 1)[-1].split())
