"""Learn first-order rules from triples that form one graph, and predict the links that it lacks."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from os import PathLike
from typing import Any, Literal, Self

from rulestream.inference.program import Program
from rulestream.models.arguments import from_parameters, parse_options
from rulestream.models.facts.admission import read_messages, refuse_any, require_valid
from rulestream.models.facts.background import Background
from rulestream.models.facts.names import Names, is_same_as
from rulestream.models.facts.questions import Answers, Question
from rulestream.models.facts.state import publish_rules
from rulestream.models.facts.table import FactRuleTable
from rulestream.models.facts.weights import lexicon_for
from rulestream.models.graph.fitting import GraphFitter
from rulestream.models.graph.quota import refusals
from rulestream.models.graph.reasoner import GraphReasoner
from rulestream.models.graph.records import TripleWindow, without_unused_names
from rulestream.models.graph.resolution import resolved, with_every_spelling
from rulestream.models.graph.scores import filtered_scores
from rulestream.models.graph.settings import GraphSettings
from rulestream.models.graph.state import GraphState
from rulestream.models.saving import non_defaults, save
from rulestream.ontology.declared import Ontology
from rulestream.rules.relational.graph.counts import PathCounts
from rulestream.rules.relational.parsing import Parsed, parse
from rulestream.rules.relational.rules import HornRules
from rulestream.storage.store import Store
from rulestream.stream.facts import Document, Fact, Statement
from rulestream.stream.formats.triples import TripleFormat
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import clean
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Window

Triples = Mapping[str, Any] | Iterable[Mapping[str, Any] | Sequence[Any]]


class GraphLearner:
    """Its rules, weights too, depend only on the triples that it holds and its settings: not on order, nor on threads.

    >>> graph = GraphLearner(weights="confidence").update((f"{n}", "born_in", "Ireland") for n in range(16))
    >>> graph.update((f"{n}", "speaks", "English") for n in range(15)).query(subject="15")[0][1:4]
    ('15', 'speaks', 'English')

    The parameters are the settings of `rulestream learn`. `labels` gives words for opaque names, as in
    {"P27": "citizenship"}, `aliases` the name for each alias, and `ontology` is text in Turtle.

    """

    def __init__(
        self,
        *,
        min_count: int = GraphSettings.min_count,
        window: str | int = GraphSettings.window,
        ignore_case: bool = GraphSettings.ignore_case,
        weights: str | float = GraphSettings.weights,
        depth: int = GraphSettings.depth,
        heads: Literal["all", "rarer"] = GraphSettings.heads,
        top_per_head: int = GraphSettings.top_per_head,
        labels: Mapping[str, str] | None = None,
        aliases: Mapping[str, str] | None = None,
        ontology: str | None = None,
        ban: Sequence[str] = (),
        budget: float = GraphSettings.budget,
        seed: int = GraphSettings.seed,
        threads: int = GraphSettings.threads,
        lemmas: Literal["on", "off"] = GraphSettings.lemmas,
        join: Sequence[str] = GraphSettings.join,
        room: Literal["on", "off"] = GraphSettings.room,
    ) -> None:
        self.settings = from_parameters(GraphSettings, locals())
        self.background = Background(Ontology(ontology or ""), self.settings.ban, labels)
        self.lexicon = lexicon_for(self.settings, labels)
        self.names = Names.of(aliases, self.settings.ignore_case)
        self.records = TripleWindow(Window.parse(self.settings.window), self.settings.ignore_case)
        self.counted, self.imported = PathCounts(), Program(HornRules.of([]))

    def __len__(self) -> int:
        return len(self.records)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_reasoner"}

    def update(self, triples: Triples) -> Self:
        """Each is like its JSON, or a tuple with any confidence last. If one is rejected, none is learned."""
        statements = _read(triples, self.settings.window)
        refuse_any(refusals(self.records, statements), "triple")
        return self.apply(self.with_every_spelling(statements))

    def retract(self, triples: Triples) -> Self:
        return self.apply(self.with_every_spelling([(fact, NO_TIME, True) for fact in _facts(triples)]))

    def with_every_spelling(self, statements: Sequence[Statement]) -> Sequence[Statement]:
        """A retraction also removes the records that are its fact by a join or an alias."""
        if not any(is_retraction for _, _, is_retraction in statements):
            return statements
        case, records = self.settings.ignore_case, self.records
        spellings = {*records.predicates.names, *(clean(fact[1], case) for fact, _, _ in statements)}
        names = self.names.joining(dict.fromkeys(spellings, 1), self.settings)
        if any(map(is_same_as, spellings)):
            trial = TripleWindow(Window(), case).restore(**records.snapshot())
            trial.add([statement for statement in statements if is_same_as(statement[0][1])])
            names = resolved(trial.snapshot(), names).names
        return list(with_every_spelling(statements, names))

    def apply(self, statements: Sequence[Statement]) -> Self:
        self.records.add(statements)
        self._forget()
        return self

    def import_rules(self, text: str) -> Self:
        """Add rules in ProbLog's or AnyBURL's syntax. They keep their weights, whatever is learned."""
        return self.add_rules(require_valid(parse(text, shared=True)))

    def add_rules(self, parsed: Parsed, replace: bool = False) -> Self:
        before = Program(HornRules.of([])) if replace else self.imported
        chains = (replace or self.background.imports_chain) and parsed.may_chain
        self.background = dataclasses.replace(self.background, imports_chain=chains)
        cardinality = before.cardinality | parsed.cardinality
        self.imported = Program(before.rules | HornRules.of(parsed.rules), cardinality=cardinality)
        self._forget()
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model's file, which the commands and the daemon open and go on learning into."""

        def fill(store: Store) -> None:
            store.publish("triples", without_unused_names(self.records.snapshot()))
            publish_rules(store, "imported", self.imported.rules)
            GraphState(room=self.imported.cardinality).save(store)
            store.set("labels", self.background.labels)
            store.set("ontology", self.background.ontology.turtle or None)
            store.set("imports_chain", self.background.imports_chain)
            store.set("aliases", self.names.aliases or None)
            store.set("fit", {})

        save(path, non_defaults(self.settings, format="triples"), self.records.arrived, fill)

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
        answers = self._reasoner.query(asked := parse_options(Question, question, "a query"))
        return answers or answers.noting(*self._reasoner.misspelt(asked))

    def infer(self, triples: Triples, **question: Any) -> Answers:
        """What these triples would make more probable about their entities. They are not learned."""
        return self._reasoner.infer([Document("", _facts(triples))], parse_options(Question, question, "a query"))

    def check(self, triples: Triples | None = None, **question: Any) -> Answers:
        """How likely each of these triples is or, without any, each stated one, the least likely first."""
        facts = None if triples is None else _facts(triples)
        return self._reasoner.check(facts, parse_options(Question, question, "a check"))

    def evaluate(self, test: Triples, known: Triples = ()) -> dict[str, Any]:
        """Filtered MRR and Hits@k. `known` are further true triples, which do not count as wrong answers."""
        return filtered_scores(self._reasoner, _facts(test), _facts(known))

    @cached_property
    def fitter(self) -> GraphFitter:
        return GraphFitter(
            self.settings,
            self.records.snapshot(),
            self.counted,
            self.lexicon,
            self.imported,
            self.names,
            self.background,
        )

    @cached_property
    def _reasoner(self) -> GraphReasoner:
        self.counts()
        done = self.fitter
        return GraphReasoner(
            done.snapshot, done.names.knowing(done.graph.schema.predicates, self.settings), done.program
        )

    def _forget(self) -> None:
        for name in ("fitter", "_reasoner"):
            self.__dict__.pop(name, None)


def _read(triples: Triples, window: str | int | None = None) -> list[Statement]:
    format = TripleFormat(InputSettings(window=str(window or "all")))
    return list(chain.from_iterable(read_messages(triples, format.from_value, "triple")))


def _facts(triples: Triples) -> list[Fact]:
    return [fact for fact, _, _ in _read(triples)]
