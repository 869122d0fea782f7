"""What other documents state under the same names: the fact itself, a rival to it, or neither."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulestream.inference.proofs import Reason, objection
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.facts import Graph
from rulestream.rules.relational.keys import find

_LEAST_CASES, _SELDOM = 5, 0.05
_ANY, _MULTIPLIER = 0, 0x2545F4914F6CDD1D
"""Patterns are hashed to 64 bits, so that any two graphs compare by name."""


class OtherDocuments(NamedTuple):
    """For each fact p(s, o), how many other documents hold each of these patterns."""

    fact: Ints
    subject_and_predicate: Ints
    predicate_and_object: Ints
    subject: Ints
    object: Ints

    @property
    def chances(self) -> list[tuple[Ints, Ints]]:
        """For p(_, o), p(s, _) and p(s, o): the documents that had the chance to state it, and those that do."""
        return [
            (self.object, self.predicate_and_object),
            (self.subject, self.subject_and_predicate),
            (self.subject_and_predicate, self.fact),
        ]

    def measures(self) -> list[Floats]:
        """How often the fact is repeated; and for each pattern how seldom it is stated, and how surely never."""
        seldom = [np.log((1 + cases) / (1 + stating)) for cases, stating in self.chances]
        never = [np.log1p(cases) * (stating == 0) for cases, stating in self.chances]
        return [np.log1p(self.fact), *seldom, *never]

    def objections(self, kind: str, subject: str, predicate: str, object: str) -> Iterator[Reason]:
        """For one fact: the patterns that other documents hardly ever state, though they often could."""
        for ends, (cases, stating) in zip(
            (("_", object), (subject, "_"), (subject, object)), self.chances, strict=True
        ):
            if cases >= _LEAST_CASES and stating <= _SELDOM * cases:
                text = f"never {predicate}({', '.join(ends)})"
                yield objection(kind, text, cases.item(), stating.item())


class Corroboration:
    """An index of some documents, which have these ids."""

    def __init__(self, sample: Graph, ids: Sequence[Hashable]) -> None:
        patterns, owners = _patterns(sample, _hashes(ids)[sample.document])
        self.size = len(ids)
        self._held, once = np.unique(_combined(patterns, owners), return_index=True)
        self._patterns, self._documents = np.unique(patterns.ravel()[once], return_counts=True)

    def of(self, facts: Graph, ids: Sequence[Hashable], source: Ints | None = None) -> OtherDocuments:
        """`source` has, for each entity, the document that is not to count, if that is not its own."""
        patterns, owners = _patterns(facts, _hashes(ids)[facts.document if source is None else source])
        documents = np.append(self._documents, 0)[find(self._patterns, patterns.ravel())]
        is_own = find(self._held, _combined(patterns, owners).ravel()) >= 0
        return OtherDocuments(*(documents - is_own).reshape(patterns.shape))


def _patterns(facts: Graph, owner: Ints) -> tuple[Ints, Ints]:
    """A row for each field of `OtherDocuments`: the hash of each fact's pattern, and that of its document."""
    name, predicate = _hashes(facts.name), _hashes(facts.schema.predicates)[facts.predicate]
    subject, object = name[facts.subject], name[facts.object]
    patterns = [
        _combined(subject, predicate, object),
        _combined(subject, predicate, _ANY),
        _combined(np.full_like(subject, _ANY), predicate, object),
        subject,
        object,
    ]
    ends = facts.subject, facts.subject, facts.object, facts.subject, facts.object
    return np.stack(patterns), owner[np.stack(ends)]


def _hashes(names: Iterable[Hashable]) -> Ints:
    return np.fromiter(map(hash, names), np.int64)


def _combined(first: Ints, *others: Ints | int) -> Ints:
    for other in others:
        first = first * _MULTIPLIER + other
    return first
