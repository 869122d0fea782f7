"""The options that choose rules."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from rulestream.errors import UsageError
from rulestream.rules.association.filtering import Flaw


@Parameter(name="*", group=Group("Which rules", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class RuleOptions:
    all: bool = False
    """Every rule that meets the thresholds: with none hidden or folded."""
    open: list[str] | None = None
    """List the rules under the rows that hold this item, column or pattern. Repeat it to ask for several together."""
    if_: Annotated[list[str] | None, Parameter(name="--if")] = None
    """An item, column or pattern that must be on the left. Repeat it to ask for several together."""
    then: list[str] | None = None
    """An item, column or pattern that must be on the right. Repeat it to allow several."""
    min_confidence: float | None = None
    """The least confidence. Default: none, or 0.4 for sequences."""
    min_count: int | None = None
    """The fewest records with both sides."""
    min_lift: float | None = None
    """The least lift."""
    min_importance: float | None = None
    """The least importance."""
    min_support: float | None = None
    """The least share of the window with both sides."""
    max_support: float | None = None
    """The greatest share of the window with both sides."""
    min_size: int | None = None
    """The fewest items, both sides together."""
    max_size: int | None = None
    """The most items, both sides together."""
    max_then: int | None = None
    """The most items on the right; 0 is no limit. Default: 1."""
    keep: list[Flaw] | None = None
    """A plain list, which folds nothing and ignores basket size, with this kind of hidden rule too."""
    significance: float | None = None
    """The chance allowed that any rule or change shown is an accident. Default: 0.05."""
    group: list[str] | None = None
    """A group for templates: a name and its items, columns or patterns, as in outcome=fail,skip*."""
    template: list[str] | None = None
    """Only rules of this shape, as in 'activity{1,3} -> outcome'. Repeat it to allow several."""
    exclude: list[str] | None = None
    """No rules of this shape."""

    def options(self) -> dict[str, Any]:
        """The options that were given, under the names that the API takes."""
        options, groups = dict(vars(self)), dict[str, list[str]]()
        for text in options.pop("group") or []:
            name, _, members = text.partition("=")
            if not name.strip() or not members.strip():
                raise UsageError(f"--group takes a name and its members, as in outcome=fail,skip; not {text!r}")
            groups.setdefault(name.strip(), []).extend([members, *members.split(",")])
        options |= {"templates": options.pop("template"), "groups": groups or None}
        return {name: value for name, value in options.items() if value is not None and value is not False}


DEFAULT_RULES = RuleOptions()
