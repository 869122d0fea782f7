from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, Count, Listing, ModelPath, Share
from rulestream.cli.output import show
from rulestream.models.model import Model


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
    sizes, supports = (
        {"min_size": min_size, "max_size": max_size},
        {"min_support": min_support, "max_support": max_support},
    )
    show(Model(model).itemsets(closed=closed, maximal=maximal, **sizes, **supports), listing)
