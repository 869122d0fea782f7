from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, UTF8, FileOptions, FilePaths, Listing, ModelPath
from rulestream.cli.proofs import show_facts
from rulestream.models.model import Model


def check(
    model: ModelPath,
    /,
    *files: FilePaths,
    subject: Annotated[str | None, Parameter(help="Only stated facts with this subject.")] = None,
    predicate: Annotated[str | None, Parameter(help="Only stated facts with this predicate.")] = None,
    object: Annotated[str | None, Parameter(help="Only stated facts with this object.")] = None,
    document: Annotated[str | None, Parameter(help="Judge facts only in the document with this id.")] = None,
    explain: Annotated[
        bool | None,
        Parameter(negative="--no-explain", help="Show all the reasons as a tree; or none, which is faster."),
    ] = None,
    text: FileOptions = UTF8,
    listing: Listing = TABLE,
) -> int:
    records, pattern = text.files(*files), {"subject": subject, "predicate": predicate, "object": object}
    options = {"explain": explain is not False, "brief": not explain and listing.output != "jsonl", **pattern}
    checked = Model(model).check(records if files else None, document=document, limit=listing.most, **options)
    show_facts([checked], bool(explain), listing)
    return 3 if records.notes else 0
