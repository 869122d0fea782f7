"""Searching a table's rows by the names in them, as the report's search box does."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from unicodedata import normalize

from rulestream.report.parts import SEARCHED

_TERM = re.compile(r'(-(?=[^\s\d]))?(?:"([^"]+)"?|(\S+))')


class Term(NamedTuple):
    fields: Sequence[str]
    fits: Callable[[str], bool]
    is_wanted: bool
    """Whether some name in these fields must fit, or none may."""


@dataclass(frozen=True)
class Search:
    """Every word must occur, and one with a minus before it must not. Quotes keep words together."""

    text: str = ""
    field: str | None = None
    holding: str | None = None
    """An exact name."""

    @cached_property
    def terms(self) -> list[Term]:
        def containing(part: str) -> Callable[[str], bool]:
            return lambda name: part in _plainly(name)

        fields, words = [self.field] if self.field else SEARCHED, _TERM.findall(_plainly(self.text))
        terms = [Term(fields, containing(phrase or word), not minus) for minus, phrase, word in words]
        return terms if self.holding is None else [*terms, Term(SEARCHED, self.holding.__eq__, True)]

    def finds(self, row: Mapping[str, Any]) -> bool:
        return all(any(map(term.fits, _names(row, term.fields))) == term.is_wanted for term in self.terms)


def _names(row: Mapping[str, Any], fields: Sequence[str]) -> Iterator[str]:
    for field in fields:
        for value in (row.get(field), row.get(f"{field}_label")):
            yield from [value] if isinstance(value, str) else value or ()


def _plainly(text: str) -> str:
    return re.sub(r"\s+", " ", normalize("NFC", text).lower())
