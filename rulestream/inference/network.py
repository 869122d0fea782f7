"""Grounding a program on documents gives a Bayesian network: ANDs of facts, under a noisy-or for each head."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulestream.inference.context import SURE, Context, chain_discounts
from rulestream.inference.program import Program
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.facts import NONE, Graph
from rulestream.rules.relational.keys import ranks, run_starts
from rulestream.rules.relational.matching import MOST_GROUNDINGS
from rulestream.rules.relational.rules import HornRules

# A document with more inferred facts than this passes only the likely ones on to the next round.
MAX_UNPRUNED_FACTS = 60
MIN_PREMISE_PROBABILITY = 0.1
_PREMISES_PER_STATED_FACT = 3


def noisy_or(group: Ints, chances: Floats, groups: int) -> Floats:
    """For each group, the chance that at least one of its independent events happens."""
    misses = np.ones(groups)
    np.multiply.at(misses, group, 1 - chances)
    return 1 - misses


@dataclass(frozen=True)
class Network:
    rules: HornRules
    depth: int
    facts: Graph
    """The stated facts, then every inferred one, with confidence 0."""
    first_round: Ints
    """For each fact, the round in which it first can hold: 0 if stated."""
    pruned: Bools
    """For each entity, whether its document's weakest groundings were left out, or kept from feeding further rules."""
    # One for each grounding, in order of head and rule:
    head: Ints
    rule: Ints
    body: Ints
    """A row for each step, padded with NONE."""
    choice: Ints
    """The random variable, true as often as the rule's weight says, that must hold for the grounding to count."""
    truncated: Bools
    """For each document, whether groundings were left out at the limit, which is higher in a batch of its own."""
    contexts: tuple[Context, Context] = (Context(), Context())
    """Those of the learned rules and of the imported."""

    @cached_property
    def weight(self) -> Floats:
        """For each choice, its rule's weight in the context of its head."""
        weight, discount = self.weights_and_discounts
        return weight * discount

    @cached_property
    def weights_and_discounts(self) -> tuple[Floats, Floats]:
        head, rule = self.head[self.first_of_choice], self.rule[self.first_of_choice]
        weight, discount, is_imported = self.rules.weight[rule], np.ones(len(rule)), self.rules.imported[rule]
        for context, own in zip(self.contexts, (~is_imported, is_imported), strict=True):
            if own.any():
                weight[own] = context.weights(self.facts, head[own], weight[own])
            if own.any() and context.discounts_chains and self.depth > 1:
                on_stated_facts = (np.append(self.first_round, 0)[self.body] == 0).all(axis=0)
                is_chained = np.bincount(self.choice, on_stated_facts) == 0
                discount[own] = chain_discounts(head[own], weight[own], is_chained[own])
        return weight, discount

    @cached_property
    def first_of_choice(self) -> Ints:
        return np.flatnonzero(run_starts(self.choice))

    @property
    def sure_groundings(self) -> Ints:
        """A grounding for each unstated fact that a rule with no known exception gives from its path alone."""
        is_sure = (self.rules.weight >= SURE) & (np.hstack([self.rules.roles, self.rules.links]) == NONE).all(axis=1)
        sure = np.flatnonzero(is_sure[self.rule] & (self.first_round[self.head] > 0))
        return sure[run_starts(self.head[sure])]

    @property
    def untruncated(self) -> Bools:
        return ~self.truncated[self.facts.document[self.facts.subject]]

    def activation(self, probability: Floats) -> Floats:
        """For each choice, the chance that a body holds, were facts independent."""
        return noisy_or(self.choice, np.append(probability, 1)[self.body].prod(axis=0), len(self.first_of_choice))

    def derived(self, probability: Floats) -> Floats:
        """For each fact, the chance that a rule gives it from independent facts of these probabilities."""
        return noisy_or(self.head[self.first_of_choice], self.weight * self.activation(probability), len(probability))

    def approximate(self, rounds: int | None = None) -> Floats:
        """Each fact's probability, were all proofs independent. That is enough to fit weights and to prune."""
        stated = probability = self.facts.confidence
        for _ in range(self.depth if rounds is None else rounds):
            probability = stated + (1 - stated) * self.derived(probability)
        return probability


def ground(
    program: Program, graph: Graph, stated_too: bool = False, most: int = MOST_GROUNDINGS, denied: Graph | None = None
) -> Network:
    """Each round matches the rules again, on the facts found so far. Certain facts need no rules, unless asked.

    No rule gives a fact that is `denied`.
    """
    denied = denied and denied.renumbered_for(program.rules.schema)
    facts = graph.renumbered_for(program.rules.schema)
    usable, first_round = np.ones(len(facts), bool), np.zeros(len(facts), int)
    rules, pruned = program.matcher.rules, np.zeros(len(facts.type), bool)
    truncated = np.zeros(graph.document.max(initial=0) + 1, bool)
    contexts = program.context, program.imported_context
    for number in range(1, program.depth + 1):
        rule, subject, object, body, overflowed = program.matcher.match(facts, usable, most)
        truncated |= overflowed
        if denied or number > (program.learned_depth or number):
            is_early = np.append(first_round, 0)[body].max(axis=0) < (program.learned_depth or number)
            kept = is_early | rules.imported[rule]
            if denied:
                kept &= denied.including(subject, rules.head[rule], object)[1] >= len(denied)
            rule, subject, object, body = rule[kept], subject[kept], object[kept], body[:, kept]
        facts, head = facts.including(subject, rules.head[rule], object)
        del subject, object
        first_round = np.append(first_round, np.full(len(facts) - len(first_round), number))

        useful = np.flatnonzero(((facts.confidence[head] < 1) | stated_too) & (body != head).all(axis=0))
        key = head[useful] * len(rules) + rule[useful]
        order = np.argsort(key, kind="stable")
        kept = useful[order]
        choice = np.arange(len(kept)) if program.each_grounding else np.cumsum(run_starts(key[order])) - 1
        head, rule, body = head[kept], rule[kept], body[:, kept]
        network = Network(rules, number, facts, first_round, pruned, head, rule, body, choice, truncated, contexts)
        if number == program.depth:
            break

        before = np.append(usable, np.zeros(len(facts) - len(usable), bool))
        usable = before | _worth_feeding(network)
        if program.learned_depth:
            usable[head[rules.imported[rule]]] = True
        pruned = np.isin(facts.document, facts.document[facts.subject[~usable]])
        if np.array_equal(usable, before):
            break
    return replace(network, depth=program.depth, pruned=pruned | truncated[facts.document])


def _worth_feeding(network: Network) -> Bools:
    document, inferred = network.facts.document[network.facts.subject], network.first_round > 0
    probability = np.where(inferred, network.approximate(), 0)
    few = np.bincount(document, inferred)[document] <= MAX_UNPRUNED_FACTS
    limit = MAX_UNPRUNED_FACTS + _PREMISES_PER_STATED_FACT * np.bincount(document, ~inferred)[document]
    return np.asarray(few | ((probability >= MIN_PREMISE_PROBABILITY) & (ranks(document, probability) < limit)))
