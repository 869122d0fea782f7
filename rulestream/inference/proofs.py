"""Why a fact was inferred: a tree of rules and facts, down to stated ones."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, takewhile
from typing import Any, TypeAlias

import numpy as np

from rulestream.inference.garbling import Garbling
from rulestream.inference.marginals import Marginals
from rulestream.inference.network import Network
from rulestream.inference.premises import NearMiss, PremiseFinder
from rulestream.ontology.constraints import Constraint, ConstraintChecker, Constraints, Violations
from rulestream.rules.arrays import Bools, Index
from rulestream.rules.relational.facts import NONE, Graph
from rulestream.rules.relational.paths import Edges
from rulestream.rules.relational.rules import HornRules
from rulestream.rules.relational.syntax import rule_text

MOST_REASONS = 3
NEGLIGIBLE = 0.005
"""A reason is left out if it has less than this share of the strength of the strongest."""
STRONG = 0.5
_NOT_MANY_TO_MANY = "several subjects seldom share several objects"

Reason: TypeAlias = dict[str, Any]
"""A `rule`, its `weight`, and the `facts` of its body, of which an inferred one has its own `because`.

At the top, `weaker_rules` counts the others that hold on the same facts and add to the probability.
A constraint has the same fields, with the facts that conflict; `against` is its kind, beside `cases` and `exceptions`.
Where the rest of the document or graph changes a weight, the one that counts is `weight_in_context`.
A rule that does not hold names the premise that is `missing`.
A verdict that settles the fact comes first, with its truth as `verdict`.
"""


def named_fact(facts: Graph, fact: int) -> dict[str, Any]:
    [subject], [predicate], [object] = facts.where(np.array([fact])).names()
    named = {"subject": subject, "predicate": predicate, "object": object}
    return named | {"probability": facts.confidence.item(fact), "stated": True}


def objections(constraints: Constraints, stated: Graph, violations: Violations) -> dict[int, list[Reason]]:
    """For each candidate that breaks any, the firmest constraints, each with a different conflicting fact."""
    found = defaultdict[int, dict[int, Reason]](dict)
    rows = zip(*(column.tolist() for column in violations), strict=True)
    for candidate, number, fact in sorted(rows, key=lambda row: constraints[row[1]].exception_rate):
        if fact not in found[candidate] and len(found[candidate]) < MOST_REASONS:
            broken, facts = constraints[number], [] if fact == NONE else [named_fact(stated, fact)]
            found[candidate][fact] = _breaking(broken, facts)
    return {candidate: list(by_fact.values()) for candidate, by_fact in found.items()}


def _breaking(broken: Constraint, facts: list[dict[str, Any]]) -> Reason:
    reason = objection(broken.name, broken.text, broken.cases, broken.exceptions)
    return reason | {"weight": 1 - broken.exception_rate, "facts": facts, "declared": broken.declared}


def objection(kind: str, text: str, cases: int, exceptions: int) -> Reason:
    """A reason against a fact: a pattern that it breaks, as so many of these cases do."""
    reason = {"rule": text, "weight": 1 - exceptions / max(cases, 1), "facts": [], "weaker_rules": 0}
    return reason | {"against": kind, "cases": cases, "exceptions": exceptions, "declared": False}


def missing_premise(rules: HornRules, stated: Graph, near_miss: NearMiss) -> Reason:
    rule, (subject, predicate, object) = rules.rule(near_miss.rule), near_miss.missing
    facts = [named_fact(stated, fact) for fact in near_miss.facts]
    missing = {
        "subject": stated.name[subject],
        "predicate": stated.schema.predicates[predicate],
        "object": stated.name[object],
    }
    return {"rule": rule_text(rule), "weight": rule.weight, "facts": facts, "weaker_rules": 0, "missing": missing}


class Prover:
    def __init__(self, network: Network, marginals: Marginals) -> None:
        self._network, self._marginals = network, marginals
        self._groundings = Index(network.head, len(network.facts))
        premises = np.append(marginals.probability, 1)[network.body].prod(axis=0)
        self._strength = network.weight[network.choice] * premises
        self._round = np.append(network.first_round, 0)[network.body].max(axis=0) + 1
        self._edges = Edges(network.facts, network.first_round == 0)
        self._leaving = Index(self._edges.source, len(network.facts.type))

    def because(self, fact: int) -> list[Reason]:
        """The strongest reasons, on different facts and never on the fact itself, and then broken constraints."""
        by_body: dict[bytes, list[int]] = {}
        least = NEGLIGIBLE * self._strength[self._groundings[fact]].max(initial=0)
        for grounding in self._strongest_first(fact):
            by_body.setdefault(self._network.body[:, grounding].tobytes(), []).append(grounding)
        sound: Iterator[list[int]] = (
            groundings for groundings in by_body.values() if not self._depends_on(fact, groundings[0])
        )
        sound = takewhile(lambda groundings: self._strength[groundings[0]] >= least, sound)
        reasons = [self._reason(best) | {"weaker_rules": len(rest)} for best, *rest in islice(sound, MOST_REASONS)]
        return reasons + self._objections(fact)

    def for_and_against(self, fact: int) -> list[Reason]:
        """As `because`, with a sure inference that conflicts, and for a weak fact a premise that a rule lacks."""
        reasons = self.because(fact)
        if conflict := self._sure_conflicts.get(fact):
            grounding, constraint = conflict
            # The inference is shown as it would be without this fact, whose conflict with it lowers its weight.
            proof = {name: value for name, value in self._reason(grounding).items() if name != "weight_in_context"}
            inferred = named_fact(self._network.facts, self._network.head.item(grounding))
            inferred |= {"probability": proof["weight"], "stated": False, "because": [proof]}
            reasons.append(_breaking(self._constraints[constraint], [inferred]))
        strength = self._network.rules.weight[self._network.rule[self._groundings[fact]]].max(initial=0)
        return reasons + (list(islice(self._near_misses(fact, strength), 1)) if strength < STRONG else [])

    @cached_property
    def _sure_conflicts(self) -> dict[int, tuple[int, int]]:
        """For some stated facts: a grounding of a sure rule whose head conflicts with it, and the constraint."""
        sure = self._network.sure_groundings
        heads = self._network.facts.where(self._network.head[sure])
        head, constraint, fact = self._checker.violations(heads.subject, heads.predicate, heads.object)
        return dict(zip(fact.tolist(), zip(sure[head].tolist(), constraint.tolist(), strict=True), strict=True))

    def _objections(self, fact: int) -> list[Reason]:
        facts = self._network.facts
        head = facts.where(np.array([fact]))
        violations = self._checker.violations(head.subject, head.predicate, head.object)
        reasons, document = objections(self._constraints, facts, violations).get(0, []), facts.document[head.subject[0]]
        if (garbling := self._garbling).reliability[document] < 1:
            counts = garbling.facts.item(document), garbling.many_to_many.item(document)
            reasons.append(objection("garbled document", _NOT_MANY_TO_MANY, *counts))
        return reasons

    @cached_property
    def _garbling(self) -> Garbling:
        learned, imported = self._network.contexts
        return (learned if learned.seldom_many_to_many else imported).garbling(self._network.facts)

    @cached_property
    def _constraints(self) -> Constraints:
        learned, imported = (context.weighing for context in self._network.contexts)
        return learned | imported

    @cached_property
    def _checker(self) -> ConstraintChecker:
        return ConstraintChecker(self._constraints, self._network.facts)

    def _near_misses(self, fact: int, strength: float) -> Iterator[Reason]:
        """Plain rules of more than this weight that lack one premise, the strongest first, with none ruled out."""
        facts, rules = self._network.facts, self._network.rules
        rows = np.flatnonzero((rules.head == facts.predicate[fact]) & (rules.weight > strength) & self._is_plain)
        finder = PremiseFinder(rules, self._neighbours, self._checker)
        found = finder.near_misses(rows, facts.subject.item(fact), facts.object.item(fact), fact)
        return (missing_premise(rules, facts, one) for one in found)

    @cached_property
    def _is_plain(self) -> Bools:
        return self._network.rules.plain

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
        reason = {"rule": rule_text(rule), "weight": rule.weight, "facts": [self._fact(*pair) for pair in premises]}
        weight = self._network.weight.item(self._network.choice[grounding])
        return reason if weight == rule.weight else reason | {"weight_in_context": weight}

    def _fact(self, fact: int, grounding: int | None) -> dict[str, Any]:
        named = named_fact(self._network.facts, fact)
        if grounding is None:
            return named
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
