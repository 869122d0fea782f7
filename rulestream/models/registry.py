"""The kinds of model. Nothing else names one.

Another package adds a kind with an entry point in the group `rulestream.kinds`, which names its `ModelKind`.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any

from rulestream.errors import UsageError
from rulestream.models.base import ModelKind

BUILT_IN = ("classification", "association", "documents", "graph", "sequence")
"""Folders of `rulestream.models`. A kind that requires a setting comes before the one that serves without it."""


def kinds() -> Iterator[ModelKind]:
    """Every kind. Each is imported only when it is reached."""
    for name in BUILT_IN:
        yield resolve_name(f"rulestream.models.{name}.kind:KIND")
    yield from _installed()


def formats() -> list[str]:
    return list(dict.fromkeys(format for kind in kinds() for format in kind.formats))


def kind_for(settings: Mapping[str, Any]) -> ModelKind:
    format = settings.get("format")
    for kind in kinds():
        if format in kind.formats and (kind.requires is None or kind.requires in settings):
            return kind
    raise UsageError(f"`format` is one of {', '.join(formats())}, not {format!r}")


@cache
def _installed() -> list[ModelKind]:
    from importlib.metadata import entry_points

    return [entry.load() for entry in entry_points(group="rulestream.kinds")]
