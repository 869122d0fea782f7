import sys
from typing import Annotated, Literal

from cyclopts import Parameter

from rulestream.cli.options import ModelPath
from rulestream.cli.output import say
from rulestream.cli.rule_options import DEFAULT_RULES, RuleOptions
from rulestream.models.model import Model


def export(
    model: ModelPath,
    /,
    *,
    to: Annotated[
        Literal["pmml", "problog", "anyburl"],
        Parameter(help="PMML for association rules; ProbLog or AnyBURL for first-order rules."),
    ],
    choice: RuleOptions = DEFAULT_RULES,
) -> None:
    exported = Model(model).export(to, **choice.options())
    sys.stdout.buffer.write(exported.encode())
    say(*exported.notes)
