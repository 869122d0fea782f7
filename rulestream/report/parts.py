"""What each kind of model builds its report from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

Content = dict[str, Any]

ASSETS = Path(__file__).with_name("assets")

MOST_RULES = 50_000
"""The rows of one table in a file. Past this, the file keeps the best and says how many it left out."""
SEARCHED = ("if", "then", "also", "rule", "constraint", "kind", "segment", "change", "differs")
"""The fields in which a search looks."""


class Figures(NamedTuple):
    content: Content
    scripts: Sequence[Path]
    """The scripts that draw the content."""
    tables: Mapping[str, Callable[[], Content]] = {}
    """What makes each table of a file. A served page asks the API for them instead."""


def columns(rows: Iterable[Mapping[str, Any]], names: Sequence[str]) -> Content:
    """The rows by column, which spares the page a copy of the names in each row."""
    listed = list(rows)
    return {name: [row.get(name) for row in listed] for name in names}
