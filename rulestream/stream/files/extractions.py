"""Rows of facts whose columns are fixed by the tool that writes them, and so have no header."""

import re

from rulestream.stream.files.syntax import LineSyntax, Syntax
from rulestream.stream.rows import TextRow

_REVERB = re.compile(r"[^\t]*\t\d+(\t[^\t]*){3}(\t-?\d+){6}\t[\d.,eE-]+(\t|$)")
_THREE_NUMBERS = re.compile(r"\d+\s+\d+\s+\d+\s*")


def fixed_syntax(sample: list[str]) -> Syntax | None:
    first, *rest = [line for line in sample if not line.isspace()] or [""]
    if _REVERB.match(first):
        return ReVerb()
    # Baskets of three items might follow one of a single item, but not by the dozen.
    is_counted = first.strip().isdecimal() and len(rest) >= 12 and len(set(rest)) > len(rest) / 2
    return OpenKE() if is_counted and all(map(_THREE_NUMBERS.fullmatch, rest[:-1])) else None


class ReVerb(LineSyntax):
    """A document, a sentence's number, the triple, its six offsets, a confidence, and then the sentence."""

    name, formats = "ReVerb", ("documents", "triples")
    header = ["subject", "predicate", "object", "confidence", "document"]  # noqa: RUF012

    def row(self, line: str) -> TextRow:
        if not _REVERB.match(line):
            raise ValueError("it does not have ReVerb's columns")
        cells = line.split("\t")
        return [*cells[2:5], cells[11], cells[0]]


class OpenKE(LineSyntax):
    """The number of triples, and then the numbers of each one's subject, object and predicate, in that order."""

    name, formats = "OpenKE", ("triples",)
    is_delimited = is_exact = True
    header = ["subject", "object", "predicate"]  # noqa: RUF012

    def row(self, line: str) -> TextRow:
        return [] if line.strip().isdecimal() else line.split()
