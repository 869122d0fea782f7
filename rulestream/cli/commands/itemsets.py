from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, Count, Listing, ModelPath, Share
from rulestream.cli.output import say, say_shown, show
from rulestream.cli.rule_view import in_force, say_if_below
from rulestream.errors import UsageError
from rulestream.models import reading
from rulestream.models.results import ItemsetTable


def itemsets(
    model: ModelPath,
    /,
    *,
    closed: Annotated[bool, Parameter(help="Only those that no larger itemset equals in count.")] = False,
    maximal: Annotated[bool, Parameter(help="Only those that no larger itemset contains.")] = False,
    min_size: Annotated[Count | None, Parameter(help="The fewest items.")] = None,
    max_size: Annotated[Count | None, Parameter(help="The most items.")] = None,
    min_support: Annotated[Share | None, Parameter(help="The least share of the window.")] = None,
    max_support: Annotated[Share | None, Parameter(help="The greatest share of the window.")] = None,
    listing: Listing = TABLE,
) -> None:
    if closed and maximal:
        raise UsageError("give --closed or --maximal, not both")
    with reading.read(model, "transactions") as store:
        counts = reading.itemsets(store)
    table = ItemsetTable(
        counts,
        closed=closed,
        maximal=maximal,
        min_size=min_size,
        max_size=max_size,
        min_support=min_support,
        max_support=max_support,
    )
    say_shown(show(table.head(listing.most), table.columns, listing), len(table), "itemset")
    if not len(table):
        say(
            f"The bounds on size and support removed all {len(counts):,} itemsets."
            if len(counts)
            else f"No itemset reaches {in_force(counts)}."
        )
    say_if_below(counts, min_support, None)
