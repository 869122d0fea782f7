"""Tuning the search of a model on the records that it holds."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rulestream.errors import UsageError
from rulestream.models.arguments import as_type
from rulestream.models.base import Tunes
from rulestream.models.executors import Cluster, executor_at
from rulestream.models.results import ListTable
from rulestream.models.settings import Settings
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
            cluster_map = executor.imap if isinstance(executor, Cluster) else None
            cells = writer.model.tune(Resources(device, advance, cluster_map))
            writer.publish()
        m, beam, length = cells[0].parameters
        best = f"Covering scores best with m {m:g}, beam {beam} and length {length}, which the model keeps."
        return ListTable((cell.as_row() for cell in cells), noun="cell").noting(best, *writer.model.notes())
