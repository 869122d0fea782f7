from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import show
from rulestream.errors import UsageError
from rulestream.models.model import Model


def recommend(
    model: ModelPath, /, *items: Annotated[str, Parameter(help="The items in the basket.")], listing: Listing = TABLE
) -> None:
    if not items:
        raise UsageError("name the items in the basket, as in: rulestream recommend MODEL bread butter")
    show(Model(model).recommend(items, listing.most), listing)
