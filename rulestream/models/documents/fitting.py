"""From counts to a program. It works on a snapshot, so it can run on another thread while documents arrive."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

import numpy as np

from rulestream.errors import RulestreamError, UsageError
from rulestream.inference.context import Context
from rulestream.inference.documents.evidence import Evidence
from rulestream.inference.documents.fitting import Sample, fitted
from rulestream.inference.program import Program
from rulestream.models.documents.anonymous import NameResolver
from rulestream.models.documents.checking import corroboration_of
from rulestream.models.documents.settings import DocumentSettings
from rulestream.models.documents.store import StoredDocuments
from rulestream.models.facts.background import Background
from rulestream.models.facts.weights import score_meaning, unfitted, with_similarity
from rulestream.ontology.similarity import Lexicon
from rulestream.rules.classification.search import Parameters
from rulestream.rules.relational.counts import RuleCounts
from rulestream.rules.relational.facts import Graph
from rulestream.rules.relational.matching import counted_in
from rulestream.rules.relational.rules import HornRules
from rulestream.stream.facts import (
    Document,
    Fact,
    ReviewedDocument,
    Verdict,
    graph_of,
    on_entities_of,
    reviews_within_budget,
)

if TYPE_CHECKING:
    from rulestream.rules.classification.devices import Device
    from rulestream.rules.classification.tuning import Cell, Resources

MOST_REVIEWS = 2000
MOST_RULES = 100_000


@dataclass(frozen=True)
class DocumentFitter:
    settings: DocumentSettings
    counts: RuleCounts
    lexicon: Lexicon
    imported: HornRules
    sample: list[Document]
    judged: list[ReviewedDocument]
    verdicts: list[Verdict]
    compared: list[Document]
    documents: int = 0
    """How many were counted."""
    imported_context: Context = field(default_factory=Context)
    background: Background = field(default_factory=Background)
    search: Parameters = field(default_factory=Parameters)
    is_retuned: bool = False
    joins: Mapping[str, str] = field(default_factory=dict)
    """Those that the counts were made under."""

    @classmethod
    def of(
        cls,
        settings: DocumentSettings,
        counts: RuleCounts,
        lexicon: Lexicon,
        imported: HornRules,
        stored: StoredDocuments,
    ) -> Self:
        sample = stored.fitting_sample()
        if settings.weights != "fitted":
            return cls(settings, counts, lexicon, imported, sample, [], [], [])
        names = NameResolver(counts.schema, settings.ignore_case)
        judged = list(map(names.review, reviews_within_budget(stored.judged(MOST_REVIEWS))))
        verdicts = list(map(names.verdict, stored.verdicts(id for id, *_ in judged)))
        return cls(settings, counts, lexicon, imported, sample, judged, verdicts, stored.compared())

    def program(self) -> Program:
        settings = self.settings
        rules = with_similarity(self._chosen(), settings, self.lexicon)
        given, schema = self._given(rules), self.counts.schema
        rules = rules.renumbered_for(rules.schema | given.schema)
        program = Program(unfitted(rules, settings), settings.depth or 1, settings.each_grounding, self._meaning())
        if settings.weights == "fitted" and len(self.counts.count):
            program = fitted(program, self._sample(), self._reviews(), settings.depth or None)
        if not settings.depth and self.background.chains(self.imported, given):
            program = program.chaining()
        declared = self.background.ontology.constraints([*schema.predicates, *given.schema.predicates], schema.types)
        program = replace(program, rules=program.rules | with_similarity(given, settings, self.lexicon))
        return program.with_background(self.imported_context, declared)

    def grid(self, resources: "Resources") -> list["Cell"]:
        """The choices of m, beam and length for the search for conjunctions, best first."""
        from rulestream.rules.relational.conjunctions import Pairs  # loads numba

        if self.settings.weights != "fitted" or not self.settings.conjunctions:
            raise UsageError(
                "there is no search to tune: conjunctions need `weights=fitted` and `conjunctions` above 0"
            )
        return Pairs(self.sample_graph).tune(self.settings.conjunctions, resources)

    def retuned(self, device: "Device") -> Self:
        """The fitter with the best parameters of the grid, or as it is while there is nothing to tune on."""
        from rulestream.rules.classification.tuning import Resources  # loads numba

        try:
            return replace(self, search=self.grid(Resources(device))[0].parameters, is_retuned=True)
        except RulestreamError as error:
            logging.getLogger("rulestream").warning("Tuning is put off: %s", error)
            return self

    def _chosen(self) -> HornRules:
        rules = self.counts.rules(self.settings.min_count, MOST_RULES)
        if self.settings.weights == "fitted" and self.settings.conjunctions and self.sample:
            rules = self._conjunctions() | rules
        return self.background.allowed(rules, self.joins).filter_heads(
            self.counts.stated(), self.settings.heads, self.settings.top_per_head
        )

    def _given(self, learned: HornRules) -> HornRules:
        """The imported rules and the ontology's, with their counts in the window, or else in the sample."""
        rules = self.background.given_rules(self.imported, self.counts.schema.predicates, self.joins)
        rules = replace(rules, imported=np.ones(len(rules), bool))
        if not (len(rules) and self.sample):
            return rules
        counted = counted_in(self.sample_graph, rules)
        is_sampled = np.full(len(rules), len(self.sample) < self.documents)
        return replace(counted, weight=rules.weight, sampled=is_sampled).with_counts_from(learned)

    def _conjunctions(self) -> HornRules:
        from rulestream.rules.relational.conjunctions import Pairs  # loads numba

        found = Pairs(self.sample_graph).search(self.search, self.settings.conjunctions)
        documents = [document.facts for document in self.sample] + [after for *_, after in self.judged if after]
        counted = counted_in(graph_of(documents, self.settings.ignore_case), found)
        return counted[counted.count >= self.settings.min_count]

    @cached_property
    def sample_graph(self) -> Graph:
        return graph_of([document.facts for document in self.sample], self.settings.ignore_case)

    def _sample(self) -> Sample:
        sampled = {document.id for document in self.sample}
        reviewed = [after for id, _, after in self.judged if after and id not in sampled]
        share = (len(self.sample) + len(reviewed)) / max(self.documents, len(self.sample) + len(reviewed), 1)
        corroboration = corroboration_of(self.compared, self.settings.ignore_case)
        elsewhere = partial(corroboration.of, ids=[document.id for document in self.sample])
        return Sample(self.sample_graph, graph_of(reviewed, self.settings.ignore_case), share or 1, elsewhere)

    def _reviews(self) -> Evidence:
        said: dict[tuple[str, bool], list[Fact]] = defaultdict(list)
        for verdict in self.verdicts:
            said[verdict.id, verdict.truth].append(verdict.fact)
        stated = graph_of([before for _, before, _ in self.judged], self.settings.ignore_case)
        true = [(after or []) + said[id, True] for id, _, after in self.judged]
        false = [said[id, False] for id, _, _ in self.judged]
        complete = np.array([after is not None for _, _, after in self.judged], bool)
        case = self.settings.ignore_case
        return Evidence(stated, on_entities_of(stated, true, case), on_entities_of(stated, false, case), complete)

    def _meaning(self) -> str:
        reviews = sum(after is not None for _, _, after in self.judged)
        if len(self.imported) and not len(self.counts.count):
            return "what the imported weights say"
        if self.settings.weights != "fitted":
            return score_meaning(self.settings)
        if not self.judged:
            return "the chance that the fact is true, as far as the stream alone can show; reviews tell it more"
        evidence = f"reviews ({reviews:,}) and verdicts ({len(self.verdicts):,})"
        return f"the chance that the fact is true, fitted to the stream, {evidence}"
