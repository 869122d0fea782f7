"""Asking a facts model, whether it holds documents or one graph."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from rulestream.models import reading
from rulestream.models.documents.store import StoredDocuments
from rulestream.models.facts import state as fact_reading
from rulestream.models.facts.answers import Answers, Question
from rulestream.models.facts.spelling import misspelt
from rulestream.storage.store import Store
from rulestream.stream.facts import Document


class Desk(Protocol):
    def query(self, question: Question) -> Answers: ...

    def infer(self, documents: Iterable[Document], question: Question) -> Answers: ...

    def misspelt(self, question: Question) -> Iterator[str]:
        """A remark on each name in the question that the model does not know."""


def desk(store: Store, depth: int | None = None) -> Desk:
    if not fact_reading.is_graph(store):
        return _Documents(store, depth)
    from rulestream.models.graph.settings import check_one_round
    from rulestream.models.graph.state import reasoner

    check_one_round(depth)
    return reasoner(store)


class _Documents:
    def __init__(self, store: Store, depth: int | None) -> None:
        self._store, self._stored, self._reasoner = (
            store,
            StoredDocuments(store.sql),
            fact_reading.reasoner(store, depth),
        )

    def query(self, question: Question) -> Answers:
        reading.need_records(self._store, "a query")
        return self._reasoner.query(self._stored, question)

    def infer(self, documents: Iterable[Document], question: Question) -> Answers:
        return self._reasoner.infer(documents, question)

    def misspelt(self, question: Question) -> Iterator[str]:
        predicates = {*self._reasoner.program.rules.schema.predicates, *fact_reading.stated(self._store)}
        return misspelt(question, self._stored, predicates, self._reasoner.ignore_case)
