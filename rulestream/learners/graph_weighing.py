"""From a snapshot of the triples to a program. It can run on another thread while more arrive."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from rulestream.inference.program import Program
from rulestream.inference.shared.fitting import Fitting
from rulestream.learners.fact_weighing import score_meaning, unfitted, with_similarity
from rulestream.learners.graph_joins import joined, pairs_in
from rulestream.learners.graph_options import GraphOptions
from rulestream.learners.graph_records import as_graph
from rulestream.ontology.similarity import Lexicon
from rulestream.rules.arrays import Ints
from rulestream.rules.relational.graph import Graph, Schema, numbers_among
from rulestream.rules.relational.paths import step_numbers
from rulestream.rules.relational.rules import Rules
from rulestream.rules.relational.shared.adjacency import Adjacency
from rulestream.rules.relational.shared.anchors import anchored_rules, plain_rules
from rulestream.rules.relational.shared.counts import PathCounts
from rulestream.rules.relational.shared.edges import ENTITY_BITS, HUB, STEP_MASK, both_ways, forwards, packed
from rulestream.rules.relational.shared.search import Paths, best_paths
from rulestream.rules.relational.shared.workers import Effort

MEANING = "the chance that an answer is right, if its question has an answer that the graph lacks"


@dataclass(frozen=True)
class GraphWeighing:
    options: GraphOptions
    snapshot: dict[str, Any]
    counted: PathCounts
    """The counts of some earlier graph, to start from."""
    lexicon: Lexicon
    imports: Program

    @cached_property
    def effort(self) -> Effort:
        return Effort(self.options.budget, self.options.seed, self.options.threads)

    @cached_property
    def joins(self) -> dict[str, str]:
        uses = np.bincount(self._steps // 2).tolist()
        spellings = {name: count for name, count in zip(self.snapshot["names"][1], uses, strict=False) if count}
        return joined(spellings, pairs_in(self.options.join, self.options.ignore_case), self.options.lemmas == "on")

    @cached_property
    def counts(self) -> PathCounts:
        """Names are numbered by arrival here, and joined predicates as the first, so that few edges change."""
        first: dict[str, int] = {}
        same = np.array([first.setdefault(name, number) for number, name in enumerate(self._predicates)], np.int64)
        rows, steps = self.snapshot["rows"], self._steps
        facts = rows["fact"] + (2 * same[steps // 2] - steps << ENTITY_BITS) if self.joins else rows["fact"]
        return self.counted.updated(facts[rows["confidence"] > 0], self.effort)

    @cached_property
    def graph(self) -> Graph:
        return as_graph(self.snapshot, self.joins)

    @cached_property
    def stated(self) -> Ints:
        return np.bincount(self.graph.predicate, minlength=len(self.graph.schema.predicates))

    @cached_property
    def short_rules(self) -> Rules:
        """Every rule of one or two steps that reaches the least count."""
        schema = Schema(self.graph.schema.predicates, (), tuple(self.graph.name))
        head, steps, count, body_count = self.counts.rules(self.options.min_count)
        number = numbers_among(self._predicates, schema.predicates)
        rules = plain_rules(schema, number[head], step_numbers(number)[steps], count, body_count)
        return rules[np.lexsort([*rules.steps.T, rules.head])]

    @cached_property
    def imported(self) -> Program:
        """Under the names that their predicates have here."""
        rules = self.imports.rules
        names = replace(rules.schema, predicates=tuple(self.joins.get(name, name) for name in rules.schema.predicates))
        return replace(self.imports, rules=self._with_similarity(replace(rules, schema=names).under(names | Schema())))

    @cached_property
    def learned(self) -> Program:
        """Short rules that no question follows are there for their counts, with weight 0."""
        options, graph = self.options, self.graph
        edges = both_ways(packed(graph.subject, 2 * graph.predicate, graph.object))
        adjacency, facts = Adjacency.of(edges, len(graph.name)), self.effort.random().permutation(forwards(edges))
        short = self._oriented(self.short_rules)
        found = best_paths(adjacency, facts, short, options.min_count, self.effort)
        kept = found.rules.among(self._oriented(found.rules))
        paths = Paths(self._with_similarity(found.rules[kept]), found.precision[kept], found.value[kept])
        anchored, spare = self._with_similarity(self._anchored(adjacency)), short[~short.among(paths.rules)]
        if options.weights == "fitted":
            program = Fitting(facts, paths, self._anchored, self.lexicon, self.effort).program(
                anchored, options.room == "on"
            )
        else:
            program = Program(unfitted(paths.rules + anchored, options))
        rules = program.rules + replace(self._with_similarity(spare), weight=np.zeros(len(spare)))
        rules = rules[~rules.among(self.imported.rules)] if len(self.imported.rules) else rules
        return replace(program, rules=rules, meaning=MEANING if options.weights == "fitted" else score_meaning(options))

    def done(self) -> Self:
        """With all the slow work behind it."""
        _ = self.learned
        return self

    def hubs(self) -> list[str]:
        degree = np.bincount(np.append(self.graph.subject, self.graph.object))
        return [self.graph.name[entity] for entity in np.flatnonzero(degree > HUB).tolist()]

    @cached_property
    def _steps(self) -> Ints:
        return np.asarray(self.snapshot["rows"]["fact"] >> ENTITY_BITS & STEP_MASK)

    @cached_property
    def _predicates(self) -> list[str]:
        return [self.joins.get(spelling, spelling) for spelling in self.snapshot["names"][1]]

    def _anchored(self, graph: Adjacency) -> Rules:
        return self._oriented(anchored_rules(graph, self.short_rules.schema, self.options.min_count, self.effort))

    def _oriented(self, rules: Rules) -> Rules:
        return rules.oriented(self.stated, self.options.heads, self.options.top_per_head)

    def _with_similarity(self, rules: Rules) -> Rules:
        return with_similarity(rules, self.options, self.lexicon)
