"""Adding first-order rules to a model from text."""

from itertools import islice
from pathlib import Path
from typing import cast

from rulestream.errors import RulestreamError
from rulestream.models.base import ImportsRules
from rulestream.models.results import plural
from rulestream.models.settings import Settings
from rulestream.models.summary import Summary
from rulestream.models.writer import Writer


def import_rules(path: Path, text: str, replace: bool, given: Settings) -> Summary:
    with Writer(path) as writer:
        format = given.get("format") or writer.settings.get("format", "documents")
        settings = writer.settings.updated(given.replace(format=format))
        if not issubclass(importer := settings.kind.writer_class, ImportsRules):
            raise RulestreamError(f"{path} is a {settings.kind.family} model, and first-order rules need a facts model")
        parsed = importer.parse_rules(text)
        problems = [f"line {line}: {problem}" for line, problem in islice(parsed.problems.items(), 5)]
        if not parsed.rules and (problems or not replace):
            raise RulestreamError("there is no rule that can be used" + "".join(f" ({why})" for why in problems[:1]))
        if writer.store.is_new:
            settings = settings.replace(depth=settings.get("depth", parsed.depth))
        writer.start(settings)
        cast(ImportsRules, writer.model).import_rules(parsed, replace)
        status = writer.publish()
    imported = plural(len(parsed.rules), "rule")
    notes = [f"Imported {imported}. The model has {status['rules']:,}, at depth {status['depth']}."]
    if problems:
        notes.append("\n".join([f"Left out {plural(len(parsed.problems), 'clause')}:", *problems]))
    return Summary(status, notes, rejected=len(parsed.problems))
