"""A review without its names. It still teaches the fit after its document has left the window."""

from functools import cached_property
from hashlib import blake2b
from zlib import crc32

from rulestream.rules.relational.facts import Schema
from rulestream.stream.facts import Fact, Judged, Verdict
from rulestream.stream.values.names import clean

MASK = "\x1f"
"""It starts each digest. Trimming takes it from the start of a name."""
_HALF = 17


def lot_of(id: str) -> int:
    """A hash of an id, masked or not. The lowest lots are a sample that does not depend on arrival order."""
    return int(id[1:9], 16) if id.startswith(MASK) else crc32(id.encode())


def masked_id(id: str) -> str:
    return id if id.startswith(MASK) else f"{MASK}{lot_of(id):08x}{_digest(id)}"


def masked(versions: list[list[Fact]], ignore_case: bool) -> list[list[Fact]]:
    """Entities become numbers, in their own order. Predicates and types become digests."""
    ends = sorted({clean(end, ignore_case) for facts in versions for fact in facts for end in fact[:3:2]})
    number = {name: f"{place:07}" for place, name in enumerate(ends)}

    def mask(fact: Fact) -> Fact:
        subject, object = (number[clean(end, ignore_case)] for end in fact[:3:2])
        subject_type, object_type = (_masked(name) if name and clean(name) else None for name in fact[3:5])
        return subject, _masked(fact[1]), object, subject_type, object_type, fact[5]

    return [list(map(mask, facts)) for facts in versions]


class Unmasking:
    """Gives back the predicates and types that documents in the window still use."""

    def __init__(self, schema: Schema, ignore_case: bool) -> None:
        self._schema, self._length = schema, _HALF if ignore_case else None

    def review(self, judged: Judged) -> Judged:
        id, before, after = judged
        return (id, self._facts(before), after and self._facts(after)) if id.startswith(MASK) else judged

    def verdict(self, verdict: Verdict) -> Verdict:
        return verdict._replace(predicate=self._name(verdict.predicate)) if verdict.id.startswith(MASK) else verdict

    @cached_property
    def _names(self) -> dict[str, str]:
        return {_masked(name)[: self._length]: name for name in (*self._schema.predicates, *self._schema.types)}

    def _name(self, mask: str) -> str:
        return self._names.get(mask[: self._length], mask)

    def _facts(self, facts: list[Fact]) -> list[Fact]:
        return [(s, self._name(p), o, a and self._name(a), b and self._name(b), sure) for s, p, o, a, b, sure in facts]


def _masked(name: str) -> str:
    """Its first half serves under --ignore-case."""
    return f"{MASK}{_digest(clean(name, ignore_case=True))}{_digest(clean(name))}"


def _digest(name: str) -> str:
    return blake2b(name.encode(), digest_size=8).hexdigest()
