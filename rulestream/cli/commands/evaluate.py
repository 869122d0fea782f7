from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, UTF8, Count, FileOptions, FilePaths, Listing, ModelPath
from rulestream.cli.output import show
from rulestream.models.model import Model


def evaluate(
    model: ModelPath,
    /,
    *files: FilePaths,
    top: Annotated[Count | None, Parameter(help="Score this many recommendations a basket. Default: 10.")] = None,
    text: FileOptions = UTF8,
    listing: Listing = TABLE,
) -> None:
    show(Model(model).evaluate(*map(text.files, files), top=top), listing)
