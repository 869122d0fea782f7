"""The commands for models of baskets."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.batches import json_lines
from rulestream.cli.options import TABLE, Count, Listing, ModelPath, Proportion
from rulestream.cli.output import show, show_parts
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
    sort: Annotated[
        str | None, Parameter(help="The order: count, support, size, lift, leverage or all-confidence. Default: count.")
    ] = None,
    listing: Listing = TABLE,
) -> None:
    sizes = {"min_size": min_size, "max_size": max_size}
    supports = {"min_support": min_support, "max_support": max_support}
    show(Model(model).itemsets(closed=closed, maximal=maximal, sort=sort, **sizes, **supports), listing)


def recommend(
    model: ModelPath,
    /,
    *items: Annotated[str, Parameter(help="The items in the basket, or the events so far.")],
    batch: Annotated[
        str | None,
        Parameter(help='A file with a basket a line, such as ["tea", "jam"]. Each gets 10 items, or --limit.'),
    ] = None,
    listing: Listing = TABLE,
) -> None:
    if items and batch:
        raise UsageError("give the items of one basket or --batch, not both")
    if batch:
        limit = 10 if listing.limit is None else listing.limit
        show_parts(Model(model).recommend_each(json_lines(batch), limit), replace(listing, limit=0))
    elif items:
        show(Model(model).recommend(items, listing.most), listing)
    else:
        raise UsageError("name the items in the basket, as in: rulestream recommend MODEL bread butter")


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


def segments(
    model: ModelPath,
    /,
    *,
    segment: Annotated[str | None, Parameter(help="List where this one differs significantly from the rest.")] = None,
    filters: RuleOptions = DEFAULT_RULES,
    listing: Listing = TABLE,
) -> None:
    show(Model(model).segments(segment, **filters.options()), listing)
