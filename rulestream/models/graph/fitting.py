"""From a snapshot of the triples to a program. It can run on another thread while more arrive."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from rulestream.inference.graph.calibration import calibrate
from rulestream.inference.graph.engine import KnowledgeBase
from rulestream.inference.graph.fitting import FittedWeights, WeightFitter, held_out_count
from rulestream.inference.graph.gaps import Gaps
from rulestream.inference.graph.leave_one_out import sample_of
from rulestream.inference.graph.program import Calibration, GraphProgram, Similarities
from rulestream.inference.program import MAX_DEPTH, Program
from rulestream.models.facts.background import Background
from rulestream.models.facts.names import Names
from rulestream.models.facts.weights import score_meaning, unfitted, with_similarity
from rulestream.models.graph.records import as_graph
from rulestream.models.graph.resolution import Resolution, resolved
from rulestream.models.graph.settings import GraphSettings
from rulestream.ontology.constraints import Constraints
from rulestream.ontology.declared import is_type_predicate
from rulestream.ontology.similarity import Lexicon
from rulestream.rules.arrays import Bools, Ints
from rulestream.rules.relational.facts import Graph, Schema, numbers_among
from rulestream.rules.relational.graph.adjacency import Adjacency
from rulestream.rules.relational.graph.applying import counted_on
from rulestream.rules.relational.graph.constants import rules_with_constants, untyped_rules
from rulestream.rules.relational.graph.counts import PathCounts, TooManyCountsError
from rulestream.rules.relational.graph.edges import ENTITY_BITS, HUB, STEP_MASK, both_ways, forwards, packed
from rulestream.rules.relational.graph.redundancy import ConstantRules, with_shares
from rulestream.rules.relational.graph.search import ScoredPaths, best_paths
from rulestream.rules.relational.graph.similarity import similar_entities
from rulestream.rules.relational.graph.workers import SearchBudget
from rulestream.rules.relational.keys import distinct
from rulestream.rules.relational.paths import step_numbers
from rulestream.rules.relational.rules import HornRules, best_supported

MEANING = "the chance that the fact is true"
MOST_SHORT_RULES = 500_000


@dataclass(frozen=True)
class GraphFitter:
    settings: GraphSettings
    snapshot: dict[str, Any]
    counted: PathCounts
    """The counts of some earlier graph, to start from."""
    lexicon: Lexicon
    imports: Program
    given_names: Names
    background: Background

    @cached_property
    def effort(self) -> SearchBudget:
        return SearchBudget(
            self.settings.budget, self.settings.seed, self.settings.threads, len(self.snapshot["names"][0])
        )

    @cached_property
    def names(self) -> Names:
        uses = np.bincount(self._steps // 2, self.snapshot["rows"]["records"]).astype(int).tolist()
        spellings = {name: count for name, count in zip(self.snapshot["names"][1], uses, strict=False) if count}
        return self.given_names.joining(spellings, self.settings)

    @property
    def joins(self) -> dict[str, str]:
        return dict(self.names.joins)

    @cached_property
    def resolution(self) -> Resolution:
        return resolved(self.snapshot, self.names)

    @property
    def counts(self) -> PathCounts:
        return self._counting[0]

    def uncounted(self) -> list[str]:
        """The predicates that no rule uses, since the graph has too many counts with them."""
        return list(compress(self.graph.schema.predicates, ~self._counting[1]))

    @cached_property
    def _counting(self) -> tuple[PathCounts, Bools]:
        """The counts, and which predicates are in them. Names are numbered by arrival, so that few edges change."""
        first: dict[str, int] = {}
        same = np.array([first.setdefault(name, number) for number, name in enumerate(self._predicates)], np.int64)
        rows, steps = self.resolution.snapshot["rows"], self._steps
        facts = rows["fact"] + ((2 * same[steps // 2] - steps) << ENTITY_BITS) if self.joins else rows["fact"]
        with suppress(TooManyCountsError):
            return self.counted.updated(facts[rows["confidence"] > 0], self.effort), np.ones(len(self.stated), bool)
        predicate = numbers_among(self._predicates, self.graph.schema.predicates)[steps // 2]
        chosen = _least_crowding_first(self.graph)
        while True:
            chosen = chosen[: len(chosen) // 2]
            with suppress(TooManyCountsError):
                kept = (rows["confidence"] > 0) & np.isin(predicate, chosen)
                return self.counted.updated(facts[kept], self.effort), np.isin(range(len(self.stated)), chosen)

    @cached_property
    def graph(self) -> Graph:
        return as_graph(self.resolution.snapshot, self.joins)

    @cached_property
    def stated(self) -> Ints:
        return np.bincount(self.graph.predicate, minlength=len(self.graph.schema.predicates))

    @cached_property
    def short_rules(self) -> HornRules:
        """Every rule of one or two steps that reaches the least count, or the best supported of them."""
        schema = Schema(self.graph.schema.predicates, (), tuple(self.graph.name))
        head, steps, count, body_count = self.counts.rules(self.settings.min_count)
        number = numbers_among(self._predicates, schema.predicates)
        head, steps = number.astype(np.int32)[head], step_numbers(number).astype(np.int32)[steps]
        kept = np.lexsort([*steps.T, head])
        kept = kept[best_supported(head[kept], count[kept], self.stated, MOST_SHORT_RULES)]
        return untyped_rules(schema, head[kept], steps[kept], count[kept], body_count[kept])

    @cached_property
    def imported(self) -> Program:
        """The imported rules and the ontology's, with their counts in this graph."""
        background, graph = self.background, self.graph
        rules = background.given_rules(self.imports.rules, graph.schema.predicates, self.joins)
        chains = not self.settings.depth and background.chains(self.imports.rules, rules)
        for number, name in enumerate(graph.schema.predicates) if background.ontology else ():
            if is_type_predicate(name):
                classes = [graph.name[entity] for entity in np.unique(graph.object[graph.predicate == number]).tolist()]
                rules |= background.allowed(HornRules.of(background.ontology.class_rules(name, classes)), self.joins)
        if len(rules) and len(graph):
            known = KnowledgeBase(graph, GraphProgram(Program(rules)))
            counted = counted_on(known.graph, known.type, known.rules).with_counts_from(self.short_rules)
            rules = replace(rules, count=counted.count, body_count=counted.body_count, sampled=counted.sampled)
        return replace(self.imports, rules=self._with_similarity(rules), depth=MAX_DEPTH if chains else 1)

    @property
    def learned(self) -> Program:
        return self.program.learned

    @cached_property
    def program(self) -> GraphProgram:
        settings, graph, is_fitted = self.settings, self.graph, self.settings.weights == "fitted"
        edges = both_ways(packed(graph.subject, 2 * graph.predicate, graph.object)[self._counting[1][graph.predicate]])
        adjacency, short = Adjacency.of(edges, len(graph.name)), self._oriented(self.short_rules)
        facts = np.random.default_rng([settings.seed]).permutation(forwards(edges))
        held_out, facts = np.split(facts, [held_out_count(len(facts), settings.budget) if is_fitted else 0])
        found = best_paths(adjacency, facts, short, settings.min_count, self.effort)
        kept = found.rules.among(self._oriented(found.rules))
        paths = ScoredPaths(self._with_similarity(found.rules[kept]), found.precision[kept], found.value[kept])
        constants, share = self._constant_rules(adjacency)
        constants, unused = self._with_similarity(constants), short[~short.among(paths.rules)]
        if not is_fitted:
            learned = Program(unfitted(paths.rules + constants, settings), meaning=score_meaning(settings))
            return GraphProgram(self._listed(learned, unused), self.imported, self._constraints)
        similarities = self._similarities(adjacency)
        facts = Gaps.of(adjacency, len(graph.schema.predicates)).by_question(facts)
        del adjacency, edges
        fitter = WeightFitter(facts, paths, self._constant_rules, self.lexicon, self.effort)
        fit = fitter.fit(ConstantRules(constants, share), settings.room == "on")
        calibration = self._calibration(fit, held_out, facts)
        learned = replace(self._listed(fit.whole, unused), meaning=MEANING)
        return GraphProgram(learned, self.imported, self._constraints, calibration, fit.ranking_room, similarities)

    @cached_property
    def _constraints(self) -> Constraints:
        schema = self.graph.schema | self.imported.rules.schema
        return Constraints.learn(self.graph) | self.background.ontology.constraints(schema.predicates, schema.types)

    def _calibration(self, fit: FittedWeights, held_out: Ints, others: Ints) -> Calibration:
        """What was learned from the other facts judges the held-out ones, in the whole graph."""
        similarities = self._similarities(Adjacency.of(both_ways(others), len(self.graph.name)))
        program = GraphProgram(self._not_imported(fit.without_held_out), constraints=self._constraints)
        known = KnowledgeBase(self.graph, replace(program, ranking_room=fit.ranking_room, similarities=similarities))
        share = len(held_out) / max(len(held_out) + len(others), 1)
        weights = known.weights._replace(held_out=both_ways(held_out))
        sample = sample_of(known.graph, known.index, weights, share, self.effort)
        return calibrate(sample, known.schema.predicates, self._constraints)

    def _similarities(self, graph: Adjacency) -> Similarities:
        return Similarities.of(similar_entities(graph, self.effort), self.graph.name)

    def _listed(self, program: Program, unused: HornRules) -> Program:
        """Short rules that no question follows are there for their counts, with weight 0."""
        rules = program.rules + replace(self._with_similarity(unused), weight=np.zeros(len(unused)))
        return self._not_imported(replace(program, rules=rules))

    def _not_imported(self, program: Program) -> Program:
        rules, imported = program.rules, self.imported.rules
        return replace(program, rules=rules[~rules.among(imported)]) if len(imported) else program

    def done(self) -> Self:
        """This fitter, with all the slow work behind it."""
        _ = self.program
        return self

    def hubs(self) -> list[str]:
        degree = np.bincount(np.append(self.graph.subject, self.graph.object))
        return [self.graph.name[entity] for entity in np.flatnonzero(degree > HUB).tolist()]

    @property
    def _steps(self) -> Ints:
        return np.asarray(self.snapshot["rows"]["fact"] >> ENTITY_BITS & STEP_MASK)

    @cached_property
    def _predicates(self) -> list[str]:
        return [self.joins.get(spelling, spelling) for spelling in self.snapshot["names"][1]]

    def _constant_rules(self, graph: Adjacency) -> ConstantRules:
        rules = rules_with_constants(graph, self.short_rules.schema, self.settings.min_count, self.effort)
        return with_shares(graph, self._oriented(rules), self.effort)

    def _oriented(self, rules: HornRules) -> HornRules:
        return self.background.allowed(rules, self.joins).filter_heads(
            self.stated, self.settings.heads, self.settings.top_per_head
        )

    def _with_similarity(self, rules: HornRules) -> HornRules:
        return with_similarity(rules, self.settings, self.lexicon)


def _least_crowding_first(graph: Graph) -> Ints:
    """The predicates, by the variety of steps at the ends of their facts, over the root of the number of those."""
    ends, steps = np.append(graph.subject, graph.object), np.append(2 * graph.predicate, 2 * graph.predicate + 1)
    variety = np.bincount(ends[distinct(ends, steps)[0]])
    crowding = np.bincount(steps // 2, variety[ends]) / np.bincount(graph.predicate) ** 1.5
    return np.argsort(crowding, kind="stable")
