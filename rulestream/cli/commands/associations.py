"""The commands for models of baskets."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.batches import json_lines
from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import show, show_parts
from rulestream.cli.rule_options import DEFAULT_RULES, RuleOptions
from rulestream.errors import UsageError
from rulestream.models.model import Model
from rulestream.models.options import ItemsetOptions

EVERY_ITEMSET = ItemsetOptions()


def itemsets(
    model: ModelPath,
    /,
    *,
    wanted: Annotated[ItemsetOptions, Parameter(name="*")] = EVERY_ITEMSET,
    listing: Listing = TABLE,
) -> None:
    show(Model(model).itemsets(**wanted.options()), listing)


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
