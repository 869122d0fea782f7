from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, UTF8, FileOptions, FilePaths, Listing, ModelPath
from rulestream.cli.proofs import ANY_FACT, PatternOptions, show_facts
from rulestream.models.model import Model


def check(
    model: ModelPath,
    /,
    *files: FilePaths,
    pattern: PatternOptions = ANY_FACT,
    explain: Annotated[
        bool | None,
        Parameter(negative="--no-explain", help="Show all the reasons as a tree; or none, which is faster."),
    ] = None,
    text: FileOptions = UTF8,
    listing: Listing = TABLE,
) -> int:
    records = text.files(*files)
    options = {"explain": explain is not False, "brief": not explain and listing.output != "jsonl"}
    checked = Model(model).check(records if files else None, limit=listing.most, **pattern.options(), **options)
    show_facts([checked], bool(explain), listing)
    return 3 if records.notes else 0
