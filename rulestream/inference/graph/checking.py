"""How likely some given facts are, stated or not, and the reasons for and against each."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, logsumexp

from rulestream.inference.graph.answering import probabilities, reasons
from rulestream.inference.graph.calibration import ERROR_RATE, log_odds, stated_features
from rulestream.inference.graph.engine import Candidates, KnowledgeBase, QueryEngine
from rulestream.inference.graph.evidence import BROKEN, IMPORTED
from rulestream.inference.premises import MOST_NEAR_MISSES, PremiseFinder
from rulestream.inference.proofs import Reason, missing_premise
from rulestream.ontology.constraints import FUNCTIONAL
from rulestream.rules.arrays import Bools, Floats, Index, Ints
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.adjacency import edges_of
from rulestream.rules.relational.graph.edges import forwards_of, packed
from rulestream.rules.relational.keys import find

DOUBTFUL = 0.5
"""A fact that is less probable is explained with the premise that it lacks."""
LEAST_WEIGHT, MOST_ATOMS = 0.1, 3
"""Of a rule whose missing premise is worth telling."""
NEGLIGIBLE_WEIGHT = 0.001
"""A weaker rule is no reason to believe a fact."""


class FactChecker:
    def __init__(self, knowledge: KnowledgeBase, records: Floats) -> None:
        """`records` has the number of times that each of the knowledge base's facts was stated."""
        self._knowledge, self._records = knowledge, records

    def judge(self, engine: QueryEngine, candidates: Candidates, places: Ints) -> tuple[Floats, Bools]:
        """The probability of each of these candidates, and whether it is exact."""
        stated = candidates.stated[places]
        probability, exact = np.empty(len(places)), np.full(len(places), candidates.is_complete)
        probability[stated] = self._of_stated(candidates, places[stated])
        probability[~stated], exact[~stated] = probabilities(engine, candidates, places[~stated])
        return probability, exact

    def reasons(
        self, engine: QueryEngine, candidates: Candidates, places: Ints, chance: Floats
    ) -> Iterator[list[Reason]]:
        """The rules that speak for a stated fact keep their conditional weights, since it is not missing."""
        factors = np.where(candidates.stated, candidates.conditional_factors, candidates.factors)
        found = reasons(engine, candidates._replace(factors=factors), places)
        for end, is_doubtful, because in zip(candidates.ends[places].tolist(), chance < DOUBTFUL, found, strict=True):
            told = [reason for reason in because if reason["weight"] >= NEGLIGIBLE_WEIGHT]
            yield told + self._missing_premise(candidates, end) if is_doubtful else told

    def _of_stated(self, candidates: Candidates, places: Ints) -> Floats:
        """As judged by the other facts, by the extractor's confidence, and by how often it was stated."""
        if self._knowledge.calibration is None:
            return candidates.by_rules[places]
        odds = self._log_odds(candidates, places)
        unless_imported, rivals = expit(-odds), np.flatnonzero(candidates.stated)
        if len(rivals) > 1 and self._knowledge.second_answer[candidates.step] < 1:
            # Each of these speaks against the others, but one of them is likely to be right.
            share = np.exp(odds - logsumexp(self._log_odds(candidates, rivals)))
            unless_imported = np.minimum(unless_imported, 1 - (1 - ERROR_RATE) * share)
        imported = candidates.evidence[IMPORTED, places] * candidates.factors[IMPORTED, places]
        return np.asarray(1 - unless_imported * np.exp(-imported))

    def _log_odds(self, candidates: Candidates, places: Ints) -> Floats:
        assert self._knowledge.calibration
        edges = _edges(candidates.entity, candidates.step, candidates.ends[places])
        error = np.maximum(1 - self._knowledge.confidence(edges), ERROR_RATE)
        coefficients = self._knowledge.calibration.stated[candidates.step // 2]
        odds = log_odds(coefficients, stated_features(candidates.evidence[:, places]))
        return np.asarray(odds + np.log(self._repetition(candidates, places)) + logit(ERROR_RATE) - logit(error))

    def _repetition(self, candidates: Candidates, places: Ints) -> Floats:
        """Each fact's number of records, over that of its most repeated rival where there can be but one answer.

        This multiplies the odds. Records are not taken as independent, since an extractor repeats its mistakes.
        """
        records = np.zeros(len(stated := candidates.stated))
        records[stated] = self._records[self._facts(candidates.entity, candidates.step, candidates.ends[stated])]
        second, first = np.sort(np.append(records, [1, 1]))[-2:]
        rival = np.where(records[places] == first, second, first)
        return np.asarray(records[places] / np.where(candidates.evidence[BROKEN + FUNCTIONAL, places] > 0, rival, 1))

    def _missing_premise(self, candidates: Candidates, end: int) -> list[Reason]:
        known, (paths, of_head) = self._knowledge, self._paths
        holding = candidates.predictions[candidates.predictions[:, 1] == end, 0]
        rows = np.setdiff1d(paths[of_head[candidates.step // 2]], holding)
        subject, object = (end, candidates.entity) if candidates.step % 2 else (candidates.entity, end)
        fact = self._facts(candidates.entity, candidates.step, np.array([end])).item()
        found = next(
            PremiseFinder(known.rules, self._neighbours, known.checker).near_misses(rows, subject, object, fact), None
        )
        return [missing_premise(known.rules, known.stated, found)] if found else []

    @cached_property
    def _paths(self) -> tuple[Ints, Index]:
        rules = self._knowledge.rules
        is_plain = ~rules.anchored & (rules.types == NONE).all(axis=1)
        paths = np.flatnonzero(is_plain & (rules.length <= MOST_ATOMS) & (rules.weight >= LEAST_WEIGHT))
        return paths, Index(rules.head[paths], len(rules.schema.predicates))

    def _neighbours(self, entity: int, step: int) -> dict[int, int]:
        low, high = edges_of(self._knowledge.graph, entity, step)
        ends = self._knowledge.graph.target[low:high][:MOST_NEAR_MISSES]
        return dict(zip(ends.tolist(), self._facts(entity, step, ends).tolist(), strict=True))

    def _facts(self, entity: int, step: int, ends: Ints) -> Ints:
        return find(self._knowledge.facts, forwards_of(_edges(entity, step, ends)))


def _edges(entity: int, step: int, ends: Ints) -> Ints:
    return packed(np.array([entity]), np.array([step]), ends)
