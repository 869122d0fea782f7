"""The options of the commands that read a model. The command line makes flags of them, and HTTP parameters."""

from dataclasses import dataclass
from typing import Any, Literal

from rulestream.errors import UsageError
from rulestream.rules.association.filtering import Flaw

MOST_COUNT = 10**12
SHARES = ("min_confidence", "min_support", "max_support", "significance", "min_probability")


@dataclass(frozen=True, kw_only=True)
class Options:
    def options(self) -> dict[str, Any]:
        """The options that were given, under the names that `Model` takes."""
        given = {name: value for name, value in vars(self).items() if value is not None and value is not False}
        for name, value in given.items():
            if name in SHARES and not 0 <= value <= 1:
                raise UsageError(f"`{name}` is a share from 0 to 1, not {value}")
            if isinstance(value, int) and not 0 <= value <= MOST_COUNT:
                raise UsageError(f"`{name}` is a whole number from 0 to {MOST_COUNT:,}, not {value}")
        return given


@dataclass(frozen=True, kw_only=True)
class RuleFilters(Options):
    all: bool = False
    """Every rule that meets the thresholds: with none hidden or folded."""
    open: list[str] | None = None
    """List the rules under the rows that hold this item, column or pattern. Repeat it to ask for several together."""
    if_: list[str] | None = None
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
        options, groups = super().options(), dict[str, list[str]]()
        for text in options.pop("group", []):
            name, _, members = text.partition("=")
            if not name.strip() or not members.strip():
                raise UsageError(f"`group` takes a name and its members, as in outcome=fail,skip; not {text!r}")
            groups.setdefault(name.strip(), []).extend([members, *members.split(",")])
        renamed = {"templates": options.pop("template", None), "groups": groups}
        return options | {name: value for name, value in renamed.items() if value}


@dataclass(frozen=True, kw_only=True)
class RuleView(Options):
    sort: str | None = None
    """The measure to order by. Default: leverage, or weight."""
    measures: str | None = None
    """More measures to show, with commas between."""
    constraints: bool = False
    """For facts: the constraints, in place of the rules."""
    negative: bool = False
    """Also rules whose right side is absent."""
    top: int | None = None
    """The best so many rules by the measure of the sort, whatever their support."""
    segment: str | None = None
    """The rules of one segment, beside the rest."""
    summary: bool = False
    """A row for each right side, instead of for each rule."""
    associations: bool = False
    """Association rules, even though the model has a target."""
    heads: Literal["all", "rarer"] | None = None
    """For facts: only heads rarer than their body."""
    top_per_head: int | None = None
    """For facts: the best supported so many for each head."""

    def options(self) -> dict[str, Any]:
        return super().options() | {"measures": list(filter(str.strip, (self.measures or "").split(","))) or None}


@dataclass(frozen=True, kw_only=True)
class ItemsetOptions(Options):
    closed: bool = False
    """Only those that no larger itemset equals in count."""
    maximal: bool = False
    """Only those that no larger itemset contains."""
    min_size: int | None = None
    """The fewest items."""
    max_size: int | None = None
    """The most items."""
    min_support: float | None = None
    """The least share of the window."""
    max_support: float | None = None
    """The greatest share of the window."""
    sort: str | None = None
    """The order: count, support, size, lift, leverage or all-confidence. Default: count."""


@dataclass(frozen=True, kw_only=True)
class FactPattern(Options):
    subject: str | None = None
    """Only facts with this subject."""
    predicate: str | None = None
    """Only facts with this predicate."""
    object: str | None = None
    """Only facts with this object."""
    entity: str | None = None
    """Only facts with this subject or object."""
    document: str | None = None
    """Only facts of the document with this id."""


@dataclass(frozen=True, kw_only=True)
class Inference(Options):
    min_probability: float | None = None
    """Leave out facts that are less probable. Default: 0.1.

    Without it, a graph that is asked about an entity and a predicate also gives its best candidates.
    """
    explain: bool = False
    """Show each fact's proof, down to stated facts."""
    stated: bool = False
    """Also give the facts that were stated."""
    depth: int | None = None
    """The rounds of rules that may lead to a fact. Default: the model's."""
