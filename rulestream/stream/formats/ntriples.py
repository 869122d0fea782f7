"""Lines of N-Triples. An IRI goes without its brackets, and a literal by its text alone."""

import re
from collections.abc import Iterable

_START = re.compile(r'\s*(<[^\s<>"]+>|_:[^\s<>"]+)\s*<[^\s<>"]+>\s*[<_"]')


def is_in(lines: Iterable[str]) -> bool:
    """Tab-separated names in angle brackets have no full stop, and are not N-Triples."""
    return any(_START.match(line) and line.rstrip().endswith(".") for line in lines)


def read(line: str) -> list[str]:
    """The line's subject, predicate and object, or nothing for a comment."""
    import pyoxigraph as rdf  # only N-Triples needs it

    names = []
    try:
        for quad in rdf.parse(line, rdf.RdfFormat.N_TRIPLES, lenient=True):  # many graphs have relative IRIs
            for term in (quad.subject, quad.predicate, quad.object):
                if type(term) is rdf.BlankNode:
                    names.append(str(term))
                elif type(term) is rdf.Literal or (type(term) is rdf.NamedNode and "<" not in term.value):
                    names.append(term.value)
                else:
                    raise ValueError("it has a triple inside a triple, or an IRI that is not closed")
    except SyntaxError as error:
        raise ValueError(f"it is not N-Triples: {error.msg.split(': ', 1)[-1]}") from None
    return names
