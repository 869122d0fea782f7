from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import show
from rulestream.models.model import Model

SHEET_ROWS = 100


def review(
    model: ModelPath,
    /,
    *,
    facts: Annotated[
        bool, Parameter(help=f"Single facts, with a verdict column to fill in and learn; {SHEET_ROWS} for a file.")
    ] = False,
    listing: Listing = TABLE,
) -> None:
    limit = SHEET_ROWS if facts and listing.most is None and listing.limit is None else listing.most
    show(Model(model).review(limit, facts=facts), listing)
