import sqlite3
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.output import plural, progress, say
from rulestream.errors import RulestreamError
from rulestream.models import backups
from rulestream.storage.store import Store


def restore(
    backup: Annotated[Path, Parameter(help="A file that `backup` wrote. It is left as it is.")],
    model: Annotated[Path, Parameter(help="The model to replace, or to create.")],
    /,
) -> None:
    try:
        with Store(backup) as store, progress(f"Restoring {model}"):
            records = store.get("totals").get("records", 0)
            aside = backups.restore(store, model)
    except sqlite3.Error as error:
        raise RulestreamError(f"{backup} cannot be restored: {error}; {model} is as it was") from None
    say(f"Restored {model} from {backup}, with {plural(records, 'record')} learned. Reading resumes from there.")
    if aside:
        say(f"What was there is now {aside.name}; delete it once you are sure.")
