"""The commands that look after a model's file, whatever its kind."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, Count, Listing, ModelPath, Scheduler
from rulestream.cli.output import as_text, progress, say, show, show_parts, write_table
from rulestream.models.model import Model
from rulestream.models.results import ListTable


def status(model: ModelPath, /, *, listing: Listing = TABLE) -> None:
    fields = Model(model).status()
    if listing.output == "table":
        rows = ({"status": name, "": _lines(value)} for name, value in fields.items() if value not in (None, {}))
        write_table(rows, ["status", ""])
    else:
        show(ListTable([fields]), listing)


def _lines(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{name}: {', '.join(map(str, v)) if isinstance(v, list) else v}" for name, v in value.items())
    return as_text(value)


def rejects(model: ModelPath, /, *, listing: Listing = TABLE) -> None:
    pages = Model(model).reject_pages()
    if listing.output == "table":
        pages = (page.mapped(lambda reject: reject | {"raw": reject["raw"][:80]}) for page in pages)
    show_parts(pages, listing)


def backup(model: ModelPath, copy: Annotated[Path, Parameter(help="The new file.")], /) -> None:
    say(Model(model).backup(copy))


def verify(model: ModelPath, /) -> None:
    with progress(f"Reading {model}"):
        verdict = Model(model).verify()
    say(verdict, *verdict.notes)


def restore(
    backup: Annotated[Path, Parameter(help="A file that `backup` wrote. It is left as it is.")],
    model: Annotated[Path, Parameter(help="The model to replace, or to create.")],
    /,
) -> None:
    with progress(f"Restoring {model}"):
        done = Model(model).restore(backup)
    say(done, *done.notes)


def seek(
    model: ModelPath,
    /,
    *,
    topic: Annotated[str, Parameter(help="A topic that the model reads.")],
    partition: Annotated[Count, Parameter(help="The partition's number.")],
    offset: Annotated[int, Parameter(help="The offset of the message to read next.")],
) -> None:
    say(Model(model).seek(topic, partition, offset))


def combine(
    model: Annotated[Path, Parameter(help="The combined model, which is created or brought up to date.")],
    /,
    *shards: Annotated[Path, Parameter(help="The shards' models. Their daemons may go on running.")],
    scheduler: Scheduler = None,
) -> None:
    with progress("Combining"):
        summary = Model(model).combine(shards, scheduler)
    say(*summary.notes)
