"""Fitted weights for a graph: the chance that an answer is right, when a question has one that the graph lacks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from rulestream.inference.graph import kinds, room
from rulestream.inference.graph.quiz import Quiz
from rulestream.inference.graph.ranking import Fit
from rulestream.inference.program import Program
from rulestream.inference.scores import binned
from rulestream.ontology.similarity import Lexicon
from rulestream.rules.arrays import Ints
from rulestream.rules.relational.graph.adjacency import Adjacency
from rulestream.rules.relational.graph.edges import both_ways
from rulestream.rules.relational.graph.firing import Book
from rulestream.rules.relational.graph.search import Paths
from rulestream.rules.relational.graph.workers import Effort
from rulestream.rules.relational.rules import HornRules

FOLDS = 10
HIDDEN_FACTS = 60_000
"""About so many are hidden in all, a fold at a time."""
ENOUGH_QUESTIONS = 1000
"""From so many, every twentieth is kept from the fit, to show how well it is calibrated."""


@dataclass(frozen=True)
class Fitting:
    facts: Ints
    """In random order."""
    paths: Paths
    find_anchored: Callable[[Adjacency], HornRules]
    lexicon: Lexicon
    effort: Effort

    def program(self, anchored: HornRules, with_room: bool) -> Program:
        """The paths and then these rules with constants, which are the whole graph's, with their weights."""
        schema, own = anchored.schema, kinds.kinds_of(anchored)
        quiz, known = self._quizzes(own)
        spared = (quiz.question % 20 == 0) & (quiz.question.max(initial=0) >= ENOUGH_QUESTIONS)
        test, quiz = quiz.where(spared & quiz.narrow()), quiz.where(~spared)
        prior = kinds.of_paths(self.paths).joined(kinds.of_anchored(known, schema, self.lexicon))
        fit = Fit.of(quiz, prior, len(schema.predicates), with_room)
        del quiz

        rules = self.paths.rules + anchored
        hazard = (
            np.append(self.paths.precision, anchored.weight)
            * fit.kinds[self._columns(own, known)]
            * fit.scale[rules.head]
        )
        return Program(
            replace(rules, weight=-np.expm1(-np.minimum(hazard, 10)).round(9) + 0.0),
            calibration=binned(-np.expm1(-fit.hazard(test)), test.times == 0, np.maximum(test.times, 1)),
            cardinality=room.named(fit.factors, fit.roomy, schema.predicates),
        )

    def _quizzes(self, own: Ints) -> tuple[Quiz, Ints]:
        """All folds as one, and the kinds that have columns in it."""
        folds = list(map(self._quiz, self._folds()))
        known = np.unique(np.concatenate([own, *(met for _, met in folds)]))
        for number, (quiz, met) in enumerate(folds):
            folds[number] = _moved(quiz, self._columns(met, known), len(self.paths.rules) + len(known)), met
        return Quiz.joined([quiz for quiz, _ in folds]), known

    def _columns(self, some: Ints, known: Ints) -> Ints:
        return np.append(np.arange(len(self.paths.rules)), len(self.paths.rules) + np.searchsorted(known, some))

    def _folds(self) -> list[slice]:
        wanted = max(1, int(HIDDEN_FACTS * self.effort.budget))
        size = min(-(-len(self.facts) // FOLDS), wanted) or 1
        return [slice(fold * size, (fold + 1) * size) for fold in range(min(round(wanted / size), FOLDS))]

    def _quiz(self, fold: slice) -> tuple[Quiz, Ints]:
        """With a column for each path, and then for each of the kinds returned.

        Rules with constants are found again without the hidden facts, or many would owe their existence to them.
        """
        graph = Adjacency.of(both_ways(np.delete(self.facts, fold)), len(self.paths.rules.schema.entities))
        anchored, precision = self.find_anchored(graph), self.paths.precision
        book, guess = Book.of(graph, self.paths.rules + anchored), np.append(precision**1.5, anchored.weight**2)
        quiz = Quiz.of(graph, book, both_ways(self.facts[fold]), guess, 1 / len(self._folds()), self.effort)
        met, kind = np.unique(kinds.kinds_of(anchored), return_inverse=True)
        quiz.rules.data[:] = np.append(precision, anchored.weight)[quiz.rules.indices]
        return _moved(quiz, np.append(np.arange(len(precision)), len(precision) + kind), len(precision) + len(met)), met


def _moved(quiz: Quiz, column: Ints, columns: int) -> Quiz:
    """With each column of its rules added to a new one."""
    old = quiz.rules
    rules = sparse.csr_array((old.data, column.astype(np.int32)[old.indices], old.indptr), (old.shape[0], columns))
    rules.sum_duplicates()
    return quiz._replace(rules=rules)
