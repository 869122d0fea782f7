"""Numbers as spreadsheets write them: 1234.5, 1,234.50, 1.234,5, $12, or 15% for 0.15. A code like 007 is none."""

import re
from collections.abc import Iterable
from decimal import Decimal
from math import isfinite
from typing import Literal, get_args
from unicodedata import normalize

from rulestream.errors import UsageError

DecimalMark = Literal["point", "comma"]

MISSING = re.compile(r"\s*(na|nat|n/a|nan|null|none|nil|\?|-+|\.|#[a-z/0]+[!?]?)?\s*", re.IGNORECASE)
"""What a cell holds in place of a number that is not known."""

_SHAPE = (
    r"[$€£]?\s?[-+−]?[$€£]?(?=[.,]?\d)"
    r"(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{groups}'’ \xa0\u202f]\d{{3}})+)?"  # more digits make an identifier
    r"({mark}\d*)?([eE][-+]?\d+)?\s?[%$€£]?"
)
_PATTERNS = {
    "point": re.compile(_SHAPE.format(groups=",", mark=r"\.")),
    "comma": re.compile(_SHAPE.format(groups=".", mark=",")),
}
_DEBIT = re.compile(r"\((.+)\)|(.+)-")  # negative, as accountants write it
_SYMBOLS = dict.fromkeys("$€£%'’", "") | {"−": "-"}
_PLAIN = {
    "point": str.maketrans(_SYMBOLS | {",": ""}),
    "comma": str.maketrans(_SYMBOLS | {".": "", ",": "."}),
}


class TypedNumber(str):
    """A cell that its file marks as a number. It has a decimal point, whatever the text around it has."""

    __slots__ = ()


class NumberReader:
    def __init__(self, mark: DecimalMark | None = None) -> None:
        self.mark = mark
        self.remembered: DecimalMark | None = None
        """The mark of earlier files, which serves where this one leaves doubt."""

    def detect_mark(self, cells: Iterable[str], delimiter: str | None) -> None:
        """Take the decimal mark from the cells that fit only one. Failing those, commas between cells imply a point."""
        if self.mark:
            return
        votes, ambiguous = {"point": 0, "comma": 0}, None
        marked = [cell.strip() for cell in set(cells) if ("," in cell or "." in cell) and type(cell) is not TypedNumber]
        for cell in marked:
            fitting = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell)]
            if len(fitting) == 1:
                votes[fitting[0]] += 1
            elif fitting and (ambiguous is None or cell < ambiguous):
                ambiguous = cell
        if any(votes.values()):
            self.mark = "comma" if votes["comma"] > votes["point"] else "point"
        elif ambiguous and delimiter != ",":
            if not self.remembered:
                raise UsageError(
                    f"{ambiguous} may be a whole number or a fraction; give `decimal=point` or `decimal=comma`"
                )
            self.mark = self.remembered

    def __call__(self, cell: str) -> float | None:
        if type(cell) is TypedNumber:
            return float(cell)
        mark, cell = self.mark or "point", (cell if cell.isascii() else normalize("NFKC", cell)).strip()
        if debit := _DEBIT.fullmatch(cell):
            cell = f"-{debit[1] or debit[2]}"
        if not _PATTERNS[mark].fullmatch(cell):
            return None
        number = float("".join(cell.translate(_PLAIN[mark]).split()))
        if not isfinite(number):
            return None
        # Dividing by 100 can miss the float that a workbook holds: 1.1 / 100 is not 0.011.
        return float(Decimal(repr(number)).scaleb(-2)) if cell.endswith("%") else number


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return any(NumberReader(mark)(cell) is not None for mark in get_args(DecimalMark))


def spell_number(number: float) -> str:
    return f"{number + 0.0:.15g}"
