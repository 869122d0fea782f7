from collections.abc import Iterator
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.batches import json_lines
from rulestream.cli.options import ModelPath
from rulestream.cli.output import say
from rulestream.cli.proofs import (
    ANY_FACT,
    DEFAULT_INFERENCE,
    FACT_TABLE,
    FactListing,
    InferenceOptions,
    PatternOptions,
    show_facts,
)
from rulestream.errors import RulestreamError, UsageError
from rulestream.models.batches import numbered
from rulestream.models.model import Model

_FIELDS = ("subject", "predicate", "object", "document")


def query(
    model: ModelPath,
    /,
    *,
    pattern: PatternOptions = ANY_FACT,
    batch: Annotated[str | None, Parameter(help='A file with a pattern a line, such as {"subject": "a"}.')] = None,
    inference: InferenceOptions = DEFAULT_INFERENCE,
    listing: FactListing = FACT_TABLE,
) -> None:
    options = pattern.options() | inference.options()
    if not batch:
        show_facts([Model(model).query(limit=listing.most, **options)], inference.explain, listing)
        return
    if pattern.entity:
        raise UsageError("the patterns of `batch` name a subject or an object, so `entity` does not apply")
    patterns = dict(_patterns(batch))
    answers = Model(model).query_each(patterns.values(), limit=listing.most, **options)
    parts = answers if listing.is_for_store else map(numbered, patterns, answers)
    if not show_facts(parts, inference.explain, listing):
        say("No pattern has an inferred fact that reaches --min-probability.")


def _patterns(path: str) -> Iterator[tuple[int, dict[str, str]]]:
    for number, pattern in enumerate(json_lines(path)):
        if pattern is None:
            continue
        if not isinstance(pattern, dict) or pattern.keys() - _FIELDS:
            raise RulestreamError(f"line {number + 1} of {path} is not a JSON object of {', '.join(_FIELDS)}")
        yield number, {name: str(value) for name, value in pattern.items() if value is not None}
