from typing import Annotated, Literal

from cyclopts import Parameter

from rulestream.cli.options import TABLE, Count, Listing, ModelPath
from rulestream.cli.output import show
from rulestream.cli.rule_options import DEFAULT_RULES, RuleOptions
from rulestream.models.model import Model


def rules(
    model: ModelPath,
    /,
    *,
    sort: Annotated[str | None, Parameter(help="The measure to order by. Default: leverage, or weight.")] = None,
    measures: Annotated[str, Parameter(help="More measures to show, with commas between.", show_default=False)] = "",
    constraints: Annotated[bool, Parameter(help="For facts: the constraints, in place of the rules.")] = False,
    negative: Annotated[bool, Parameter(help="Also rules whose right side is absent.")] = False,
    top: Annotated[int | None, Parameter(help="The best so many rules by --sort, whatever their support.")] = None,
    segment: Annotated[str | None, Parameter(help="The rules of one segment of --by, beside the rest.")] = None,
    summary: Annotated[bool, Parameter(help="A row for each right side, instead of for each rule.")] = False,
    associations: Annotated[bool, Parameter(help="Association rules, even though the model has a target.")] = False,
    heads: Annotated[
        Literal["all", "rarer"] | None, Parameter(help="For facts: only heads rarer than their body.")
    ] = None,
    top_per_head: Annotated[
        Count | None, Parameter(help="For facts: the best supported so many for each head.")
    ] = None,
    filters: RuleOptions = DEFAULT_RULES,
    listing: Listing = TABLE,
) -> None:
    table = Model(model).rules(
        sort=sort,
        measures=[name for name in measures.split(",") if name.strip()] or None,
        negative=negative,
        constraints=constraints,
        top=top,
        segment=segment,
        summary=summary,
        associations=associations,
        heads=heads,
        top_per_head=top_per_head,
        **filters.options(),
    )
    show(table, listing)
