from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import ModelPath
from rulestream.cli.output import say
from rulestream.models.model import Model


def backup(model: ModelPath, copy: Annotated[Path, Parameter(help="The new file.")], /) -> None:
    say(Model(model).backup(copy))
