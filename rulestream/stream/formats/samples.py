"""What the first rows of a file show of its columns, where no name tells."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from rulestream.stream.rows import TextRow

LEAST_ROWS = 5
"""Fewer rows show a pattern by chance."""
NEARLY_ALL = 0.9
_GOOD_PART = 0.2


def plain(column: str) -> str:
    """A column's name without letter case and punctuation."""
    return re.sub(r"[\W_]", "", column.lower())


def leading_comments(rows: Sequence[TextRow]) -> int:
    """How many of the first rows start with # or %, and a space."""
    return next((place for place, row in enumerate(rows) if not re.fullmatch(r"[#%]+(\s.*)?", row[0])), 0)


def filled(row: TextRow) -> list[str]:
    return list(filter(None, map(str.strip, row)))


def is_fraction(cell: str) -> bool:
    return bool(re.fullmatch(r"-?\d*[.,]\d+", cell))


def usual_width(rows: Sequence[TextRow]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


def columns_of(rows: Sequence[TextRow], width: int) -> list[list[str]]:
    return [[row[place].strip() if place < len(row) else "" for row in rows] for place in range(width)]


def numbered_names(width: int) -> str:
    """A value for `columns`, where nothing tells what they hold."""
    return ",".join(f"c{place + 1}" for place in range(width))


def counts_up(cells: Sequence[str]) -> bool:
    """Whether these are the numbers of their rows."""
    if len(cells) < LEAST_ROWS or not all(cell.isdecimal() and len(cell) < 19 for cell in cells):
        return False
    return all(int(later) == int(earlier) + 1 for earlier, later in pairwise(cells))


def is_numbered_header(rows: Sequence[TextRow]) -> bool:
    """Whether the first row is `0,1,2` or `V1,V2,V3`, as data frames name columns, after any blank for an index."""
    names = [plain(name) for name in (rows[0][1:] if rows[0][0].strip() in ("", "Unnamed: 0") else rows[0])]
    found = [re.fullmatch(r"(|v|x|c|col|column|field|var)(\d{1,5})", name) for name in names]
    numbers = [int(match[2]) for match in found if match]
    if len(names) < 2 or numbers not in (list(range(len(names))), list(range(1, len(names) + 1))):
        return False
    below = {cell for row in rows[1:] for cell in filled(row[-len(names) :])}
    return below.isdisjoint(filled(rows[0][-len(names) :])) and not all(map(str.isdecimal, below))


def stands_apart(rows: Sequence[TextRow], tolerance: float) -> bool:
    """Whether the first row shares no value with another, while all but this share of the others do."""
    values = [set(filled(row)) for row in rows]
    holders = Counter(value for row in values for value in row)
    apart = [all(holders[value] == 1 for value in row) for row in values]
    return len(apart) > LEAST_ROWS and apart[0] and sum(apart[4:]) <= len(apart) * tolerance


def share_names(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether a good part of the values of the less varied column are in the other too."""
    ours, theirs = set(one), set(other)
    return len(ours & theirs) > _GOOD_PART * min(len(ours), len(theirs))
