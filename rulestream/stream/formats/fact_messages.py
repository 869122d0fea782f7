"""The JSON of documents, verdicts and DocRED's articles, as pydantic checks it."""

from collections.abc import Collection
from itertools import chain
from operator import itemgetter
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, StrictBool, StringConstraints, TypeAdapter, with_config
from typing_extensions import TypedDict

from rulestream.stream.facts import Fact
from rulestream.stream.formats.fact_checks import PRONOUNS, as_claimed, note_unread
from rulestream.stream.records import TooLarge

MAX_FACTS = 200_000
MAX_NAME = 10_000

_CONFIG = ConfigDict(coerce_numbers_to_str=True)
# Cleaning also takes four separators and two invisible characters that pydantic keeps, and a name must outlast both.
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME, pattern=r"[^\s\x1c-\x1f\u200b\ufeff]"),
]


@with_config(_CONFIG)
class _TripleMessage(TypedDict):
    subject: Name
    predicate: Name
    object: Name


@with_config(_CONFIG | ConfigDict(extra="allow"))
class _FactMessage(_TripleMessage):
    subject_type: NotRequired[Annotated[str | None, Field(default=None, max_length=MAX_NAME)]]
    object_type: NotRequired[Annotated[str | None, Field(default=None, max_length=MAX_NAME)]]
    confidence: NotRequired[Annotated[float | None, Field(default=None, ge=0, le=1)]]


@with_config(_CONFIG | ConfigDict(extra="allow"))
class _StatementMessage(_FactMessage):
    retracted: NotRequired[StrictBool | None]


@with_config(_CONFIG | ConfigDict(extra="allow"))
class _DocumentMessage(TypedDict, total=False):
    facts: Annotated[list[_FactMessage], Field(max_length=MAX_FACTS)]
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


DOCUMENT, VERDICT = TypeAdapter(_DocumentMessage).validator, TypeAdapter(_TripleMessage).validator
TRIPLE, _ARTICLE = TypeAdapter(_StatementMessage).validator, TypeAdapter(_Article).validator

FACT_FIELDS = ("subject", "predicate", "object", "subject_type", "object_type", "confidence")
READ_FIELDS = (*FACT_FIELDS, "negated")
as_fact, _ends = itemgetter(*FACT_FIELDS), itemgetter(0, 2)


def check_lengths(*names: str) -> None:
    if max(map(len, names)) > MAX_NAME:
        raise ValueError(TooLarge(f"it has a name of more than {MAX_NAME:,} characters, which is the limit"))


def claims(facts: list[dict[str, Any]], notes: set[str]) -> list[Fact]:
    """The facts of a document. Most have no further field and no pronoun, which shows without a loop over them."""
    plain = list(map(as_fact, facts))
    has_pronoun = not PRONOUNS.isdisjoint(chain.from_iterable(map(_ends, plain)))
    if has_pronoun or max(map(len, facts), default=0) > len(FACT_FIELDS):
        return [claim(fields, notes) for fields in facts]
    return plain


def claim(fields: dict[str, Any], notes: set[str], known: Collection[str] = ()) -> Fact:
    """`known` are other fields that the caller reads."""
    if len(fields) > len(FACT_FIELDS):
        note_unread((name for name in fields if name not in READ_FIELDS and name not in known), notes)
    return as_claimed(as_fact(fields), fields.get("negated"), notes)


def article_facts(message: dict[str, Any]) -> list[Fact]:
    """In DocRED an entity is a list of mentions; it goes by the first."""
    article = _ARTICLE.validate_python(message)
    entities, labels = [mentions[0] for mentions in article["vertexSet"]], article.get("labels", [])
    if any(max(label["h"], label["t"]) >= len(entities) for label in labels):
        raise ValueError("one of its labels points past the end of vertexSet")
    ends = ((entities[label["h"]], label["r"], entities[label["t"]]) for label in labels)
    return [(h["name"], predicate, t["name"], h.get("type"), t.get("type"), None) for h, predicate, t in ends]
