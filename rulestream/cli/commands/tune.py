from typing import Annotated, Any, Literal

from cyclopts import Parameter

from rulestream.cli.configuration import Scheduler
from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import progress_bar, show
from rulestream.models.model import Model


def tune(
    model: ModelPath,
    /,
    *,
    device: Annotated[Literal["auto", "cpu", "gpu"], Parameter(help="Where to search.")] = "auto",
    target: Annotated[str | None, Parameter(help="The class to learn rules for, if not the model's own.")] = None,
    beta: Annotated[float | None, Parameter(help="Aim for F-beta; above 1 favours recall.")] = None,
    min_recall: Annotated[float | None, Parameter(help="Aim for precision at this recall instead.")] = None,
    scheduler: Scheduler = None,
    listing: Listing = TABLE,
) -> None:
    with progress_bar("Tuning") as advance:
        settings: dict[str, Any] = {"target": target, "beta": beta, "min_recall": min_recall}
        grid = Model(model).tune(device=device, scheduler=scheduler, on_progress=advance, **settings)
    show(grid, listing)
