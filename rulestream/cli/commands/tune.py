from contextlib import nullcontext
from typing import Annotated, Literal

from cyclopts import Parameter

from rulestream.cli.configuration import Scheduler
from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import progress_bar, say, say_shown, show
from rulestream.models.cluster import cluster
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.rules.classification.tuning import SPREAD
from rulestream.storage.store import Store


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
    with Store(model):  # a writer would create it
        pass
    with Writer(model) as writer, cluster(scheduler) if scheduler else nullcontext() as workers:
        SPREAD.set(workers.stream if workers else None)
        with writer.transaction(), progress_bar("Tuning") as advance:  # if it fails, the settings stay too
            writer.start(writer.settings.updated(Settings(target=target, beta=beta, min_recall=min_recall)))
            cells = writer.model.tune(device, advance)
            writer.publish()
        say_shown(show((cell.as_row() for cell in cells), list(cells[0].as_row()), listing), len(cells), "cell")
        say(
            "Covering scores best with m {:g}, beam {} and length {}, which the model keeps.".format(
                *cells[0].parameters
            )
        )
        for note in writer.model.notes():
            say(note)
