"""The JSON of documents, verdicts and DocRED's articles, as pydantic checks it."""

from operator import itemgetter
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, StrictBool, StringConstraints, TypeAdapter, with_config
from typing_extensions import TypedDict

from rulestream.stream.facts import Fact

MAX_FACTS = 200_000
MAX_NAME = 10_000

_CONFIG = ConfigDict(coerce_numbers_to_str=True)
# Cleaning also takes four separators and two invisible characters that pydantic keeps, and a name must outlast both.
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME, pattern=r"[^\s\x1c-\x1f\u200b\ufeff]"),
]


@with_config(_CONFIG)
class _Triple(TypedDict):
    subject: Name
    predicate: Name
    object: Name


class _Fact(_Triple):
    subject_type: NotRequired[Annotated[str | None, Field(default=None, max_length=MAX_NAME)]]
    object_type: NotRequired[Annotated[str | None, Field(default=None, max_length=MAX_NAME)]]
    confidence: NotRequired[Annotated[float | None, Field(default=None, ge=0, le=1)]]


@with_config(_CONFIG | ConfigDict(extra="allow"))
class _Statement(_Fact):
    retracted: NotRequired[StrictBool | None]


class _Verdict(_Triple):
    verdict: StrictBool


@with_config(_CONFIG | ConfigDict(extra="allow"))
class _Document(TypedDict, total=False):
    facts: Annotated[list[_Fact], Field(max_length=MAX_FACTS)]
    reviewed: bool | None


class _Mention(TypedDict):
    name: Name
    type: NotRequired[Annotated[str, Field(max_length=MAX_NAME)]]


class _Label(TypedDict):
    h: Annotated[int, Field(ge=0)]
    r: Name
    t: Annotated[int, Field(ge=0)]


class _Article(TypedDict):
    vertexSet: list[Annotated[list[_Mention], Field(min_length=1)]]
    labels: NotRequired[Annotated[list[_Label], Field(max_length=MAX_FACTS)]]


DOCUMENT, VERDICT = TypeAdapter(_Document).validator, TypeAdapter(_Verdict).validator
TRIPLE, _ARTICLE = TypeAdapter(_Statement).validator, TypeAdapter(_Article).validator

FACT_FIELDS = ("subject", "predicate", "object", "subject_type", "object_type", "confidence")
as_fact = itemgetter(*FACT_FIELDS)


def check_lengths(*names: str) -> None:
    if max(map(len, names)) > MAX_NAME:
        raise ValueError(f"it has a name of more than {MAX_NAME:,} characters, which is the limit")


def article_facts(message: dict[str, Any]) -> list[Fact]:
    """In DocRED an entity is a list of mentions; it goes by the first."""
    article = _ARTICLE.validate_python(message)
    entities, labels = [mentions[0] for mentions in article["vertexSet"]], article.get("labels", [])
    if any(max(label["h"], label["t"]) >= len(entities) for label in labels):
        raise ValueError("one of its labels points past the end of vertexSet")
    ends = ((entities[label["h"]], label["r"], entities[label["t"]]) for label in labels)
    return [(h["name"], predicate, t["name"], h.get("type"), t.get("type"), None) for h, predicate, t in ends]
