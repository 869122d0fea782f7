"""What a model knows of its names as terms of RDF, and its answers as text for a graph store."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from io import StringIO
from itertools import chain, count
from typing import Any
from urllib.parse import quote

from rulestream.models.results import Row
from rulestream.ontology.declared import RDF, RDFS
from rulestream.stream.values.terms import NODE_LABEL, NODE_NAME, XSD

VOCABULARY = "urn:rulestream:"
NAMES = f"{VOCABULARY}name:"
"""A name that is no IRI becomes one by this prefix."""

_NO_PREFIXES = ("http", "https", "www", "org", "com", "net")
_DETAILS = ("probability", "exact", "document")
_PLAINLY_AN_IRI = re.compile(r"\w+://|urn:|mailto:")


@dataclass(frozen=True)
class Terms:
    prefixes: Mapping[str, str] = field(default_factory=dict)
    """Those of the RDF files that were learned."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Those that the graph itself gives."""
    literals: Mapping[str, str] = field(default_factory=dict)
    """For each predicate whose objects are literals, their usual language or datatype."""
    datatypes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By predicate and text, the literals that have another."""

    def literal_form(self, fact: Row) -> str | None:
        """None if its object is no literal."""
        other = self.datatypes.get(fact["predicate"], {}).get(fact["object"])
        return other or self.literals.get(fact["predicate"])


def with_namespaces(prefixes: Mapping[str, str], namespaces: Iterable[str]) -> dict[str, str]:
    """The prefixes of RDF files, and one for each other namespace, made of its last word."""
    found = dict(prefixes)
    for namespace in namespaces if prefixes else ():
        words = [word for word in re.findall(r"[a-z][a-z0-9]+", namespace.lower()) if word not in _NO_PREFIXES]
        word = words[-1] if words else "ns"
        if namespace not in found.values():
            found[next(name for name in chain([word], (f"{word}{n}" for n in count(2))) if name not in found)] = (
                namespace
            )
    return found


def turtle(facts: Iterable[Row], terms: Terms) -> str:
    """Each fact, and an `rdf:Statement` about it with its probability. Every parser of Turtle reads that."""
    import pyoxigraph as rdf  # only RDF needs it

    minted, used = dict[str, Any](), {RDF, RDFS, XSD}

    @cache
    def iri(name: str) -> Any:
        if (terms.prefixes or _PLAINLY_AN_IRI.match(name)) and _is_iri(name):
            used.update(filter(name.startswith, terms.prefixes.values()))
            return rdf.NamedNode(name)
        return minted.setdefault(name, rdf.NamedNode(NAMES + quote(name, safe="", errors="surrogatepass")))

    def node(name: str) -> Any:
        return rdf.BlankNode(name[2:]) if re.fullmatch(r"_:\w+-\w+", name, re.ASCII) else iri(name)

    def literal(text: str, form: str) -> Any:
        with suppress(ValueError):
            if form.startswith("@"):
                return rdf.Literal(text, language=form[1:])
            return rdf.Literal(text, datatype=rdf.NamedNode(form[2:]))
        return rdf.Literal(text)

    def triples() -> Iterator[Any]:
        for number, fact in enumerate(facts):
            form, statement = terms.literal_form(fact), rdf.BlankNode(f"fact{number}")
            object = node(fact["object"]) if form is None else literal(fact["object"], form)
            yield (triple := rdf.Triple(node(fact["subject"]), iri(fact["predicate"]), object))
            about: dict[str, Any] = {f"{RDF}type": rdf.NamedNode(f"{RDF}Statement")}
            about |= {f"{RDF}{part}": getattr(triple, part) for part in ("subject", "predicate", "object")}
            about |= {f"{VOCABULARY}{name}": rdf.Literal(fact[name]) for name in _DETAILS if fact.get(name) is not None}
            yield from (rdf.Triple(statement, rdf.NamedNode(name), value) for name, value in about.items())
        label = rdf.NamedNode(f"{RDFS}label")
        yield from (
            rdf.Triple(iri, label, rdf.Literal(name)) for name, iri in minted.items() if iri.value != NAMES + name
        )

    listed = list(triples())
    prefixes = {"rdf": RDF, "rdfs": RDFS, "xsd": XSD, "rulestream": VOCABULARY} | ({"name": NAMES} if minted else {})
    prefixes |= {
        prefix: namespace for prefix, namespace in terms.prefixes.items() if namespace in used and _is_iri(namespace)
    }
    return (rdf.serialize(listed, format=rdf.RdfFormat.TURTLE, prefixes=prefixes) or b"").decode()


def neo4j(facts: Sequence[Row]) -> str:
    """A file of relationships. A node's labels and name were read as facts, but are no relationships."""
    text, has_documents = StringIO(), any(fact["document"] is not None for fact in facts)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        [":START_ID", ":END_ID", ":TYPE", "probability:double", "exact:boolean", *["document"] * has_documents]
    )
    for fact in (fact for fact in facts if fact["predicate"] not in (NODE_LABEL, NODE_NAME)):
        ends = fact["subject"], fact["object"], fact["predicate"]
        writer.writerow([*ends, fact["probability"], str(fact["exact"]).lower(), *[fact["document"]] * has_documents])
    return text.getvalue()


def _is_iri(text: str) -> bool:
    import pyoxigraph as rdf

    try:
        return bool(rdf.NamedNode(text))
    except ValueError:
        return False
