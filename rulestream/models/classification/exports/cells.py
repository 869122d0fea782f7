"""What the exports share: the cells that a classifier reads, and how a table's own spellings of them are matched."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

from rulestream.models.classification.classifier import Classifier
from rulestream.rules.classification.conditions import Condition
from rulestream.rules.classification.examples import folded

_ALIASES = {"true": "1", "false": "0"}
_WHOLE = re.compile(r"-?(0|[1-9]\d*)")


class Dialect(NamedTuple):
    """How the model's files wrote their headings and their cells."""

    headings: Mapping[str, str]
    has_decimal_comma: bool
    is_day_first: bool | None

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Dialect":
        is_day_first = {"dmy": True, "mdy": False}.get(stored.get("dates", ""))
        return cls(stored.get("headings", {}), stored.get("decimal") == "comma", is_day_first)

    @property
    def number_symbols(self) -> dict[str, str]:
        """The replacements that make a plain number of one such as $1,234.50, 15% or (3)."""
        marks = {".": "", ",": "."} if self.has_decimal_comma else {",": ""}
        return dict.fromkeys("$€£ )", "") | marks | {"(": "-", "%": "e-2"}


class Cell(NamedTuple):
    """A column, read in one way."""

    column: str
    kind: Literal["number", "date", "text"]


def as_tested(condition: Condition) -> Condition:
    """A condition on a table's cells. An item is a column that holds 1 or true, and text is in lower case."""
    if condition.kind == "item":
        condition = condition._replace(kind="text", values=("true",), gap=float(condition.negated))
    values = list(map(folded, condition.values))
    # A database may hold true as 1, and the code 7 as 7.0.
    aliases = [_ALIASES[value] for value in values if value in _ALIASES]
    aliases += [f"{value}.0" for value in values + aliases if _WHOLE.fullmatch(value)]
    return condition._replace(values=tuple(dict.fromkeys(values + aliases)))


def cells_of(condition: Condition) -> list[Cell]:
    return [Cell(column, "text" if condition.kind == "item" else condition.kind) for column in condition.columns]


def tested_cells(classifier: Classifier) -> dict[Cell, list[str]]:
    """Each cell that some rule reads, with the values that it is compared to."""
    cells: dict[Cell, list[str]] = {}
    for condition in map(as_tested, classifier.conditions):
        for cell in cells_of(condition):
            cells.setdefault(cell, []).extend(condition.values)
    return dict(sorted(cells.items()))


def respellings(values: Iterable[str]) -> Mapping[str, str]:
    """The replacements that, with the lower case of ASCII, turn other spellings of these values into them."""
    text = "".join(values)
    replacements = {"\xa0": " "} if " " in text else {}
    if "i\u0307" in text:
        replacements["\u0130"] = "i\u0307"
    for letter in sorted(letter for letter in set(text) if not letter.isascii()):
        forms = [form for form in (letter, letter.upper(), letter.title(), "ς", "ẞ") if folded(form) == letter]
        replacements |= {
            form: letter for form in (*(normalize("NFD", form) for form in forms), *forms) if form != letter
        }
    return replacements
