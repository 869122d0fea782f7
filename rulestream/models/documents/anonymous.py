"""A review without its names. It still teaches the fit after its document has left the window."""

from functools import cached_property
from hashlib import blake2b
from zlib import crc32

from rulestream.rules.relational.facts import Schema
from rulestream.stream.facts import Fact, ReviewedDocument, Verdict
from rulestream.stream.values.names import clean

ANONYMOUS = "\x1f"
"""The mark that starts each digest. No clean name starts with it."""
_CASELESS_LENGTH = 17


def sample_key(id: str) -> int:
    """A hash of an id, anonymised or not. The lowest keys are a sample that does not depend on arrival order."""
    return int(id[1:9], 16) if id.startswith(ANONYMOUS) else crc32(id.encode())


def anonymous_id(id: str) -> str:
    return id if id.startswith(ANONYMOUS) else f"{ANONYMOUS}{sample_key(id):08x}{_digest(id)}"


def anonymised(versions: list[list[Fact]], ignore_case: bool) -> list[list[Fact]]:
    """Entities become numbers, in their own order. Predicates and types become digests."""
    ends = sorted({clean(end, ignore_case) for facts in versions for fact in facts for end in (fact[0], fact[2])})
    number = {name: f"{place:07}" for place, name in enumerate(ends)}

    def anonymise(fact: Fact) -> Fact:
        subject, object = (number[clean(end, ignore_case)] for end in (fact[0], fact[2]))
        subject_type, object_type = (_name_digest(name) if name and clean(name) else None for name in fact[3:5])
        return subject, _name_digest(fact[1]), object, subject_type, object_type, fact[5]

    return [list(map(anonymise, facts)) for facts in versions]


class NameResolver:
    """Gives back the predicates and types that documents in the window still use."""

    def __init__(self, schema: Schema, ignore_case: bool) -> None:
        self._schema, self._length = schema, _CASELESS_LENGTH if ignore_case else None

    def review(self, judged: ReviewedDocument) -> ReviewedDocument:
        id, before, after = judged
        return (id, self._facts(before), after and self._facts(after)) if id.startswith(ANONYMOUS) else judged

    def verdict(self, verdict: Verdict) -> Verdict:
        return verdict._replace(predicate=self._name(verdict.predicate))

    @cached_property
    def _names(self) -> dict[str, str]:
        return {_name_digest(name)[: self._length]: name for name in (*self._schema.predicates, *self._schema.types)}

    def _name(self, digest: str) -> str:
        return self._names.get(digest[: self._length], digest) if digest.startswith(ANONYMOUS) else digest

    def _facts(self, facts: list[Fact]) -> list[Fact]:
        return [(s, self._name(p), o, a and self._name(a), b and self._name(b), sure) for s, p, o, a, b, sure in facts]


def _name_digest(name: str) -> str:
    """The first half of the digest ignores letter case."""
    return f"{ANONYMOUS}{_digest(clean(name, ignore_case=True))}{_digest(clean(name))}"


def _digest(name: str) -> str:
    return blake2b(name.encode(), digest_size=8).hexdigest()
