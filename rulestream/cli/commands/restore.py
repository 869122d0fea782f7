from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.output import progress, say
from rulestream.models.model import Model


def restore(
    backup: Annotated[Path, Parameter(help="A file that `backup` wrote. It is left as it is.")],
    model: Annotated[Path, Parameter(help="The model to replace, or to create.")],
    /,
) -> None:
    with progress(f"Restoring {model}"):
        done = Model(model).restore(backup)
    say(done, *done.notes)
