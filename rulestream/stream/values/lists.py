"""A list in one cell: between brackets as JSON, Python, numpy, R or PostgreSQL write it, or only with separators."""

import re
from ast import literal_eval
from collections.abc import Sequence
from contextlib import suppress

import orjson

SEPARATORS = ",;|"

_BRACKETED = re.compile(
    r"\[(.*)\]|\{(.*)\}|(?:frozenset|set)\((?:[\[{](.*)[\]}])?\)|(?:c|(?=\(['\"]))\((.*)\)", re.DOTALL
)
_QUOTED = r"""u?'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ITEM = re.compile(rf"""({_QUOTED})|[^,\s][^,]*""", re.DOTALL)
_SPACED_NUMBERS = re.compile(r"[\d\s]+")
_DECIMAL = re.compile(r"\D{0,3}[\d. ]*(,\d+|(,\d{3})+(\.\d+)?)?\D{0,3}")


def is_bracketed(cell: str) -> bool:
    return bool(_BRACKETED.fullmatch(cell.strip()))


def bracketed_items(cell: str) -> list[str]:
    if not (found := _BRACKETED.fullmatch(cell.strip())):
        if cell.strip():
            raise ValueError("its list is not between brackets")
        return []
    inner = "".join(filter(None, found.groups()))
    if _SPACED_NUMBERS.fullmatch(inner):
        return inner.split()
    if inner.lstrip().startswith(("[", "{")) or re.match(rf"\s*({_QUOTED})\s*:", inner):
        raise ValueError("its list holds lists or objects, not items")
    return [_unquoted(item[0]) if item[1] else item[0] for item in _ITEM.finditer(inner)]


def separator_in(cells: Sequence[str], are_lists: bool = False) -> str | None:
    """What parts the items in these cells. Unlike the parts of a name or an address, items come in several places."""
    separator = max(SEPARATORS, key=lambda mark: sum(mark in cell for cell in cells))
    if sum(separator in cell for cell in cells) < max(len(cells) / 4, 1) or all(map(_DECIMAL.fullmatch, cells)):
        return None
    if are_lists:
        return separator
    lists = [[item.strip() for item in cell.split(separator)] for cell in set(cells)]
    items = {item for some in lists for item in some}
    placed = {pair for some in lists for pair in enumerate(some)}
    return separator if len(placed) > 1.05 * len(items) else None


def _unquoted(item: str) -> str:
    if "\\" in item:
        with suppress(ValueError, SyntaxError):
            return str(orjson.loads(item) if item[0] == '"' else literal_eval(item))
    return item.removeprefix("u")[1:-1]
