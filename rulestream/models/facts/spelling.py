"""Telling a name that the model does not know from one that has no answers, and finding what was meant."""

from collections.abc import Collection, Iterable, Iterator
from itertools import compress

import numpy as np

from rulestream.models.documents.store import StoredDocuments
from rulestream.models.facts.answers import Question
from rulestream.rules.suggestions import did_you_mean, nearest
from rulestream.stream.values.names import case_twins, clean


def misspelt(
    question: Question, stored: StoredDocuments, predicates: Collection[str], ignore_case: bool
) -> Iterator[str]:
    if question.predicate is not None and clean(question.predicate, ignore_case) not in predicates:
        yield unknown("predicate", question.predicate, nearest(question.predicate, predicates))
    if question.document is not None and not any(stored.documents(question.document)):
        yield unknown("document", question.document, nearest(question.document, stored.ids()))
    for name in filter(None, (question.subject, question.object)):
        if clean(name, ignore_case) not in _spellings(stored, name, ignore_case):
            alike = nearest(name, stored.entities())
            yield unknown("entity", name, [next(_spellings(stored, other, ignore_case), other) for other in alike])


def unknown(kind: str, name: str, alike: list[str]) -> str:
    return f"The model has no {kind} {name!r}{did_you_mean(alike)}"


def case_remark(names: Iterable[str]) -> list[str]:
    """Only names whose hashes meet are compared, as there may be millions."""
    names = list(names)
    hashes = np.fromiter(map(hash, map(str.lower, names)), np.int64, len(names))
    _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    twins = sorted(case_twins(set(compress(names, sizes[group] > 1))))
    shown = "; ".join(f"{' and '.join(group):.200}" for group in twins[:3])
    return [f"Some names differ only by letter case ({shown}); --ignore-case merges them."] if shown else []


def _spellings(stored: StoredDocuments, name: str, ignore_case: bool) -> Iterator[str]:
    """How the documents write a name that matches this one in any letter case."""
    folded = clean(name, ignore_case=True)
    mentions = (end for document in stored.documents(None, [name]) for fact in document.facts for end in fact[:3:2])
    return (clean(end, ignore_case) for end in mentions if clean(end, ignore_case=True) == folded)
