"""Changing a model's rules without new records: by tuning its search, or by importing rules."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, cast

from rulestream.errors import RulestreamError, UsageError
from rulestream.models.arguments import as_type
from rulestream.models.base import ImportsRules, Tunes
from rulestream.models.executors import Cluster, executor_at
from rulestream.models.results import ListTable, plural
from rulestream.models.settings import Settings
from rulestream.models.summary import Summary
from rulestream.models.writer import Writer
from rulestream.rules.classification.devices import Device
from rulestream.rules.classification.tuning import Resources
from rulestream.storage.store import Store


def tune(
    path: Path, given: Settings, device: Any, scheduler: str | None, advance: Callable[[float], None]
) -> ListTable:
    with Store(path):  # a writer would create it
        device = as_type("device", device, Device)
    with Writer(path) as writer, executor_at(scheduler) as executor:
        with writer.transaction():  # if it fails, the settings stay too
            writer.start(writer.settings.updated(given))
            if not isinstance(writer.model, Tunes):
                raise UsageError(writer.settings.kind.why_no_tuning)
            spread = executor.stream if isinstance(executor, Cluster) else None
            cells = writer.model.tune(Resources(device, advance, spread))
            writer.publish()
        m, beam, length = cells[0].parameters
        best = f"Covering scores best with m {m:g}, beam {beam} and length {length}, which the model keeps."
        return ListTable((cell.as_row() for cell in cells), noun="cell").noting(best, *writer.model.notes())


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
