"""Lines of N-Triples. An IRI goes without its brackets, and a literal by its text alone."""

import re
from collections.abc import Iterable

_IRI = r'<([^\s<>"]+)>'
_NODE = rf"(?:{_IRI}|(_:[^\s<>\"]*[^\s<>\".]))"
_LITERAL = r'"((?:[^"\\]|\\.)*+)"(?:@[a-zA-Z][a-zA-Z0-9-]*|\^\^<[^\s<>]+>)?'
_LINE = re.compile(rf"\s*{_NODE}\s*{_IRI}\s*(?:{_NODE}|{_LITERAL})\s*\.\s*(?:#.*)?", re.DOTALL)
_START = re.compile(rf"\s*{_NODE}\s*{_IRI}\s*[<_\"]")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))")
_ESCAPED = dict(zip("tbnrf\"'\\", "\t\b\n\r\f\"'\\", strict=True))


def is_in(lines: Iterable[str]) -> bool:
    """Tab-separated names in angle brackets have no full stop, and are not N-Triples."""
    return any(_START.match(line) and line.rstrip().endswith(".") for line in lines)


def read(line: str) -> tuple[str, str, str] | None:
    """None for a comment."""
    if line.lstrip().startswith("#"):
        return None
    if not (match := _LINE.fullmatch(line)):
        raise ValueError("it is not N-Triples: a subject, a predicate and an object, then a full stop")
    subject, predicate, object = (_unescaped(term) for term in match.groups() if term is not None)
    return subject, predicate, object


def _unescaped(term: str) -> str:
    if "\\" not in term:
        return term
    try:
        text = _ESCAPE.sub(lambda found: _ESCAPED[found[3]] if found[3] else chr(int(found[1] or found[2], 16)), term)
        return text.encode("utf-16", "surrogatepass").decode("utf-16")  # some writers escape the halves of a pair
    except (KeyError, ValueError, OverflowError):
        raise ValueError(f"{term[:40]!r} has an escape that is no character") from None
