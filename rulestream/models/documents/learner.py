"""Learn first-order rules from documents, and infer what a document leaves out."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self

from rulestream.inference.context import Context
from rulestream.inference.program import Program
from rulestream.models.arguments import from_parameters, parse_options
from rulestream.models.documents.checking import Checker
from rulestream.models.documents.counting import FREE_SPACE_PARTS, MAX_COUNTS, CountingResult, SizeTracker
from rulestream.models.documents.fitting import DocumentFitter
from rulestream.models.documents.importing import parse_context, parse_program
from rulestream.models.documents.reasoner import Reasoner
from rulestream.models.documents.settings import DocumentSettings
from rulestream.models.documents.store import DocumentStore, StoredDocuments, in_memory
from rulestream.models.facts import state
from rulestream.models.facts.admission import limit_with_reserve, read_messages, refuse_any, require_valid
from rulestream.models.facts.background import Background
from rulestream.models.facts.names import Names
from rulestream.models.facts.questions import Answers, Question
from rulestream.models.facts.spelling import case_remark
from rulestream.models.facts.table import FactRuleTable
from rulestream.models.facts.weights import lexicon_for
from rulestream.models.saving import non_defaults, save
from rulestream.ontology.declared import Ontology
from rulestream.rules.classification.search import Parameters
from rulestream.rules.relational.counts import RuleCounts
from rulestream.rules.relational.parsing import Parsed
from rulestream.rules.relational.rules import HornRules
from rulestream.storage.store import Store
from rulestream.stream.facts import Change, Document, Retraction, Verdict
from rulestream.stream.formats.documents import DocumentFormat
from rulestream.stream.rows import frame_rows
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import clean
from rulestream.stream.windows import Clock, Window

if TYPE_CHECKING:
    from rulestream.rules.classification.tuning import Cell, Resources

Messages = Mapping[str, Any] | Iterable[Mapping[str, Any]]


class FactLearner:
    """Its rules, weights too, depend only on the documents that it holds: not on their order, nor on the batches.

    >>> def fact(*names): return dict(zip(("subject", "predicate", "object"), names))
    >>> news = [{"id": n, "facts": [fact("A", "led_by", "B"), fact("B", "citizen_of", "A")]} for n in range(15)]
    >>> reader = FactLearner(weights="confidence").update(news)
    >>> reader.infer({"facts": [fact("France", "led_by", "Macron")]})[0][1:5]
    ('Macron', 'citizen_of', 'France', 0.75)

    The parameters are the settings of `rulestream learn`. `labels` gives words for opaque names, as in
    {"P27": "citizenship"}, `aliases` the name for each alias, and `ontology` is text in Turtle.
    The documents are kept in `database`, by default in memory.
    """

    def __init__(
        self,
        *,
        min_count: int = DocumentSettings.min_count,
        window: str | int = DocumentSettings.window,
        ignore_case: bool = DocumentSettings.ignore_case,
        weights: str | float = DocumentSettings.weights,
        depth: int = DocumentSettings.depth,
        heads: Literal["all", "rarer"] = DocumentSettings.heads,
        top_per_head: int = DocumentSettings.top_per_head,
        labels: Mapping[str, str] | None = None,
        aliases: Mapping[str, str] | None = None,
        ontology: str | None = None,
        ban: Sequence[str] = (),
        lemmas: Literal["on", "off"] = DocumentSettings.lemmas,
        join: Sequence[str] = DocumentSettings.join,
        each_grounding: bool = DocumentSettings.each_grounding,
        conjunctions: int = DocumentSettings.conjunctions,
        database: sqlite3.Connection | None = None,
    ) -> None:
        self.settings = from_parameters(DocumentSettings, locals())
        self.store = DocumentStore(database or in_memory(), Names.of(aliases, self.settings.ignore_case))
        self.background = Background(Ontology(ontology or ""), self.settings.ban, labels)
        self.lexicon = lexicon_for(self.settings, labels)
        self.counts, self.imported = RuleCounts(), HornRules.of([])
        self.imported_context, self.search = Context(), Parameters()
        self.counted_elsewhere = 0
        """Documents that are in the counts but not in the store, as when shards are combined."""
        self.remarks: dict[str, str] = {}
        self._window = Window.parse(self.settings.window)
        self.clock, self.late = Clock(self._window.span), 0
        self._checked: tuple[list[Document], CountingResult] | None = None
        """The documents that `refusals` last counted, which `apply` is likely to get."""

    def __len__(self) -> int:
        return self.store.size

    def update(self, documents: Messages, reviewed: bool = False) -> Self:
        """Learn from documents and verdicts, shaped like their JSON. If one is rejected, none is learned."""
        changes = _read(documents, InputSettings(window=str(self.settings.window)), reviewed=reviewed)
        refuse_any(self.refusals(changes), "document")
        self.apply(changes)
        return self

    def retract(self, *ids: str) -> Self:
        self.apply([Retraction(clean(str(id))) for id in ids])
        return self

    def import_rules(self, text: str) -> Self:
        """Add rules in ProbLog's or AnyBURL's syntax. They keep their weights, whatever is learned."""
        self.add_rules(require_valid(parse_program(text)))
        return self

    def add_rules(self, parsed: Parsed) -> None:
        self.imported |= HornRules.of(parsed.rules)
        self.background = replace(self.background, imports_chain=self.background.imports_chain and parsed.may_chain)
        if parsed.context:
            self.imported_context = parse_context(parsed.context)
        self.__dict__.pop("program", None)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model's file, which the commands and the daemon open and go on learning into."""

        def fill(store: Store) -> None:
            self.store.copy_into(store.sql)
            state.publish_rules(store, "imported", self.imported)
            store.set("imported_context", self.imported_context.stored())
            store.withdraw("counts")
            store.set("labels", self.background.labels)
            store.set("ontology", self.background.ontology.turtle or None)
            store.set("imports_chain", self.background.imports_chain)
            store.set("aliases", self.store.names.aliases or None)
            store.set("fit", {"tuned": None if self.search == Parameters() else self.search._asdict()})
            self.save_progress(store)

        save(path, non_defaults(self.settings, format="documents"), len(self), fill)

    def save_progress(self, store: Store) -> None:
        store.set("clock", self.clock.state() if self.clock.span else None)
        store.set("late", self.late)

    def rules(self, sort: str = "weight") -> FactRuleTable:
        return FactRuleTable(self.program.rules, sort)

    def infer(self, documents: Messages, **question: Any) -> Answers:
        """The facts that one document, or many, leave out. The keywords are those of `Question`."""
        read = [change for change in _read(documents, InputSettings(), needs_ids=False) if isinstance(change, Document)]
        reasoner, names = self._reasoner()
        return reasoner.infer(map(names.document, read), names.asked(parse_options(Question, question, "a query")))

    def query(self, **question: Any) -> Answers:
        """The inferred facts of the documents that it holds. The keywords are those of `Question`."""
        reasoner, names = self._reasoner()
        return reasoner.query(self.store, names.asked(parse_options(Question, question, "a query")))

    def _reasoner(self) -> tuple[Reasoner, Names]:
        reasoner = Reasoner(self.program, self.settings.ignore_case)
        return reasoner, self.store.names.knowing(self.counts.schema.predicates, self.settings)

    def check(self, facts: Messages | None = None, **question: Any) -> Answers:
        """How likely each of these facts is or, without any, each stated one, the least likely first."""
        given = None
        if facts is not None:
            listed = [facts] if isinstance(facts, Mapping) else list(facts)
            [document] = _read({"facts": listed}, InputSettings(), needs_ids=False)
            given = document.facts if isinstance(document, Document) else []
        reasoner, names = self._reasoner()
        checker = Checker(reasoner, StoredDocuments(self.store.sql, names))
        return checker.check(given, names.asked(parse_options(Question, question, "a check")))

    @cached_property
    def program(self) -> Program:
        return self.fitter().program()

    def fitter(self) -> DocumentFitter:
        self.join_predicates()
        fitter = DocumentFitter.of(self.settings, self.counts, self.lexicon, self.imported, self.store)
        documents = len(self) + self.counted_elsewhere
        fitter = replace(fitter, joins=self.store.names.joins, background=self.background)
        return replace(fitter, documents=documents, imported_context=self.imported_context, search=self.search)

    def tune(self, resources: "Resources") -> list["Cell"]:
        """Choose m, beam and length for the search for conjunctions, and return the grid, best first."""
        cells = self.fitter().grid(resources)
        self.search = cells[0].parameters
        self.__dict__.pop("program", None)
        return cells

    def refusals(self, changes: Sequence[Change]) -> dict[int, str]:
        """Why some must not be learned, by their places. Each is judged by the window that those before it leave."""
        documents, room = [change for change in changes if isinstance(change, Document)], MAX_COUNTS - self.counts.size
        documents = list(map(self.store.resolved, documents))
        counted = CountingResult.of(documents, self.settings.ignore_case, room // FREE_SPACE_PARTS)
        if not counted.problem and counted.largest <= (room - counted.counts.size) // FREE_SPACE_PARTS:
            self._checked = documents, counted
            return {}
        refused, tracker, clock = {}, SizeTracker(self.counts), deepcopy(self.clock)
        with self.store.trial():
            for place, change in enumerate(changes):
                if isinstance(change, Document):
                    if reason := self._admit(self.store.resolved(change), tracker, clock):
                        refused[place] = reason
                        continue
                    clock.advance([change.time])
                revised: dict[str, Document] = {}
                if len((left := self.count(self._apply_one(change, clock.cutoff, revised))).count):
                    tracker.add(-left)
                if isinstance(change, Verdict) and revised:
                    tracker.add(self.count(revised.values()))
        return refused

    def apply(self, changes: Sequence[Change]) -> None:
        """One change at a time, so that the window is the same however they were batched."""
        documents, arrived = [change for change in changes if isinstance(change, Document)], dict[str, Document]()

        def leaving() -> Iterator[Document]:
            yield from self.store.expiring(self._window, cutoff := self.clock.cutoff)
            cutoffs = iter(self.clock.advance([document.time for document in documents]).tolist())
            for change in changes:
                cutoff = next(cutoffs) if isinstance(change, Document) else cutoff
                # One that comes and goes within the batch is never counted.
                yield from (left for left in self._apply_one(change, cutoff, arrived) if not arrived.pop(left.id, None))
                self.late += isinstance(change, Document) and change.time < cutoff

        if len((left := self.count(leaving())).count):
            self.counts -= left
        known, self._checked = self._checked, None
        if known and known[0] == list(arrived.values()):
            self._count_in(known[1])
        elif arrived:
            self._count_in(CountingResult.of(arrived.values(), self.settings.ignore_case))
        self.__dict__.pop("program", None)

    def join_predicates(self) -> None:
        """Bring the joins up to date with the spellings in the window, and count again if they change."""
        names = self.joining()
        if names.joins != self.store.names.joins:
            self.recount(names)

    def joining(self) -> Names:
        self.store.spellings, uses = +self.store.spellings, Counter[str]()
        for spelling, count in self.store.spellings.items():
            uses[clean(spelling, self.settings.ignore_case)] += count
        return self.store.names.joining(uses, self.settings)

    def recount(self, names: Names | None = None) -> None:
        if names is None:
            self.store.recount()
        self.store.names, self.counts = names or self.joining(), RuleCounts()
        self._count_in(CountingResult.of(self.store.documents(), self.settings.ignore_case))

    def count(self, documents: Iterable[Document]) -> RuleCounts:
        return CountingResult.of(documents, self.settings.ignore_case).counts

    def _count_in(self, counted: CountingResult) -> None:
        self.counts += counted.counts
        self.remarks = counted.remarks | self.remarks
        for remark in case_remark(self.counts.schema.predicates) if "case" not in self.remarks else ():
            self.remarks["case"] = remark

    def _admit(self, document: Document, tracker: SizeTracker, clock: Clock) -> str | None:
        """Add its counts to the tracker, or say why not."""
        counted = CountingResult.of([document], self.settings.ignore_case, MAX_COUNTS // FREE_SPACE_PARTS)
        if counted.problem:
            return counted.problem
        room = max(limit_with_reserve(MAX_COUNTS, document.time, clock) - tracker.size, 0) // FREE_SPACE_PARTS
        if (growth := tracker.add(counted.counts, room)) > room:
            return (
                f"it has {growth:,} new counts, and a document may have {room:,}, "
                "a tenth of the room that is left; a narrower window leaves more"
            )
        return None

    def _apply_one(self, change: Change, cutoff: int, arrived: dict[str, Document]) -> Iterator[Document]:
        """Make one change, and give the documents that leave by it. A verdict's document leaves and comes revised."""
        if isinstance(change, Verdict):
            before = list(self.store.documents(change.id))
            self.store.judge(change)
            if (after := list(self.store.documents(change.id))) != before:
                yield from before
                arrived[change.id] = after[0]
        elif isinstance(change, Retraction):
            yield from self.store.retract(change.id)
        else:
            yield from self.store.put(change)
            arrived[change.id] = self.store.resolved(change)
            yield from self.store.expiring(self._window, cutoff)


def _read(messages: Messages, settings: InputSettings, reviewed: bool = False, needs_ids: bool = True) -> list[Change]:
    format = DocumentFormat(settings)
    format.reviewed, format.needs_ids = reviewed, needs_ids
    if hasattr(messages, "columns"):
        messages = format.as_messages(frame_rows(messages))
    return read_messages(messages, format.from_value, "document")
