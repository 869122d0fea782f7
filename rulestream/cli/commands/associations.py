"""The commands for models of baskets."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, Count, Listing, ModelPath, Proportion
from rulestream.cli.output import show
from rulestream.cli.rule_options import DEFAULT_RULES, RuleOptions
from rulestream.errors import UsageError
from rulestream.models.model import Model


def itemsets(
    model: ModelPath,
    /,
    *,
    closed: Annotated[bool, Parameter(help="Only those that no larger itemset equals in count.")] = False,
    maximal: Annotated[bool, Parameter(help="Only those that no larger itemset contains.")] = False,
    min_size: Annotated[Count | None, Parameter(help="The fewest items.")] = None,
    max_size: Annotated[Count | None, Parameter(help="The most items.")] = None,
    min_support: Annotated[Proportion | None, Parameter(help="The least share of the window.")] = None,
    max_support: Annotated[Proportion | None, Parameter(help="The greatest share of the window.")] = None,
    listing: Listing = TABLE,
) -> None:
    sizes = {"min_size": min_size, "max_size": max_size}
    supports = {"min_support": min_support, "max_support": max_support}
    show(Model(model).itemsets(closed=closed, maximal=maximal, **sizes, **supports), listing)


def recommend(
    model: ModelPath,
    /,
    *items: Annotated[str, Parameter(help="The items in the basket, or the events so far.")],
    listing: Listing = TABLE,
) -> None:
    if not items:
        raise UsageError("name the items in the basket, as in: rulestream recommend MODEL bread butter")
    show(Model(model).recommend(items, listing.most), listing)


def changes(
    model: ModelPath,
    /,
    *,
    since: Annotated[
        str | None,
        Parameter(help="Where 'now' starts: a time, a span such as 7d, or a number of records. Default: halfway."),
    ] = None,
    against: Annotated[Path | None, Parameter(help="Compare with another model, such as an earlier copy.")] = None,
    filters: RuleOptions = DEFAULT_RULES,
    listing: Listing = TABLE,
) -> None:
    show(Model(model).changes(since=since, against=against, **filters.options()), listing)
