from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import show
from rulestream.cli.rule_options import DEFAULT_RULES, RuleOptions
from rulestream.models.model import Model
from rulestream.models.options import RuleView

DEFAULT_VIEW = RuleView()


def rules(
    model: ModelPath,
    /,
    *,
    view: Annotated[RuleView, Parameter(name="*")] = DEFAULT_VIEW,
    filters: RuleOptions = DEFAULT_RULES,
    listing: Listing = TABLE,
) -> None:
    show(Model(model).rules(**view.options(), **filters.options()), listing)
