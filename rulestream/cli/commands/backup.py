from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import ModelPath
from rulestream.cli.output import plural, say
from rulestream.models import backups
from rulestream.storage.store import Store


def backup(model: ModelPath, copy: Annotated[Path, Parameter(help="The new file.")], /) -> None:
    with Store(model) as store:
        records = store.get("totals").get("records", 0)
        backups.back_up(store, copy)
    say(f"Copied {model}, with {plural(records, 'record')} learned, to {copy}.")
