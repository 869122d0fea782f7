from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated

import orjson
from cyclopts import Parameter

from rulestream.cli.fact_output import USUAL, Asking, say_why_none, show_answers, show_facts
from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import say
from rulestream.errors import RulestreamError
from rulestream.models import reading
from rulestream.models.documents.reader import desk
from rulestream.models.facts.reader import records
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
    asking: Asking = USUAL,
    listing: Listing = TABLE,
) -> None:
    given = dict(zip(_FIELDS, (subject, predicate, object, document), strict=True))
    with reading.read(model, "facts") as store:
        reasoner = desk(store, asking.depth)
        if batch:
            store.release()
            questions = {line: asking.question(listing, **given | pattern) for line, pattern in _patterns(batch)}
            answered = (records(reasoner.query(question), query=line) for line, question in questions.items())
            if not show_facts(chain.from_iterable(answered), asking, listing, store, "query"):
                say(f"No pattern has an inferred fact that reaches --min-probability {asking.min_probability:g}.")
            return
        question = asking.question(listing, **given)
        answers = reasoner.query(question)
        store.release()
        show_answers(answers, asking, listing, store)
        remarks = [] if answers else list(reasoner.misspelt(question))
        for remark in remarks:
            say(remark)
        if not answers and not remarks:
            say_why_none(answers, asking, store)


def _patterns(path: str) -> Iterator[tuple[int, dict[str, str]]]:
    file = File(path)
    lines: Iterable[str] = chain.from_iterable(file.blocks())
    for number, line in enumerate(lines):
        if line.isspace():
            continue
        try:
            pattern = orjson.loads(line)
        except orjson.JSONDecodeError:
            pattern = None
        if not isinstance(pattern, dict) or pattern.keys() - _FIELDS:
            raise RulestreamError(f"line {number + 1} of {file.name} is not a JSON object of {', '.join(_FIELDS)}")
        yield number, {name: str(value) for name, value in pattern.items() if value is not None}
