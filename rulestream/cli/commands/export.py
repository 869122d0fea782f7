import sys
from typing import Annotated, Literal

from cyclopts import Parameter

from rulestream.cli.options import ModelPath
from rulestream.cli.rule_view import WORTH_READING, Choice, say_hidden
from rulestream.errors import UsageError
from rulestream.models import reading
from rulestream.models.association.pmml import write_pmml
from rulestream.models.results import RuleTable
from rulestream.rules.association.view import View


def export(
    model: ModelPath,
    /,
    *,
    to: Annotated[
        Literal["pmml", "problog", "anyburl"],
        Parameter(help="PMML for association rules; ProbLog or AnyBURL for first-order rules."),
    ],
    choice: Choice = WORTH_READING,
) -> None:
    with reading.read(model, "transactions" if to == "pmml" else "facts") as store:
        if to != "pmml":
            from rulestream.cli.facts import export as export_rules

            if choice.given():
                raise UsageError("the options that choose rules apply to --to pmml")
            return export_rules(store, to)
        itemsets = reading.itemsets(store)
    view = View(**choice.options())
    table = RuleTable(*view.select(itemsets))
    write_pmml(table, view.min_confidence, sys.stdout.buffer)
    say_hidden(table.hidden, len(table), itemsets)
    return None
