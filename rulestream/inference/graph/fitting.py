"""Fitted weights for a graph: the chance that an answer is right, when a question has one that the graph lacks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from rulestream.inference.graph import cardinality, priors
from rulestream.inference.graph.examples import RankingExamples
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

FOLDS = 10
HIDDEN_FACTS = 120_000
"""About so many are hidden in all, a fold at a time."""
ENOUGH_QUESTIONS = 1000
"""From so many, every twentieth is kept from the fit, to show how well it is calibrated."""


@dataclass(frozen=True)
class WeightFitter:
    facts: Ints
    """The graph's facts, in random order."""
    paths: ScoredPaths
    find_constant_rules: Callable[[Adjacency], ConstantRules]
    lexicon: Lexicon
    effort: SearchBudget

    def program(self, found: ConstantRules, with_cardinality: bool) -> Program:
        """The paths and then these rules with constants, which are the whole graph's, with their weights."""
        constants, schema, own = found.rules, found.rules.schema, priors.signatures(found)
        examples, known = self._examples(own)
        held_out = (examples.question % 20 == 0) & (examples.question.max(initial=0) >= ENOUGH_QUESTIONS)
        test, examples = examples.where(held_out & examples.on_functional_side()), examples.where(~held_out)
        prior = priors.of_paths(self.paths).joined(priors.of_signatures(known, schema, self.lexicon))
        fit = RankingModel.of(examples, prior, len(schema.predicates), with_cardinality)
        del examples

        rules = self.paths.rules + constants
        unfitted = np.append(self.paths.precision, constants.weight)
        hazard = unfitted * fit.multiplier[self._columns(own, known)] * fit.scale[rules.head]
        return Program(
            replace(rules, weight=-np.expm1(-np.minimum(hazard, 10)).round(9) + 0.0),
            calibration=binned(-np.expm1(-fit.hazard(test)), test.right, np.maximum(test.weight, 1)),
            cardinality=cardinality.named(fit.factors, fit.factored, schema.predicates),
        )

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
        graph = Adjacency.of(both_ways(np.delete(self.facts, fold)), len(self.paths.rules.schema.entities))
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
