"""The options that choose association rules, and the remarks on what they left out."""

from collections import Counter
from dataclasses import asdict, dataclass
from math import ceil
from typing import Annotated, Any

from cyclopts import Group, Parameter

from rulestream.cli.output import plural, say
from rulestream.errors import UsageError
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.view import FLAWS, Flaw
from rulestream.rules.measures import exact


@Parameter(name="*", group=Group("Which rules", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class Choice:
    all: bool = False
    """Every rule that meets the thresholds: misleading, redundant and insignificant ones too."""
    if_: Annotated[list[str] | None, Parameter(name="--if")] = None
    """An item, column or pattern that must be on the left. Repeat it to ask for several together."""
    then: list[str] | None = None
    """An item, column or pattern that must be on the right. Repeat it to allow several."""
    min_confidence: float | None = None
    """The least confidence. Default for association rules: 0.4."""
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
    """Show one kind of rule that is hidden by default."""
    significance: float | None = None
    """The chance allowed that any rule shown is an accident. Default: 0.05."""
    group: list[str] | None = None
    """A group for templates: a name and its items, columns or patterns, as in outcome=fail,skip*."""
    template: list[str] | None = None
    """Only rules of this shape, as in 'activity{1,3} -> outcome'. Repeat it to allow several."""
    exclude: list[str] | None = None
    """No rules of this shape."""

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None and value is not False}

    def options(self) -> dict[str, Any]:
        """The arguments for a `View`."""
        options, groups = self.given(), dict[str, list[str]]()
        for text in options.pop("group", []):
            name, _, members = text.partition("=")
            if not name.strip() or not members.strip():
                raise UsageError(f"--group takes a name and its members, as in outcome=fail,skip; not {text!r}")
            groups.setdefault(name.strip(), []).extend([members, *members.split(",")])
        templates = options.pop("template", [])
        return options | {"templates": templates, "groups": groups}


WORTH_READING = Choice()


def in_force(itemsets: Itemsets) -> str:
    setting = "--max-itemsets" if itemsets.limited else "--min-support or --min-count"
    records = plural(itemsets.records, "record")
    return f"the minimum count of {itemsets.min_count:,} in {records} (`learn` sets it with {setting})"


def say_if_below(itemsets: Itemsets, min_support: float | None, min_count: int | None) -> None:
    asked = max(ceil(exact(min_support or 0) * itemsets.records), min_count or 0)
    if 0 < asked < itemsets.min_count:
        say(f"Nothing is counted below {in_force(itemsets)}.")


def say_hidden(hidden: Counter[str], found: int, itemsets: Itemsets) -> None:
    flawed = [f"{hidden[flaw]:,} {flaw}" for flaw in FLAWS if flaw in hidden]
    removals = [f"{reason} removed {count:,}" for reason, count in hidden.items() if reason not in FLAWS]
    if not found and not hidden:
        say(f"No rules: no two items together reach {in_force(itemsets)}.")
    if removals:
        say(f"Of {plural(found + hidden.total(), 'candidate rule')}, {'; '.join(removals)}.")
    if flawed:
        say(f"Hid {plural(sum(hidden[flaw] for flaw in FLAWS), 'rule')}: {', '.join(flawed)}. --all shows them.")
