"""Finding items by what users type: a name in any letter case, a column, or a pattern."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from unicodedata import normalize

from rulestream.rules.suggestions import did_you_mean, nearest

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
    return f"No item {typed!r} reaches the minimum count of {min_count:,}{did_you_mean(nearest(typed, list(names)))}"
