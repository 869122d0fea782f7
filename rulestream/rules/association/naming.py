"""Finding items by what users type: a name in any letter case, a column, or a pattern."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from fnmatch import fnmatchcase
from unicodedata import normalize

_COLUMN = re.compile(r"(?:[-+.\de]+<=)?(.+?)(?:!=|[<>=])")


def column_of(item: str) -> str | None:
    """`age` for `age=39`, `age<30` or `30<=age<45`."""
    match = _COLUMN.match(item)
    return match[1] if match else None


def find_items(typed: str, names: Collection[str], patterns: bool = True) -> list[str]:
    """The item of exactly this name; else those of this name in any case; else those of this column or pattern."""
    typed = normalize("NFC", typed).strip()
    if typed in names:
        return [typed]
    lower = typed.lower()
    if (alike := [name for name in names if name.lower() == lower]) or not patterns:
        return alike
    return [name for name in names if column_of(name.lower()) == lower or fnmatchcase(name.lower(), lower)]


def not_found(typed: str, names: Collection[str], min_count: int) -> str:
    close = get_close_matches(typed, list(names), n=3, cutoff=0.7)
    hint = f"; did you mean {' or '.join(map(repr, close))}?" if close else "."
    return f"No item {typed!r} reaches the minimum count of {min_count:,}{hint}"
