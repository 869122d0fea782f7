"""Learn first-order rules from documents, and infer what a document leaves out."""

import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rulestream.errors import RulestreamError, UsageError
from rulestream.inference.program import Program
from rulestream.learners.fact_answers import Answers, Question, Reasoner
from rulestream.learners.fact_library import Library
from rulestream.learners.fact_options import FactOptions
from rulestream.learners.fact_spelling import case_remark
from rulestream.learners.fact_table import FactRuleTable
from rulestream.learners.fact_weighing import Weighing
from rulestream.ontology import wordnet
from rulestream.ontology.similarity import SCHEMES, Lexicon
from rulestream.rules.classification.search import Parameters
from rulestream.rules.relational.counts import Counts
from rulestream.rules.relational.parsing import Parsed, parse
from rulestream.rules.relational.paths import PATHS_PER_DOCUMENT, hubs
from rulestream.rules.relational.rules import Rules
from rulestream.stream.documents import DocumentFormat
from rulestream.stream.facts import Change, Document, Retraction, Verdict, graph_of, in_batches
from rulestream.stream.names import clean
from rulestream.stream.records import Record, reason_for
from rulestream.stream.settings import InputSettings
from rulestream.stream.windows import Window

if TYPE_CHECKING:
    from rulestream.rules.classification.devices import Device
    from rulestream.rules.classification.tuning import Cell

Messages = Mapping[str, Any] | Iterable[Mapping[str, Any]]

_PATHS_PER_BATCH = 700_000


class FactLearner:
    """Its rules, weights too, depend only on the documents that it holds: not on their order, nor on the batches.

    >>> reader = FactLearner(weights="confidence")
    >>> def fact(*names): return dict(zip(("subject", "predicate", "object"), names))
    >>> reader.update({"id": n, "facts": [fact("A", "led_by", "B"), fact("B", "citizen_of", "A")]} for n in range(15))
    >>> reader.infer({"facts": [fact("France", "led_by", "Macron")]})[0][1:5]
    ('Macron', 'citizen_of', 'France', 0.75)

    The options are those of `FactOptions`. `labels` gives words for opaque names, as in {"P27": "citizenship"}.
    """

    def __init__(
        self, *, labels: Mapping[str, str] | None = None, database: sqlite3.Connection | None = None, **options: Any
    ) -> None:
        self.options = FactOptions(**options)
        self.library = Library(database or sqlite3.connect(":memory:", check_same_thread=False))
        self.lexicon = lexicon_for(self.options, labels)
        self.counts, self.imported = Counts(), Rules.of([])
        self.search = Parameters()
        self.remarks: dict[str, str] = {}
        self._window = Window.parse(self.options.window)

    def __len__(self) -> int:
        return self.library.size

    def update(self, documents: Messages, reviewed: bool = False) -> None:
        """Learn from documents and verdicts, shaped like their JSON. If one is malformed, none is learned."""
        self.apply(_read(documents, InputSettings(window=str(self.options.window or "all")), reviewed=reviewed))

    def retract(self, *ids: str) -> None:
        self.apply([Retraction(clean(str(id))) for id in ids])

    def import_rules(self, text: str) -> None:
        """Add rules in ProbLog's or AnyBURL's syntax. They keep their weights, whatever is learned."""
        self.imported |= Rules.of(read_rules(text).rules)
        self.__dict__.pop("program", None)

    def rules(self, sort: str = "weight") -> FactRuleTable:
        return FactRuleTable(self.program.rules, sort)

    def infer(self, documents: Messages, **question: Any) -> Answers:
        """The facts that one document, or many, leave out. The keywords are those of `Question`."""
        read = [change for change in _read(documents, InputSettings(), needs_ids=False) if isinstance(change, Document)]
        return Reasoner(self.program, self.options.ignore_case).infer(read, Question(**question))

    def query(self, **question: Any) -> Answers:
        """The inferred facts of the documents that it holds. The keywords are those of `Question`."""
        return Reasoner(self.program, self.options.ignore_case).query(self.library, Question(**question))

    @cached_property
    def program(self) -> Program:
        return self.weighing().program()

    def weighing(self) -> Weighing:
        weighing = Weighing.of(self.options, self.counts, self.lexicon, self.imported, self.library)
        return replace(weighing, search=self.search)

    def tune(self, device: "Device" = "auto", advance: Callable[[float], None] = lambda _: None) -> list["Cell"]:
        """Choose m, beam and length for the search for conjunctions, and return the grid, best first."""
        cells = self.weighing().grid(device, advance)
        self.search = cells[0].parameters
        self.__dict__.pop("program", None)
        return cells

    def apply(self, changes: Sequence[Change]) -> None:
        """One change at a time, so that the window is the same however they were batched."""
        arrived, left = [], self.library.expire(self._window)
        for change in changes:
            if isinstance(change, Verdict):
                self.library.judge(change)
            elif isinstance(change, Retraction):
                left += self.library.retract(change.id)
            else:
                arrived.append(change)
                left += self.library.put(change) + self.library.expire(self._window)
        self.counts = self.count(arrived, self.counts)
        if left:
            self.counts -= self.count(left, Counts())
        self.__dict__.pop("program", None)

    def count(self, documents: Iterable[Document], counts: Counts) -> Counts:
        for batch in in_batches(documents, _PATHS_PER_BATCH):
            graph = graph_of([document.facts for document in batch], self.options.ignore_case)
            counts += Counts.of(graph)
            for hub in hubs(graph).nonzero()[0][:1]:
                self.remarks["hub"] = (
                    f"No path goes through {graph.name[hub]!r}, nor any other entity with so many neighbours that "
                    f"its document could have over {PATHS_PER_DOCUMENT:,} paths."
                )
            for remark in case_remark({*graph.name, *counts.schema.predicates}) if "case" not in self.remarks else ():
                self.remarks["case"] = remark
        return counts


def lexicon_for(options: FactOptions, labels: Mapping[str, str] | None) -> Lexicon:
    if options.weights in SCHEMES and not wordnet.is_set_up():
        raise RulestreamError(f"--weights {options.weights} needs WordNet; {wordnet.REMEDY}")
    return Lexicon({clean(name, ignore_case=True): label for name, label in (labels or {}).items()})


def read_rules(text: str | Parsed, shared: bool = False) -> Parsed:
    parsed = parse(text, shared) if isinstance(text, str) else text
    for line, problem in parsed.problems.items():
        raise UsageError(f"the rule at line {line} cannot be used: {problem}")
    return parsed


def read_messages(messages: Iterable[Any], read: Callable[[Any], Record], noun: str) -> list[Record]:
    records: list[Record] = []
    try:
        records.extend(map(read, [messages] if isinstance(messages, Mapping) else messages))
    except ValueError as error:
        raise UsageError(f"{noun} {len(records)}: {reason_for(error)}") from None
    return records


def _read(messages: Messages, settings: InputSettings, reviewed: bool = False, needs_ids: bool = True) -> list[Change]:
    format = DocumentFormat(settings)
    format.reviewed, format.needs_ids = reviewed, needs_ids
    return read_messages(messages, format.from_value, "document")
