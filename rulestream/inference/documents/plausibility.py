"""How likely each stated fact is, as judged by the others of its document and by other documents."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rulestream.inference.context import SURE
from rulestream.inference.documents.corroboration import OtherDocuments
from rulestream.inference.features import (
    MEASURE,
    Effects,
    Features,
    Surroundings,
    blocks,
    feature_number,
    general_number,
)
from rulestream.inference.network import Network
from rulestream.inference.program import Program
from rulestream.ontology.constraints import ConstraintChecker, Constraints
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.facts import NONE, Graph
from rulestream.rules.relational.keys import distinct, maximum_of
from rulestream.rules.relational.rules import SMOOTHING

MIN_CONFIDENCE = 0.02
_LEAST_SUPPORT = 0.01
_MOST_LOG_ODDS = 20
_LEAST_CHANCE = 0.01
"""The model of errors may itself be wrong, so only a constraint takes a fact below this."""
_WRONG_TYPE, _WRONG_TYPE_EFFECT = 0, -5.0
"""The number of that measure, and its effect before any evidence: such a fact is taken for an error."""
_NEAR_CERTAIN = 0.008
"""The rate of exceptions below which a constraint begins to be strict."""


def for_checking(program: Program) -> Program:
    """The program by which stated facts are judged.

    A fitted weight is small wherever little is missing, so beside a model of errors a rule has its confidence, unless
    it is sure or imported.
    """
    rules = program.rules
    if program.errors:
        confidence = rules.count / (rules.body_count + SMOOTHING)
        is_kept = rules.imported | (rules.weight >= SURE)
        rules = replace(rules, weight=np.where(is_kept, rules.weight, confidence * (confidence >= MIN_CONFIDENCE)))
    context = replace(program.context, penalties=program.context.constraints.exception_rates, effects=Effects())
    return replace(program, rules=rules, depth=1, context=context)


def chances_of_being_right(
    program: Program, network: Network, stated: Graph, elsewhere: Callable[[Graph], OtherDocuments]
) -> Floats:
    """For each stated fact, from the network that `for_checking` grounds on them all.

    Without a model of errors, it is the chance that the rules give the fact from the others.
    """
    known, errors = np.flatnonzero(stated.known_to(network.facts.schema)), program.errors
    if errors is None:
        return np.bincount(known, network.derived(network.facts.confidence)[: len(known)], len(stated)).astype(float)
    plausibility, total = Plausibility(program, network, elsewhere), np.zeros(len(stated))
    for some in blocks(len(known)):
        total[known[some]] = errors.effects.total(plausibility.features(some), len(some))
    odds = np.exp((total - errors.log_odds).clip(max=_MOST_LOG_ODDS))
    chance = (_LEAST_CHANCE + odds) / (1 + odds)
    chance[known] = _under_constraints(chance[known], network, program.context.constraints)
    return np.asarray(chance * program.context.garbling(stated).reliability[stated.document[stated.subject]])


def _under_constraints(chance: Floats, network: Network, constraints: Constraints) -> Floats:
    """Each stated fact's chance, given that facts which break a strict constraint together are not all right.

    They may break it by what a sure rule gives from them. The model of errors cannot learn this from a constraint that
    is hardly ever broken, so a constraint counts as the stricter the fewer its exceptions are.
    """
    sure, stated = network.sure_groundings, np.arange(len(chance))
    premises = np.full((len(network.body), len(stated)), NONE)
    premises[0] = stated
    premises = np.hstack([premises, network.body[:, sure]])
    claims = network.facts.where(np.append(stated, network.head[sure]))
    checker = ConstraintChecker(constraints, network.facts)
    claim, constraint, rival = checker.violations(claims.subject, claims.predicate, claims.object)

    members = np.vstack([premises[:, claim], rival])
    each = np.append(chance, 1)[members]
    together = each.prod(axis=0)
    strictness = (1 - (constraints.exception_rates / _NEAR_CERTAIN) ** 2).clip(0)[constraint]
    loss = strictness * (each - (each - together) / (1 - together))
    return chance - maximum_of(members[members != NONE], loss[members != NONE], len(chance))


def expected_effects(keys: Ints) -> Floats:
    """The effects of these features of `Plausibility`, before any evidence."""
    return np.where(general_number(keys) == feature_number(MEASURE, _WRONG_TYPE), _WRONG_TYPE_EFFECT, 0.0)


class Plausibility:
    """The features of candidates: their surroundings, and what constraints, rules and other documents say of them."""

    def __init__(self, program: Program, network: Network, elsewhere: Callable[[Graph], OtherDocuments]) -> None:
        facts, rules, size = network.facts, network.rules, len(network.facts)
        self._facts, self._checker = facts, ConstraintChecker(program.context.constraints, facts)
        self._surroundings, self._elsewhere = Surroundings(facts), elsewhere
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
            # A fact's rivals share its predicate and one end. The rules may speak for stated ones, or for others.
            _, slot = distinct(end, facts.predicate)
            rivals, of_stated, of_unstated = (
                (np.bincount(slot, own)[slot] - own).clip(0)
                for own in (is_stated, np.log1p(hazard) * is_stated, best**2 * ~is_stated)
            )
            self._measures += [of_stated / np.maximum(rivals, 1), of_unstated.clip(max=1)]

    def features(self, candidates: Ints) -> Features:
        facts = self._facts.where(candidates)
        violations = self._checker.violations(facts.subject, facts.predicate, facts.object)
        broken = np.bincount(violations.candidate, minlength=len(facts))
        has_wrong_type = np.bincount(violations.candidate, violations.fact == NONE, len(facts)) > 0
        measures = [has_wrong_type, np.log1p(broken), *(measure[candidates] for measure in self._measures)]
        measures += self._elsewhere(facts).measures()
        return Features.joined(self._surroundings.features(facts), Features.of_table(facts, MEASURE, measures))
