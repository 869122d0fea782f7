"""Fitted weights for a graph: the chance that an answer is right, when a question has one that the graph lacks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulestream.inference.graph import cardinality, priors
from rulestream.inference.graph.examples import RankingExamples
from rulestream.inference.graph.gaps import asked_backwards
from rulestream.inference.graph.ranking import RankingModel
from rulestream.inference.program import Program
from rulestream.inference.scores import binned
from rulestream.ontology.similarity import Lexicon
from rulestream.rules.arrays import Ints
from rulestream.rules.relational.graph.adjacency import Adjacency
from rulestream.rules.relational.graph.edges import both_ways
from rulestream.rules.relational.graph.redundancy import ConstantRules
from rulestream.rules.relational.graph.rule_index import RuleIndex
from rulestream.rules.relational.graph.search import ScoredPaths
from rulestream.rules.relational.graph.workers import SearchBudget
from rulestream.rules.relational.rules import Cardinality

FOLDS = 10
HIDDEN_FACTS = 120_000
"""About so many are hidden in all, a fold at a time."""
ENOUGH_QUESTIONS = 1000
"""From so many, every twentieth is kept from the fit, to show how well it is calibrated."""
HELD_OUT_FACTS = 1500, 15_000
"""A twentieth of the facts is held out, or a tenth to reach the first of these, and no more than the second."""


def held_out_count(facts: int, budget: float) -> int:
    least, most = HELD_OUT_FACTS
    return min(facts // 10, max(least, min(facts // 20, int(most * budget))))


class FittedWeights(NamedTuple):
    whole: Program
    without_held_out: Program
    """The same weights, with the rules with constants that are found without the held-out facts."""
    ranking_room: Cardinality


@dataclass(frozen=True)
class WeightFitter:
    facts: Ints
    """The graph's facts, in random order, but for those that are held out."""
    paths: ScoredPaths
    find_constant_rules: Callable[[Adjacency], ConstantRules]
    lexicon: Lexicon
    effort: SearchBudget

    def fit(self, found: ConstantRules, with_cardinality: bool) -> FittedWeights:
        """The paths and then these rules with constants, which are the whole graph's, with their weights."""
        schema, graph = found.rules.schema, self._graph(self.facts)
        without_held_out, backwards = self.find_constant_rules(graph), asked_backwards(graph, len(schema.predicates))
        del graph
        examples, known = self._examples(np.append(priors.signatures(found), priors.signatures(without_held_out)))
        is_test = (examples.question % 20 == 0) & (examples.question.max(initial=0) >= ENOUGH_QUESTIONS)
        test, examples = examples.where(is_test & examples.on_side(backwards)), examples.where(~is_test)
        prior = priors.of_paths(self.paths).joined(priors.of_signatures(known, schema, self.lexicon))
        fit = RankingModel.of(examples, prior, backwards, with_cardinality)
        del examples
        calibration = binned(-np.expm1(-fit.hazard(test)), test.right, np.maximum(test.weight, 1))
        room, ranking_room = (
            cardinality.named(factors, fit.factored, schema.predicates)
            for factors in (fit.factors, fit.ranking_factors)
        )

        def program(constants: ConstantRules) -> Program:
            rules, columns = self.paths.rules + constants.rules, self._columns(priors.signatures(constants), known)
            unfitted = np.append(self.paths.precision, constants.rules.weight)
            hazard = unfitted * fit.multiplier[columns] * fit.scale[rules.head]
            weight = np.minimum(-np.expm1(-hazard), rules.count / (rules.count + 1))  # few examples make no sure rule
            return Program(replace(rules, weight=weight.round(9) + 0.0), calibration=calibration, cardinality=room)

        return FittedWeights(program(found), program(without_held_out), ranking_room)

    def _graph(self, facts: Ints) -> Adjacency:
        return Adjacency.of(both_ways(facts), len(self.paths.rules.schema.entities))

    def _examples(self, own: Ints) -> tuple[RankingExamples, Ints]:
        """All folds as one, and the signatures that have columns in it."""
        folds = list(map(self._fold_examples, self._folds()))
        known = np.unique(np.concatenate([own, *(met for _, met in folds)]))
        for number, (examples, met) in enumerate(folds):
            folds[number] = _merge_columns(examples, self._columns(met, known), len(self.paths.rules) + len(known)), met
        return RankingExamples.joined([examples for examples, _ in folds]), known

    def _columns(self, some: Ints, known: Ints) -> Ints:
        return np.append(np.arange(len(self.paths.rules)), len(self.paths.rules) + np.searchsorted(known, some))

    def _folds(self) -> list[slice]:
        wanted = max(1, int(HIDDEN_FACTS * self.effort.budget))
        size = min(-(-len(self.facts) // FOLDS), wanted) or 1
        return [slice(fold * size, (fold + 1) * size) for fold in range(min(round(wanted / size), FOLDS))]

    def _fold_examples(self, fold: slice) -> tuple[RankingExamples, Ints]:
        """Examples with a column for each path, and then for each of the signatures returned.

        Rules with constants are found again without the hidden facts, or many would owe their existence to them.
        """
        graph = self._graph(np.delete(self.facts, fold))
        found = self.find_constant_rules(graph)
        constants, precision = found.rules, self.paths.precision
        index, guess = RuleIndex.of(graph, self.paths.rules + constants), np.append(precision**1.5, constants.weight**2)
        hidden, paths = both_ways(self.facts[fold]), len(precision)
        examples = RankingExamples.of(graph, index, hidden, guess, 1 / len(self._folds()), self.effort)
        met, signature = np.unique(priors.signatures(found), return_inverse=True)
        examples.rules.data[:] = np.append(precision, constants.weight)[examples.rules.indices]
        return _merge_columns(examples, np.append(np.arange(paths), paths + signature), paths + len(met)), met


def _merge_columns(examples: RankingExamples, column: Ints, columns: int) -> RankingExamples:
    """The examples, with each column of their rules added to a new one."""
    old = examples.rules
    rules = sparse.csr_array((old.data, column.astype(np.int32)[old.indices], old.indptr), (old.shape[0], columns))
    rules.sum_duplicates()
    return examples._replace(rules=rules)
