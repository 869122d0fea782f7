"""Weka's ARFF: declared attributes, then a row a line, with every value or only those that are not zero."""

import re
from collections.abc import Iterable
from itertools import chain, islice
from typing import NamedTuple

from rulestream.stream.files.syntax import BLOCK_CELLS, Blocks, LineSyntax
from rulestream.stream.rows import TextRow
from rulestream.stream.values.numbers import TypedNumber

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[{{}}]|[^\s,'"{{}}%][^\s,{{}}%]*|['"]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_LEAST_BLOCK_ROWS = 20
_NUMERIC = ("numeric", "real", "integer")


class Attribute(NamedTuple):
    name: str
    is_numeric: bool
    values: dict[str, None]
    """Those that a nominal attribute may have, in order."""

    @property
    def zero(self) -> str:
        """What a sparse row leaves out."""
        return "0" if self.is_numeric else next(iter(self.values), "")

    def cell(self, token: str) -> str:
        if token == "?":
            return ""
        value = _unquoted(token)
        if self.values and value not in self.values:
            raise ValueError(f"its {self.name} is {value!r:.100}, which the header does not declare")
        if not self.is_numeric:
            return value
        try:
            return value if value.isdecimal() and value[0] != "0" else _number(float(value))
        except ValueError:
            raise ValueError(f"its {self.name} should be a number, not {value!r:.100}") from None


def is_arff(sample: list[str], suffix: str) -> bool:
    first = next((line for line in sample if line.strip() and not line.startswith("%")), "")
    return suffix == ".arff" or first.lower().split()[:1] == ["@relation"]


class Arff(LineSyntax):
    name, is_exact = "ARFF", True

    def __init__(self, lines: Iterable[str]) -> None:
        self._attributes: list[Attribute] = []
        for number, line in enumerate(lines, 1):
            keyword, *rest = _tokens(line) or [""]
            if keyword.lower() == "@data":
                self.header_lines = number
                break
            if keyword.lower() == "@attribute":
                self._attributes.append(_attribute(rest))
        else:
            raise ValueError("it has no line @data, as ARFF has after its attributes")
        self.header = [attribute.name for attribute in self._attributes]
        self.text_columns = [attribute.name for attribute in self._attributes if attribute.values]
        self._zeros = [attribute.zero for attribute in self._attributes]

    def blocks(self, blocks: Blocks) -> Blocks:
        """A short sparse line makes a row as wide as the header, so a block of them is cut by its cells."""
        lines, size = chain.from_iterable(blocks), max(BLOCK_CELLS // max(len(self._zeros), 1), _LEAST_BLOCK_ROWS)
        yield list(islice(lines, self.header_lines + size))
        yield from iter(lambda: list(islice(lines, size)), [])

    def row(self, line: str) -> TextRow:
        tokens = _tokens(line)
        if not tokens or tokens[0].lower() in ("@relation", "@attribute", "@data"):
            return []
        if "'" in tokens or '"' in tokens:
            raise ValueError("its quotes do not pair up")
        if len(tokens) > 3 and tokens[-3] == "{":
            raise ValueError("it has a weight, and every row counts once here")
        if tokens[0] == "{":
            return self._sparse_row(tokens)
        if len(tokens) != len(self._attributes):
            raise ValueError(f"its values number {len(tokens)}, and the attributes {len(self._attributes)}")
        return list(map(Attribute.cell, self._attributes, tokens))

    def _sparse_row(self, tokens: list[str]) -> TextRow:
        row = self._zeros.copy()
        if tokens[-1] != "}" or len(tokens) % 2:
            raise ValueError("it is not pairs of an attribute's number and a value, between braces")
        for place, token in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
            if not place.isdecimal() or int(place) >= len(row):
                raise ValueError(f"there is no attribute number {place:.100}")
            row[int(place)] = self._attributes[int(place)].cell(token)
        return row


def _attribute(tokens: list[str]) -> Attribute:
    name, type, *values = [*tokens, ""] if len(tokens) > 1 else ["".join(tokens), ""]
    if type != "{" and not type.lower().startswith((*_NUMERIC, "string", "date")):
        raise ValueError(f"its attribute {name:.100} is not numeric, nominal, a string or a date")
    nominal = [_unquoted(value) for value in values if value not in ("}", "")] if type == "{" else []
    return Attribute(_unquoted(name), type.lower().startswith(_NUMERIC), dict.fromkeys(nominal))


def _tokens(line: str) -> list[str]:
    """Commas and white space both part them, as in Weka."""
    tokens = _TOKEN.findall(line)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _unquoted(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _number(value: float) -> str:
    return str(int(value)) if value.is_integer() else TypedNumber(value)
