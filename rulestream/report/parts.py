"""What each kind of model builds its report from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rulestream.errors import RulestreamError

Content = dict[str, Any]

ASSETS = Path(__file__).with_name("assets")

MOST_RULES = 200_000
"""The rows of one table. Past this, the page keeps the best and says how many it left out."""


class Figures(NamedTuple):
    content: Content
    scripts: Sequence[Path]
    """The scripts that draw the content."""


def columns(rows: Iterable[Mapping[str, Any]], names: Sequence[str]) -> Content:
    """The rows by column, which spares the page a copy of the names in each row."""
    listed = list(rows)
    return {name: [row[name] for row in listed] for name in names}


def or_why_not(section: Callable[[], Content]) -> Content:
    """The section's content, or why it cannot be had, so that the reader still gets the other sections."""
    try:
        return section()
    except RulestreamError as error:
        return {"problem": str(error)}
