"""The commands for class rules."""

from typing import Annotated, Any, Literal

from cyclopts import Parameter

from rulestream.cli.options import TABLE, UTF8, FileOptions, FilePaths, Listing, ModelPath, Scheduler
from rulestream.cli.output import progress_bar, show, show_parts
from rulestream.errors import UsageError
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


def predict(
    model: ModelPath,
    /,
    *files: FilePaths,
    key: Annotated[
        list[str] | None, Parameter(help="A column to copy into each answer, such as an id. Default: the model's key.")
    ] = None,
    text: FileOptions = UTF8,
    listing: Listing = TABLE,
) -> None:
    if not files:
        raise UsageError("name a file of records to classify, or - for standard input")
    show_parts(Model(model).predict_batches(text.files(*files), key or ()), listing)
