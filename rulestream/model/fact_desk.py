"""Asking a facts model, whether it holds documents or one graph."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from rulestream.learners.fact_answers import Answers, Question
from rulestream.learners.fact_library import Shelf
from rulestream.learners.fact_spelling import misspelt
from rulestream.model import fact_reading, reading
from rulestream.model.store import Store
from rulestream.stream.facts import Document


class Desk(Protocol):
    def query(self, question: Question) -> Answers: ...

    def infer(self, documents: Iterable[Document], question: Question) -> Answers: ...

    def misspelt(self, question: Question) -> Iterator[str]:
        """A remark on each name in the question that the model does not know."""


def desk(store: Store, depth: int | None = None) -> Desk:
    if not fact_reading.is_graph(store):
        return _Documents(store, depth)
    from rulestream.learners.graph_options import check_one_round
    from rulestream.model.graph_reading import reasoner

    check_one_round(depth)
    return reasoner(store)


class _Documents:
    def __init__(self, store: Store, depth: int | None) -> None:
        self._store, self._shelf, self._reasoner = store, Shelf(store.sql), fact_reading.reasoner(store, depth)

    def query(self, question: Question) -> Answers:
        reading.need_records(self._store, "a query")
        return self._reasoner.query(self._shelf, question)

    def infer(self, documents: Iterable[Document], question: Question) -> Answers:
        return self._reasoner.infer(documents, question)

    def misspelt(self, question: Question) -> Iterator[str]:
        predicates = {*self._reasoner.program.rules.schema.predicates, *fact_reading.stated(self._store)}
        return misspelt(question, self._shelf, predicates, self._reasoner.ignore_case)
