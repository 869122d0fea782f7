from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import show
from rulestream.cli.rule_options import DEFAULT_RULES, RuleOptions
from rulestream.models.model import Model


def changes(
    model: ModelPath,
    /,
    *,
    since: Annotated[
        str | None,
        Parameter(help="Where 'now' starts: a time, a span such as 7d, or a number of records. Default: halfway."),
    ] = None,
    against: Annotated[Path | None, Parameter(help="Compare with another model, such as an earlier copy.")] = None,
    choice: RuleOptions = DEFAULT_RULES,
    listing: Listing = TABLE,
) -> None:
    show(Model(model).changes(since=since, against=against, **choice.options()), listing)
