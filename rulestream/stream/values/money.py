"""What a line of a receipt comes to, from its price and quantity as tills write them."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from math import isnan, nan
from numbers import Real
from typing import Any

from rulestream.stream.values.numbers import MISSING, NumberReader, TypedNumber

MILLIONTHS = 1_000_000
"""An amount is a float with a whole number of these, so that sums do not depend on their order."""
LARGEST = 1e15

_SIGN = r"(?:[A-Z]{0,2}[$£¥€\u20a0-\u20c0฿円元원]|[A-Z]{3}|(?:[Kk]r|zł|Kč|Ft|lei|Rs|Rp|RM|R|Fr|TL)\.?)"
_CURRENCY = re.compile(rf"^\s*([-−(]?)\s*{_SIGN}\s*(?=[-−.,\d])|(?<=\d)(?:[.,][-\u2013])?\s*{_SIGN}?(?=\)?\s*$)")
"""A sign before or after the number, and the dash of a price with no cents, as in 12,-."""


class AmountReader:
    """With only a price, that is the line's total; with only a quantity, the amount is in units."""

    def __init__(self, price: str | None, quantity: str | None, read_number: NumberReader) -> None:
        self._price, self._quantity, self._read_number = price, quantity, read_number
        self._from_text = lru_cache(maxsize=50_000)(self._parse)

    def detect_mark(self, cells: Iterable[str], delimiter: str | None) -> None:
        self._read_number.detect_mark(map(_bare, set(cells)), delimiter)
        self._from_text.cache_clear()

    def __call__(self, price: Any, quantity: Any) -> float | None:
        """Negative for a return or a discount, NaN if the price is unknown, and None if nothing was bought."""
        each = self._number(price, self._price) if self._price else 1.0
        units = self._number(quantity, self._quantity) if self._quantity else 1.0
        units = 1.0 if isnan(units) else units
        if isnan(each):
            return nan if units > 0 else None
        if not abs(total := each * units) < LARGEST:
            raise ValueError(f"it comes to {total:.3g}, and a line may have at most {LARGEST:.0g}")
        amount = float(round(total * MILLIONTHS))
        return amount if units > 0 else -abs(amount) or None  # some tills negate a return's price as well

    def _number(self, value: Any, column: str) -> float:
        if type(value) is str:
            return self._from_text(value, column)
        if value is None:
            return nan
        if isinstance(value, bool) or not isinstance(value, Real | Decimal | TypedNumber):
            raise ValueError(f"its {column} should be a number, not {value!r:.100}")
        return float(Decimal(value) if isinstance(value, int) else value)  # a huge integer would overflow

    def _parse(self, cell: str, column: str) -> float:
        if MISSING.fullmatch(cell):
            return nan
        text = _bare(cell)
        for read in (self._read_number, NumberReader("point"), NumberReader("comma")):
            if "%" not in text and (number := read(text)) is not None:
                return number
        raise ValueError(f"its {column} should be a number, not {cell!r:.100}")


def _bare(cell: str) -> str:
    """The number without its currency, and without the zeros that pad it to a width."""
    return cell if type(cell) is TypedNumber else re.sub(r"^(\s*-?)0+(?=\d)", r"\1", _CURRENCY.sub(r"\1", cell))
