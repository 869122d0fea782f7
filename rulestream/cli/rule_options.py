"""The options that choose rules, as a group of flags."""

from typing import Annotated

from cyclopts import Group, Parameter

from rulestream.models.options import RuleFilters

RuleOptions = Annotated[RuleFilters, Parameter(name="*", group=Group("Which rules", sort_key=3))]
DEFAULT_RULES = RuleFilters()
