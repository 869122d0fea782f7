"""The commands that exchange rules with other tools."""

import sys
from itertools import chain
from typing import Annotated, Literal

from cyclopts import Parameter

from rulestream.cli.options import ModelPath
from rulestream.cli.output import say
from rulestream.cli.rule_options import DEFAULT_RULES, RuleOptions
from rulestream.models.model import Model
from rulestream.stream.files.file import File


def export(
    model: ModelPath,
    /,
    *,
    to: Annotated[
        Literal["sql", "python", "pmml", "problog", "anyburl"],
        Parameter(
            help="SQL, Python or PMML for class rules; PMML for association rules; ProbLog or AnyBURL for facts."
        ),
    ],
    field: Annotated[
        str | None, Parameter(help="For SQL: probability (the default), positive, class, or a class's name.")
    ] = None,
    associations: Annotated[bool, Parameter(help="Association rules, even though the model has a target.")] = False,
    filters: RuleOptions = DEFAULT_RULES,
) -> None:
    given = {name: value for name, value in (("field", field), ("associations", associations)) if value}
    exported = Model(model).export(to, **given, **filters.options())
    sys.stdout.buffer.write(exported.encode())
    say(*exported.notes)


def import_(
    model: ModelPath,
    file: Annotated[
        str, Parameter(help="Rules in ProbLog's or AnyBURL's syntax, or AMIE's output; - is standard input.")
    ],
    /,
    *,
    format: Annotated[
        Literal["documents", "triples"] | None, Parameter(help="What a new model will read. Default: documents.")
    ] = None,
    replace: Annotated[bool, Parameter(help="Forget the rules imported before.")] = False,
    depth: Annotated[int | None, Parameter(help="The rounds of rules that may lead to a fact.")] = None,
    each_grounding: Annotated[
        bool | None, Parameter(help="A rule counts for each way that its body holds, as in ProbLog.")
    ] = None,
    encoding: Annotated[str, Parameter(help="The file's text encoding.")] = "utf-8",
) -> int:
    text = "".join(chain.from_iterable(File(file, encoding, is_plain=True).blocks()))
    summary = Model(model).import_rules(
        text, replace=replace, format=format, depth=depth, each_grounding=each_grounding
    )
    say(*summary.notes)
    return 3 if summary.rejected else 0
