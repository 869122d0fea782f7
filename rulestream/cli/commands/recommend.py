from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import say, show
from rulestream.cli.rule_view import in_force
from rulestream.errors import UsageError
from rulestream.models import queries, reading
from rulestream.rules.association.naming import find_items, not_found


def recommend(
    model: ModelPath, /, *items: Annotated[str, Parameter(help="The items in the basket.")], listing: Listing = TABLE
) -> None:
    if not items:
        raise UsageError("name the items in the basket, as in: rulestream recommend MODEL bread butter")
    with reading.read(model, "transactions") as store:
        recommender = queries.recommender(store)
    itemsets = recommender.itemsets
    shown = show(recommender(items, listing.most), ["item", "score", "because"], listing)
    for item in items:
        if not find_items(item, recommender.known, patterns=False):
            say(not_found(item, recommender.known, itemsets.min_count))
    if not shown:
        say(f"No rule with a lift above 1 leads from these items at {in_force(itemsets)}.")
