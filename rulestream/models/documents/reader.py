"""What a model of documents answers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, takewhile
from typing import TYPE_CHECKING, Any

import orjson

from rulestream.errors import RulestreamError, UsageError
from rulestream.inference.program import Program
from rulestream.models.documents.checking import Checker
from rulestream.models.documents.reasoner import Reasoner
from rulestream.models.documents.review import scores, worth_reviewing
from rulestream.models.documents.state import context, program
from rulestream.models.documents.store import StoredDocuments
from rulestream.models.facts import state
from rulestream.models.facts.names import Names
from rulestream.models.facts.questions import Answer, Answers, Question
from rulestream.models.facts.reader import FactReader
from rulestream.models.facts.spelling import unknown
from rulestream.models.inspection import need_records
from rulestream.models.results import ListTable
from rulestream.models.settings import Settings
from rulestream.ontology.constraints import Constraints
from rulestream.rules.suggestions import nearest
from rulestream.storage.outbox import OutboxMessage
from rulestream.storage.store import Store
from rulestream.stream.facts import Change, Document, Fact, Retraction, numbered
from rulestream.stream.values.names import clean

if TYPE_CHECKING:
    from rulestream.models.inputs import Input

MOST_SENT_FACTS = 2000


class DocumentReader(FactReader):
    record, columns = "document", ("document", "subject", "predicate", "object", "probability", "exact")

    def reasoner(self, depth: int | None = None) -> "_StoredReasoner":
        program, ignore_case = self.program(), bool(Settings.stored(self.store).get("ignore_case"))
        return _StoredReasoner(self.store, self.names, Reasoner(program.at_depth(depth), ignore_case))

    def program(self) -> Program:
        return program(self.store)

    def documents(self, records: "Input") -> Iterator[Document]:
        names, chunks = self.names, records.chunks(lambda _: self._format("documents"))
        return map(names.document, numbered(change for chunk in chunks for change in chunk.batch))

    def constraints(self) -> Constraints:
        return context(self.store, "context").constraints

    def joins(self) -> Mapping[str, str]:
        return dict(self.store.get("joins", {}))

    def _check_by_document(
        self, reasoner: "_StoredReasoner", claims: Mapping[str | None, list[Fact]], question: Question
    ) -> Iterator[tuple[str | None, Sequence[Answer]]]:
        """A document that the model does not hold is taken to state the facts that are given for it."""
        need_records(self.store, "a check")
        new = {id: Document(id, facts) for id, facts in claims.items() if id and not any(reasoner.stored.documents(id))}
        yield from zip(new, reasoner.checker.check_new(list(new.values()), question.explain), strict=True)
        yield from super()._check_by_document(reasoner, {id: claims[id] for id in claims if id not in new}, question)

    def review(self, limit: int | None) -> ListTable:
        need_records(self.store, "picking documents")
        picked = worth_reviewing(self.reasoner().reasoner, StoredDocuments(self.store.sql, self.names), limit)
        return ListTable(picked, ["document", "gain", "facts", "inferred"]).noting(
            "Add the facts that each leaves out, keep its id, and learn it again with `reviewed`."
            if picked
            else "No unreviewed document has an inferred fact that is in doubt."
        )

    def evaluate(self, inputs: Sequence["Input"], top: int | None) -> ListTable:
        if len(inputs) != 2:
            raise UsageError(
                "a facts model is scored on two files: documents as extracted, then the same ones complete"
            )
        reasoner = self.reasoner().reasoner
        before, after = (list({d.id: d for d in self.documents(records)}.values()) for records in inputs)
        result = scores(reasoner, before, after)
        if not result["missing"]:
            raise RulestreamError(
                "the second file adds no fact to a document of the first; complete versions come second"
            )
        return ListTable([result]).noting(*inputs[0].notes, *inputs[1].notes)

    def verify(self) -> None:
        self.program()
        if not self.store.get("combined"):
            StoredDocuments(self.store.sql).verify()

    @staticmethod
    def to_outbox(batch: list[Change]) -> list[OutboxMessage]:
        return [
            OutboxMessage(change.id.encode(), orjson.dumps(change.facts) if isinstance(change, Document) else None)
            for change in batch
            if isinstance(change, Document | Retraction)
        ]

    def answer(self, waiting: list[OutboxMessage], most_bytes: int) -> list[OutboxMessage]:
        """The inferred facts of each document's last version. A retraction stays a null value."""
        latest = {message.key.decode(): message.value for message in waiting}
        documents = (self.names.document(Document(id, orjson.loads(text))) for id, text in latest.items() if text)
        found = self.reasoner().reasoner.infer_each(documents, MOST_SENT_FACTS)
        values = {id: _message(id, answers, most_bytes) for id, answers in found}
        return [OutboxMessage(id.encode(), values.get(id)) for id in latest]


def _message(id: str, answers: Answers, most_bytes: int) -> bytes:
    """As many of the most probable facts as fit."""
    message: dict[str, Any] = {"document": id, "facts": [], "total": answers.total}
    facts = [{name: value for name, value in row.items() if name != "document"} for row in answers.head(None)]
    sizes = accumulate((len(orjson.dumps(fact)) + 1 for fact in facts), initial=len(orjson.dumps(message)))
    fitting = sum(1 for _ in takewhile(lambda size: size <= most_bytes, sizes)) - 1
    return orjson.dumps(message | {"facts": facts[:fitting]})


@dataclass
class _StoredReasoner:
    """A reasoner joined to the documents in a model's file."""

    store: Store
    names: Names
    reasoner: Reasoner

    def __post_init__(self) -> None:
        self.stored = StoredDocuments(self.store.sql, self.names)
        self.checker = Checker(self.reasoner, self.stored)

    def query(self, question: Question) -> Answers:
        need_records(self.store, "a query")
        return self.reasoner.query(self.stored, self.names.asked(question))

    def infer(self, documents: Iterable[Document], question: Question) -> Answers:
        return self.reasoner.infer(documents, self.names.asked(question))

    def check(self, facts: Iterable[Fact] | None, question: Question) -> Answers:
        need_records(self.store, "a check")
        return self.checker.check(facts, self.names.asked(question))

    def sample(self, question: Question, size: int) -> Answers:
        need_records(self.store, "a review")
        return self.reasoner.infer(self.stored.sample(size), question, self.stored)

    def misspelt(self, question: Question) -> Iterator[str]:
        stored, ignore_case = self.stored, self.reasoner.ignore_case
        question = self.names.asked(question)
        predicates = {*self.reasoner.program.rules.schema.predicates, *state.stated(self.store)}

        def spellings(name: str) -> Iterator[str]:
            """How the documents write a name that matches this one in any letter case."""
            folded = clean(name, ignore_case=True)
            for document in stored.documents(None, [name]):
                ends = (end for fact in document.facts if fact[5] != 0 for end in (fact[0], fact[2]))
                for end in chain(ends, document.aliases):
                    if clean(end, ignore_case=True) == folded:
                        yield clean(end, ignore_case)

        if question.predicate is not None and clean(question.predicate, ignore_case) not in predicates:
            yield unknown("predicate", question.predicate, nearest(question.predicate, predicates))
        if question.document is not None and not any(stored.documents(question.document)):
            yield unknown("document", question.document, nearest(question.document, stored.ids()))
        for name in filter(None, (question.subject, question.object)):
            if clean(name, ignore_case) not in spellings(name):
                alike = nearest(name, stored.entities())
                yield unknown("entity", name, [found for other in alike if (found := next(spellings(other), ""))])
