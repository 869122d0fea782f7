"""How likely each stated fact is, as judged by the others of its document."""

from dataclasses import replace

import numpy as np

from rulestream.inference.features import MEASURE, Effects, Features, Surroundings, blocks
from rulestream.inference.network import Network
from rulestream.inference.program import Program
from rulestream.ontology.constraints import ConstraintChecker, Constraints
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.facts import Graph
from rulestream.rules.relational.keys import distinct, maximum_of
from rulestream.rules.relational.rules import SMOOTHING

MIN_CONFIDENCE = 0.02
_LEAST_SUPPORT = 0.01


def supported(program: Program) -> Program:
    """The program by which stated facts are judged.

    A fitted weight is small wherever little is missing, so beside a model of errors a rule has its confidence.
    """
    rules = program.rules
    if program.errors:
        confidence = rules.count / (rules.body_count + SMOOTHING)
        rules = replace(
            rules, weight=np.where(rules.imported, rules.weight, confidence * (confidence >= MIN_CONFIDENCE))
        )
    return replace(program, rules=rules, depth=1, context=replace(program.context, effects=Effects()))


def chances_of_being_right(program: Program, network: Network, stated: Graph) -> Floats:
    """For each stated fact, from the network that `supported` grounds on them all.

    Without a model of errors, it is the chance that the rules give the fact from the others.
    """
    is_known, errors = stated.known_to(network.facts.schema), program.errors
    total, known = np.zeros(len(stated)), np.flatnonzero(is_known)
    if errors is None:
        total[known] = network.derived(network.facts.confidence)[: len(known)]
        return total
    plausibility = Plausibility(program, network)
    for some in blocks(len(known)):
        total[known[some]] = errors.effects.total(plausibility.features(some), len(some))
    odds = np.exp(total - errors.log_odds)
    # Of two facts that break a declared constraint together, one at most is right.
    declared = Constraints(tuple(constraint for constraint in program.context.constraints if constraint.declared))
    broken = ConstraintChecker(declared, stated).violations(stated.subject, stated.predicate, stated.object)
    rival_odds = maximum_of(broken.candidate, np.append(odds, np.inf)[broken.fact], len(odds))
    return np.asarray(odds / (1 + odds + rival_odds))


class Plausibility:
    """The features of candidates: their surroundings, the constraints that they break, and what rules say of them."""

    def __init__(self, program: Program, network: Network) -> None:
        self._facts, self._checker = network.facts, ConstraintChecker(program.context.constraints, network.facts)
        self._surroundings = Surroundings(network.facts)
        facts, rules, size = network.facts, network.rules, len(network.facts)
        head, rule = network.head[network.first_of_choice], network.rule[network.first_of_choice]
        is_stated = facts.confidence > 0
        # A stated fact is among the examples of its own rules.
        confidence = (rules.count[rule] - is_stated[head]).clip(0) / (rules.body_count[rule] + SMOOTHING)
        confidence *= (rules.weight[rule] >= MIN_CONFIDENCE) & ~rules.imported[rule]
        best, hazard = maximum_of(head, confidence, size), np.bincount(head, -np.log1p(-confidence), size)
        proofs = np.bincount(head, confidence * np.bincount(network.choice) * rules.plain[rule], size)
        support = np.log1p(hazard / _LEAST_SUPPORT)
        self._measures = [best, -np.log1p(-best), support, np.log1p(hazard), np.log1p(proofs)]
        for end in (facts.subject, facts.object):
            _, slot = distinct(end, facts.predicate)
            own = np.log1p(hazard) * is_stated
            rivals = np.bincount(slot, is_stated)[slot] - is_stated
            self._measures.append((np.bincount(slot, own)[slot] - own) / np.maximum(rivals, 1))

    def features(self, candidates: Ints) -> Features:
        facts = self._facts.where(candidates)
        violations = self._checker.violations(facts.subject, facts.predicate, facts.object)
        broken = np.bincount(violations.candidate, minlength=len(facts))
        measures = [np.log1p(broken), *(measure[candidates] for measure in self._measures)]
        return Features.joined(self._surroundings.features(facts), Features.of_table(facts, MEASURE, measures))
