"""Imported rules that lead on from each other's results. All that follows from them is worked out once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from rulestream.inference.context import Context
from rulestream.inference.graph.engine import KnowledgeBase
from rulestream.inference.marginals import Marginals
from rulestream.inference.network import ground
from rulestream.inference.program import Program
from rulestream.inference.proofs import Prover, Reason
from rulestream.ontology.constraints import Constraints
from rulestream.rules.arrays import Ints
from rulestream.rules.relational.rules import HornRules


class Chains:
    """A Bayesian network of the whole graph, as for one document. Rules with constants take no part."""

    def __init__(self, knowledge: KnowledgeBase, rules: HornRules, denied: Sequence[tuple[int, int, int]]) -> None:
        rules = replace(rules, imported=np.ones(len(rules), bool))[~rules.anchored].renumbered_for(knowledge.schema)
        declared = Constraints(tuple(constraint for constraint in knowledge.constraints if constraint.declared))
        program, stated = Program(rules, imported_context=Context().declaring(declared)), knowledge.stated
        subject, predicate, object = np.array(denied, np.int64).reshape(-1, 3).T
        false = replace(stated, subject=subject, predicate=predicate, object=object, confidence=np.ones(len(denied)))
        self._network = ground(program.chaining(), stated, denied=false)
        self._marginals = Marginals(self._network)
        self._derived = np.flatnonzero(self._network.facts.confidence < 1)
        self._marginals.make_exact(self._derived)
        self.facts = self._network.facts.where(self._derived)
        """Those that are not stated for certain. The other fields are in their order."""
        self.probability = self._marginals.probability[self._derived].round(12)
        self.exact = self._marginals.exact[self._derived]

    def matching(self, entities: Sequence[int], steps: Sequence[int], end: int | None) -> Ints:
        """The unstated facts to which one of the steps leads from one of the entities."""
        facts, fits = self.facts, np.zeros(len(self.facts), bool)
        for backwards, (starts, ends) in enumerate([(facts.subject, facts.object), (facts.object, facts.subject)]):
            leads = np.isin(starts, entities) & np.isin(2 * facts.predicate + backwards, steps)
            fits |= leads if end is None else leads & (ends == end)
        return np.flatnonzero(fits & (facts.confidence == 0))

    def place(self, subject: int, predicate: int, object: int) -> int | None:
        return self._places.get((subject, predicate, object))

    def because(self, place: int) -> list[Reason]:
        return self._prover.because(self._derived.item(place))

    @cached_property
    def _places(self) -> dict[tuple[int, int, int], int]:
        columns = self.facts.subject, self.facts.predicate, self.facts.object
        return {fact: place for place, fact in enumerate(zip(*(column.tolist() for column in columns), strict=True))}

    @cached_property
    def _prover(self) -> Prover:
        return Prover(self._network, self._marginals)
