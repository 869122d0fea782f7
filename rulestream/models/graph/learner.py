"""Learn first-order rules from triples that form one graph, and predict the links that it lacks."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from rulestream.errors import UsageError
from rulestream.inference.program import Program
from rulestream.models.documents.learner import lexicon_for, read_messages, read_rules
from rulestream.models.facts.answers import Answers, Question
from rulestream.models.facts.table import FactRuleTable
from rulestream.models.graph.fitting import GraphFitter
from rulestream.models.graph.quota import refusals
from rulestream.models.graph.reasoner import GraphReasoner
from rulestream.models.graph.records import Records
from rulestream.models.graph.scores import filtered_scores
from rulestream.models.graph.settings import GraphOptions
from rulestream.rules.relational.graph.counts import PathCounts
from rulestream.rules.relational.parsing import Parsed
from rulestream.rules.relational.rules import HornRules
from rulestream.stream.facts import Document, Fact, Statement
from rulestream.stream.formats.triples import TripleFormat
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Window

Triples = Mapping[str, Any] | Iterable[Mapping[str, Any] | Sequence[Any]]


class GraphLearner:
    """Its rules, weights too, depend only on the triples that it holds and its options: not on order, nor on threads.

    >>> graph = GraphLearner(weights="confidence")
    >>> graph.update((f"{n}", "born_in", "Ireland") for n in range(16))
    >>> graph.update((f"{n}", "speaks", "English") for n in range(15))
    >>> graph.query(subject="15")[0][1:4]
    ('15', 'speaks', 'English')

    The options are those of `GraphOptions`. `labels` gives words for opaque names, as in {"P27": "citizenship"}.
    """

    def __init__(self, *, labels: Mapping[str, str] | None = None, **options: Any) -> None:
        self.options = GraphOptions(**options)
        self.lexicon = lexicon_for(self.options, labels)
        self.records = Records(Window.parse(self.options.window), self.options.ignore_case)
        self.counted, self.imported = PathCounts(), Program(HornRules.of([]))

    def __len__(self) -> int:
        return len(self.records)

    def update(self, triples: Triples) -> None:
        """Each is like its JSON, or a tuple with any confidence last. If one is rejected, none is learned."""
        statements = _read(triples, self.options.window)
        for place, reason in refusals(self.records, statements).items():
            raise UsageError(f"triple {place}: {reason}")
        self.apply(statements)

    def retract(self, triples: Triples) -> None:
        self.apply([(fact, NO_TIME, True) for fact in _facts(triples)])

    def apply(self, statements: Sequence[Statement]) -> None:
        self.records.add(statements)
        self._forget()

    def import_rules(self, text: str | Parsed, replace: bool = False) -> None:
        """Add rules in ProbLog's or AnyBURL's syntax. They keep their weights, whatever is learned."""
        parsed, before = read_rules(text, shared=True), Program(HornRules.of([])) if replace else self.imported
        self.imported = Program(
            before.rules | HornRules.of(parsed.rules), cardinality=before.cardinality | parsed.cardinality
        )
        self._forget()

    def counts(self) -> PathCounts:
        """Bring the counts of all paths of one and two facts up to date, without a search or a fit."""
        self.counted = self.fitter.counts
        return self.counted

    def short_rules(self, sort: str = "confidence") -> FactRuleTable:
        """The rules that those counts give, weighted by smoothed confidence."""
        self.counts()
        return FactRuleTable(self.fitter.short_rules, sort)

    def rules(self, sort: str = "weight") -> FactRuleTable:
        return FactRuleTable(self._reasoner.knowledge.rules, sort)

    def query(self, **question: Any) -> Answers:
        """The keywords are those of `Question`."""
        return self._reasoner.query(Question(**question))

    def infer(self, triples: Triples, **question: Any) -> Answers:
        """What these triples would make more probable about their entities. They are not learned."""
        return self._reasoner.infer([Document("", _facts(triples))], Question(**question))

    def evaluate(self, test: Triples, known: Triples = ()) -> dict[str, Any]:
        """Filtered MRR and Hits@k. `known` are further true triples, which do not count as wrong answers."""
        return filtered_scores(self._reasoner, _facts(test), _facts(known))

    @cached_property
    def fitter(self) -> GraphFitter:
        return GraphFitter(self.options, self.records.snapshot(), self.counted, self.lexicon, self.imported)

    @cached_property
    def _reasoner(self) -> GraphReasoner:
        self.counts()
        done = self.fitter
        return GraphReasoner(done.snapshot, done.joins, done.learned, done.imported, self.options.ignore_case)

    def _forget(self) -> None:
        for name in ("fitter", "_reasoner"):
            self.__dict__.pop(name, None)


def _read(triples: Triples, window: str | int | None = None) -> list[Statement]:
    return read_messages(triples, TripleFormat(InputSettings(window=str(window or "all"))).from_value, "triple")


def _facts(triples: Triples) -> list[Fact]:
    return [fact for fact, _, _ in _read(triples)]
