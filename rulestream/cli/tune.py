from typing import Annotated, Literal

from cyclopts import Parameter

from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import progress_bar, say, say_shown, show
from rulestream.errors import UsageError
from rulestream.model.settings import Settings
from rulestream.model.store import Store
from rulestream.model.transactions import TransactionModel
from rulestream.model.writer import Writer


def tune(
    model: ModelPath,
    /,
    *,
    device: Annotated[Literal["auto", "cpu", "gpu"], Parameter(help="Where to search.")] = "auto",
    target: Annotated[str | None, Parameter(help="The class to learn rules for, if not the model's own.")] = None,
    beta: Annotated[float | None, Parameter(help="Aim for F-beta; above 1 favours recall.")] = None,
    min_recall: Annotated[float | None, Parameter(help="Aim for precision at this recall instead.")] = None,
    listing: Listing = TABLE,
) -> None:
    with Store(model):  # a writer would create it
        pass
    with Writer(model) as writer:
        settings = writer.settings.updated(Settings(target=target, beta=beta, min_recall=min_recall))
        if not settings.target:
            raise UsageError("tuning needs a class to learn rules for; name it with --target COLUMN=VALUE")
        writer.start(settings)
        assert isinstance(writer.model, TransactionModel)
        assert writer.model.classes
        with progress_bar("Tuning") as advance:
            cells = writer.model.classes.tune(device, advance)
            status = writer.publish()
        say_shown(show((cell.as_row() for cell in cells), list(cells[0].as_row()), listing), len(cells), "cell")
        m, beam, length = cells[0].parameters
        say(f"Covering has its best {status['tuning']['objective']} with m {m:g}, beam {beam}, length {length}.")
        for note in writer.model.classes.notes():
            say(note)
