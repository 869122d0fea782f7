from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import ModelPath
from rulestream.cli.output import plural, say
from rulestream.errors import RulestreamError
from rulestream.model.store import Store


def backup(model: ModelPath, copy: Annotated[Path, Parameter(help="The new file.")], /) -> None:
    if copy.exists():
        raise RulestreamError(f"{copy} exists already, and a backup overwrites nothing")
    with Store(model) as store:
        store.copy_to(copy)
        say(f"Copied {model}, with {plural(store.get('totals').get('records', 0), 'record')} learned, to {copy}.")
