"""Telling whether a column of text holds numbers or dates. Each function takes the column's distinct cells."""

import re
from collections.abc import Collection
from contextlib import suppress

from rulestream.stream.values.numbers import MISSING, NumberReader
from rulestream.stream.values.times import TimeReader

MOST_TEXTS = 3
"""A numeric column may hold this many different texts, or one for every ten numbers. They stay values of their own."""
LONGEST_DATE = 40

_DATE = re.compile(r"\d[/.-]\d\d?[/.-]\d{4}|\d{4}[/.-]\d\d?[/.-]\d|\d/\d\d?/\d\d|[A-Za-z]{3}.*\b(19|20)\d\d\b")


def is_missing(cell: str) -> bool:
    """Whether the cell is blank, or a mark such as NA. Among numbers or dates, both are gaps."""
    return bool(MISSING.fullmatch(cell))


def looks_like_date(cell: str) -> bool:
    return 6 <= len(cell) <= LONGEST_DATE and bool(_DATE.search(cell))


def numbers_among(cells: Collection[str], read: NumberReader, is_numeric: bool = False) -> dict[str, float] | None:
    """The cells that are numbers; or None if the column holds codes or much other text, unless it `is_numeric`."""
    numbers = {cell: number for cell in cells if (number := read(cell)) is not None}
    texts = [cell for cell in cells if cell not in numbers and not is_missing(cell)]
    is_text = len(texts) > max(MOST_TEXTS, len(numbers) / 10) or any(text.strip().isdecimal() for text in texts)
    return None if is_text and not is_numeric else numbers


def times_among(cells: Collection[str], read: TimeReader, is_dates: bool = False) -> dict[str, int]:
    """The cells that are dates, in milliseconds; or none unless most are, or the column `is_dates`."""
    likely, times = sorted(filter(looks_like_date, cells)), {}
    least = 0 if is_dates or not likely else sum(not is_missing(cell) for cell in cells) / 2
    if len(likely) < least:
        return {}
    read.detect_order(likely)
    for cell in likely:
        with suppress(ValueError):
            times[cell] = read(cell)
    return times if len(times) >= least else {}
