from collections.abc import Iterator
from itertools import chain
from typing import Annotated

import orjson
from cyclopts import Parameter

from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import say
from rulestream.cli.proofs import DEFAULT_INFERENCE, InferenceOptions, show_facts
from rulestream.errors import RulestreamError
from rulestream.models.model import Model
from rulestream.models.results import ListTable, Table
from rulestream.stream.files.file import File

_FIELDS = ("subject", "predicate", "object", "document")


def query(
    model: ModelPath,
    /,
    *,
    subject: Annotated[str | None, Parameter(help="Only facts with this subject.")] = None,
    predicate: Annotated[str | None, Parameter(help="Only facts with this predicate.")] = None,
    object: Annotated[str | None, Parameter(help="Only facts with this object.")] = None,
    document: Annotated[str | None, Parameter(help="Only facts of the document with this id.")] = None,
    batch: Annotated[str | None, Parameter(help='A file with a pattern a line, such as {"subject": "a"}.')] = None,
    inference: InferenceOptions = DEFAULT_INFERENCE,
    listing: Listing = TABLE,
) -> None:
    options = dict(zip(_FIELDS, (subject, predicate, object, document), strict=True)) | vars(inference)
    if not batch:
        show_facts([Model(model).query(limit=listing.most, **options)], inference.explain, listing)
        return
    patterns = dict(_patterns(batch))
    answers = Model(model).query_each(patterns.values(), limit=listing.most, **options)
    if not show_facts(map(_numbered, patterns, answers), inference.explain, listing):
        say("No pattern has an inferred fact that reaches --min-probability.")


def _numbered(line: int, answers: Table) -> ListTable:
    table = ListTable(({"query": line, **fact} for fact in answers.head(None)), ["query", *answers.columns])
    table.main_columns = ["query", *answers.main_columns]
    return table


def _patterns(path: str) -> Iterator[tuple[int, dict[str, str]]]:
    file = File(path)
    for number, line in enumerate(chain.from_iterable(file.blocks())):
        if line.isspace():
            continue
        try:
            pattern = orjson.loads(line)
        except orjson.JSONDecodeError:
            pattern = None
        if not isinstance(pattern, dict) or pattern.keys() - _FIELDS:
            raise RulestreamError(f"line {number + 1} of {file.name} is not a JSON object of {', '.join(_FIELDS)}")
        yield number, {name: str(value) for name, value in pattern.items() if value is not None}
