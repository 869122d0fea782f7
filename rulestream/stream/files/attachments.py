"""The files that settings name."""

from itertools import chain

from rulestream.errors import RulestreamError
from rulestream.ontology.declared import Ontology
from rulestream.stream.files.delimited import find_header
from rulestream.stream.files.file import File
from rulestream.stream.values.names import clean
from rulestream.stream.values.terms import LABEL_PREDICATES


def read_hierarchy(path: str, encoding: str) -> list[list[str]]:
    rows = File(path, encoding, is_plain=True).rows()
    return rows[find_header(rows, []) or 0 :] or [[]]


def read_labels(path: str, encoding: str) -> dict[str, str]:
    """Words for opaque names such as P27, from two columns or a JSON object like DocRED's rel_info.json."""
    if not (pairs := _pairs(File(path, encoding))):
        raise RulestreamError(f"{path} holds no labels; each row needs a name and its words, as in P27,citizenship")
    return dict(pairs)


def read_aliases(path: str, encoding: str) -> dict[str, str]:
    """The name for each alias, from two columns or a JSON object."""
    aliases: dict[str, str] = {}
    for alias, name in _pairs(File(path, encoding, is_plain=True)):
        if alias.lower() != "alias" and alias != name and aliases.setdefault(alias, name) != name:
            both = f"{aliases[alias]!r:.100} and {name!r:.100}"
            raise RulestreamError(f"{path} gives {alias!r:.100} as an alias of both {both}; the alias comes first")
    if not aliases:
        raise RulestreamError(f"{path} holds no aliases; each row needs an alias and a name, as in NYC,New York")
    return aliases


def read_ontology(path: str, encoding: str) -> str:
    """The other syntaxes of RDF come as N-Triples, which is Turtle too."""
    is_turtle = not path.lower().endswith((".rdf", ".owl", ".xml", ".jsonld"))
    ontology = Ontology("".join(chain.from_iterable(File(path, encoding, is_plain=is_turtle).blocks())))
    if not ontology:
        raise RulestreamError(f"{path} declares nothing about properties or classes in RDFS or OWL")
    ontology.rules(())  # refuses hierarchies that are too large
    return ontology.turtle


def _pairs(file: File) -> list[tuple[str, str]]:
    if file.is_json:
        pairs = [pair for value in file.sample_values() if isinstance(value, dict) for pair in value.items()]
    elif file.header and file.header[:3] == ["subject", "predicate", "object"]:  # RDF, or Neo4j's nodes
        pairs = [(row[0], row[2]) for row in file.rows() if row[1] in LABEL_PREDICATES]
    else:
        pairs = [(row[0], " ".join(row[1:]) if file.delimiter is None else row[1]) for row in file.rows() if row[1:]]
    cleaned = ((clean(one), clean(str(other))) for one, other in pairs)
    return [pair for pair in cleaned if all(pair)]
