from itertools import chain, islice
from typing import Annotated, Literal

from cyclopts import Parameter

from rulestream.cli.options import ModelPath
from rulestream.cli.output import plural, say
from rulestream.errors import RulestreamError
from rulestream.models.facts.writer import Refitted
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.rules.relational.parsing import parse
from rulestream.stream.files.file import File


def import_(
    model: ModelPath,
    file: Annotated[str, Parameter(help="Rules in ProbLog's or AnyBURL's syntax; - is standard input.")],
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
    source = File(file, encoding)
    text = "".join(chain.from_iterable(source.blocks()))
    with Writer(model) as writer:
        format = format or ("triples" if writer.settings.format == "triples" else "documents")
        parsed = parse(text, shared=format == "triples")
        problems = [f"line {line}: {problem}" for line, problem in islice(parsed.problems.items(), 5)]
        if not parsed.rules and (problems or not replace):
            why = "".join(f" ({problem})" for problem in problems[:1])
            raise RulestreamError(f"{source.name} holds no rule that can be used{why}")
        if depth is None and writer.store.is_new and format == "documents":
            depth = parsed.depth
        writer.start(writer.settings.updated(Settings(format=format, depth=depth, each_grounding=each_grounding)))
        assert isinstance(writer.model, Refitted)
        writer.model.import_rules(parsed, replace)
        status = writer.publish()
    say(f"Imported {plural(len(parsed.rules), 'rule')}. The model has {status['rules']:,}, at depth {status['depth']}.")
    if problems:
        say(f"Left out {plural(len(parsed.problems), 'clause')}:\n" + "\n".join(problems))
    return 3 if problems else 0
