"""Why a fact was inferred: a tree of rules and facts, down to stated ones."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from rulestream.inference.marginals import Marginals
from rulestream.inference.network import Network
from rulestream.rules.arrays import Index
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.paths import Edges
from rulestream.rules.relational.syntax import rule_text

MOST_REASONS = 3

Reason: TypeAlias = dict[str, Any]
"""A `rule`, its `weight`, and the `facts` of its body, of which an inferred one has its own `because`.

At the top, `weaker_rules` counts the others that hold on the same facts and add to the probability.
"""


class Prover:
    def __init__(self, network: Network, marginals: Marginals) -> None:
        self._network, self._marginals = network, marginals
        self._groundings = Index(network.head, len(network.facts))
        premises = np.append(marginals.probability, 1)[network.body].prod(axis=0)
        self._strength = network.rules.weight[network.rule] * premises
        self._round = np.append(network.first_round, 0)[network.body].max(axis=0) + 1
        self._edges = Edges(network.facts, network.first_round == 0)
        self._leaving = Index(self._edges.source, len(network.facts.type))

    def because(self, fact: int) -> list[Reason]:
        """The strongest reasons, each on different facts, and none that depends on the fact itself."""
        by_body: dict[bytes, list[int]] = {}
        for grounding in self._strongest_first(fact):
            by_body.setdefault(self._network.body[:, grounding].tobytes(), []).append(grounding)
        sound = (groundings for groundings in by_body.values() if not self._depends_on(fact, groundings[0]))
        return [self._reason(best) | {"weaker_rules": len(rest)} for best, *rest in islice(sound, MOST_REASONS)]

    def _strongest_first(self, fact: int) -> list[int]:
        groundings = self._groundings[fact]
        return list(groundings[np.argsort(-self._strength[groundings], kind="stable")])

    def _premises(self, grounding: int) -> list[tuple[int, int | None]]:
        """Each fact of the body, with its best grounding among the earliest, which cannot loop; None if stated."""
        first_round = self._network.first_round
        return [
            (fact, next((g for g in self._strongest_first(fact) if self._round[g] <= first_round[fact]), None))
            for fact in self._network.body[:, grounding]
            if fact != NONE
        ]

    def _depends_on(self, fact: int, grounding: int) -> bool:
        return any(
            premise == fact or (below is not None and self._depends_on(fact, below))
            for premise, below in self._premises(grounding)
        )

    def _reason(self, grounding: int) -> Reason:
        rule = self._network.rules.rule(self._network.rule[grounding])
        premises = self._premises(grounding) + [(fact, None) for fact in self._context(grounding)]
        return {"rule": rule_text(rule), "weight": rule.weight, "facts": [self._fact(*pair) for pair in premises]}

    def _fact(self, fact: int, grounding: int | None) -> dict[str, Any]:
        facts = self._network.facts
        [subject], [predicate], [object] = facts.where(np.array([fact])).names()
        named = {"subject": subject, "predicate": predicate, "object": object}
        if grounding is None:
            return named | {"probability": facts.confidence.item(fact), "stated": True}
        self._marginals.make_exact(np.array([fact]))
        probability = self._marginals.probability.item(fact)
        return named | {"probability": probability, "stated": False, "because": [self._reason(grounding)]}

    def _context(self, grounding: int) -> Iterator[int]:
        """Stated facts that give the links and roles which the rule asks for."""
        network, rule, head = self._network, self._network.rule[grounding], self._network.head[grounding]
        ends = network.facts.subject[head], network.facts.object[head]
        for first, second in network.rules.links[rule].reshape(-1, 2):
            onward = self._neighbours(ends[0], first)
            if second != NONE:
                back = self._neighbours(ends[1], second ^ 1)
                middle = min(onward.keys() & back.keys())
                yield from (onward[middle], back[middle])
            elif first != NONE:
                yield onward[ends[1]]
        for role in network.rules.roles[rule]:
            if role != NONE:
                yield next(f for other, f in self._neighbours(ends[role % 2], role // 2).items() if other not in ends)

    def _neighbours(self, entity: int, step: int) -> dict[int, int]:
        """The entities that a stated step leads to, each with its fact."""
        leaving = self._leaving[entity]
        edges = leaving[self._edges.step[leaving] == step]
        return dict(zip(self._edges.target[edges].tolist(), self._edges.fact[edges].tolist(), strict=True))
