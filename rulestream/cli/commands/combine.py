from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.configuration import Scheduler
from rulestream.cli.output import progress, say
from rulestream.models.model import Model


def combine(
    model: Annotated[Path, Parameter(help="The combined model, which is created or brought up to date.")],
    /,
    *shards: Annotated[Path, Parameter(help="The shards' models. Their daemons may go on running.")],
    scheduler: Scheduler = None,
) -> None:
    with progress("Combining"):
        summary = Model(model).combine(shards, scheduler)
    say(*summary.notes)
