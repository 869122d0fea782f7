"""Fitted weights: the chance that a head is true where the document leaves it out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rulestream.inference.context import SURE, Context
from rulestream.inference.documents import priors
from rulestream.inference.documents.cases import Cases, leave_one_out
from rulestream.inference.documents.corroboration import OtherDocuments
from rulestream.inference.documents.errors import with_error_model
from rulestream.inference.documents.evidence import Evidence
from rulestream.inference.documents.noisy_or import MAX_UNSURE, fit, greatest_weight
from rulestream.inference.documents.omissions import Omissions, documents_behind
from rulestream.inference.garbling import Garbling, seldom_many_to_many
from rulestream.inference.network import Network
from rulestream.inference.program import Program
from rulestream.inference.scores import binned
from rulestream.ontology.constraints import Constraints
from rulestream.rules.arrays import Floats
from rulestream.rules.relational.facts import Graph
from rulestream.rules.relational.matching import counted_in
from rulestream.rules.relational.rules import HornRules

MIN_CONFIDENCE = 0.003
MIN_WEIGHT = 0.002
SURE_WEIGHT = 0.999
NEARLY_SURE = 0.2
"""A weight within this of 1 is drawn towards 1, after a fit to reviews."""
DEEPEST = 3
DEPTH_GAIN, PROMISING_GAIN = 1.005, 1.04
"""A round costs time and exactness. It must raise held-out average precision by the first factor to be kept, and by
the second for another to be tried."""
ENOUGH_REVIEWS = 100
"""With fewer, the third that is held out is too small to choose the depth."""
_HELD_OUT_DOCUMENTS, _HIDDEN_SHARE = 300, 0.2


class Sample(NamedTuple):
    stream: Graph
    reviewed: Graph
    """Other documents of the window, which show only how many documents stand behind each rule."""
    share: float
    """The share of the window's documents that the two make up."""
    elsewhere: Callable[..., OtherDocuments]
    """What the window's other documents state of some facts on the entities of `stream`."""


def fitted(start: Program, sample: Sample, reviews: Evidence, depth: int | None) -> Program:
    """`start` has rules weighted by smoothed confidence. Without a `depth`, held-out evidence chooses it."""
    predicates = seldom_many_to_many(sample.stream)
    rules, stream = _without_garbled(start.rules, sample.stream, predicates)
    plausible = (rules.weight >= MIN_CONFIDENCE) & ~rules.redundant
    constraints = Constraints.learn(stream)
    context = Context(constraints, constraints.exception_rates, discounts_chains=True, seldom_many_to_many=predicates)
    counted = replace(start, rules=rules[plausible], depth=1, context=context)
    network, reviewed = leave_one_out(counted, stream), leave_one_out(counted, sample.reviewed)
    weight, documents = np.zeros(len(plausible)), np.zeros(len(plausible), np.int32)
    documents[plausible], effective = documents_behind([network, reviewed], sample.share)
    counted = replace(counted, rules=replace(counted.rules, documents=effective))

    omissions = Omissions.of(counted, network)
    if start.each_grounding:  # ProbLog's semantics, in which nothing else bears on a weight
        counted = replace(counted, context=Context())
    program = _from_stream(counted, network, omissions)
    if omissions.reads_like_text:
        share = priors.implicit_share(omissions.usual_share, len(rules.schema.predicates), int(reviews.complete.sum()))
        program = _with_implicit(program, share * priors.implicit_weight(counted.rules))
    if not depth and reviews.complete.sum() < ENOUGH_REVIEWS:
        # Facts hidden at random say nothing of what text leaves out.
        some = stream.where(stream.document[stream.subject] < _HELD_OUT_DOCUMENTS)
        depth = 1 if omissions.reads_like_text else _deepened(program, Evidence.by_hiding(some, _HIDDEN_SHARE)).depth
    program = _pruned(
        _from_reviews(program, reviews, depth) if reviews.can_teach else replace(program, depth=depth or 1)
    )
    if start.each_grounding:
        program = replace(program, context=Context(constraints, np.ones(len(constraints))))
    weight[plausible] = program.rules.weight
    program = replace(program, rules=replace(start.rules, weight=weight, documents=documents))
    return with_error_model(program, network, sample.elsewhere)


def _without_garbled(rules: HornRules, stream: Graph, predicates: tuple[str, ...]) -> tuple[HornRules, Graph]:
    """The rules and the stream, as if the documents that these predicates show to be garbled had not come."""
    is_garbled = Garbling.of(stream, predicates).reliability < 1
    if not is_garbled.any():
        return rules, stream
    own = counted_in(stream.within(is_garbled), rules)
    rules = rules.with_counts((rules.count - own.count).clip(0), (rules.body_count - own.body_count).clip(0))
    return rules, stream.within(~is_garbled)


def _from_stream(counted: Program, network: Network, omissions: Omissions) -> Program:
    """The weights under which the stated facts are likeliest, if the true ones went unstated at random.

    In a stream that reads like text, the surroundings would only show what tends to be stated, so they are left out.
    """
    rules, stated_odds = counted.rules, omissions.stated_odds
    is_stated = network.first_round == 0
    cases = Cases.of(
        counted, network, network.untruncated.astype(float), is_stated, surrounded=not omissions.reads_like_text
    )
    prior = priors.of_stream(rules, stated_odds[rules.head])
    program = _with_weights(counted, np.where(omissions.is_sure, SURE_WEIGHT, rules.weight.clip(max=MAX_UNSURE)))
    return fit(program, counted.context, cases, prior, stated_odds)


def _with_implicit(program: Program, implicit: Floats) -> Program:
    weight, greatest = program.rules.weight, greatest_weight(program.rules.documents)
    either = (weight + (1 - weight) * implicit * greatest).clip(max=greatest)
    return _with_weights(program, np.where(weight >= SURE, weight, either))


def _from_reviews(start: Program, reviews: Evidence, depth: int | None) -> Program:
    """A fit to two thirds of the reviews shows the depth and the calibration, and feeds the fit to all of them."""
    prior = priors.of_reviews(start.rules, start.rules.weight / greatest_weight(start.rules.documents))

    def refitted(program: Program, evidence: Evidence, completed: Cases) -> Program:
        """The fit sees the inferred facts that this program would feed it."""
        cases, weight = evidence.cases(program).joined(completed), start.rules.weight
        program = _with_weights(program, np.where(cases.refute(), weight.clip(max=MAX_UNSURE), weight))
        return _sharpened(fit(program, start.context, cases, prior))

    third = np.arange(len(reviews.complete)) % 3 == 0
    held_out, training = reviews.within(third), reviews.within(~third)
    trained = partial(refitted, evidence=training, completed=training.completed_cases(start))
    program = trained(start)
    if depth is None:
        program = _deepened(program, held_out, trained)
    elif depth > 1:
        program = trained(replace(program, depth=depth))
    calibration = binned(*held_out.outcomes(program)) if training.can_teach else ()
    return replace(refitted(program, reviews, reviews.completed_cases(start)), calibration=calibration)


def _sharpened(program: Program) -> Program:
    """Many rules are true by definition, and a normal prior holds them short of 1, where held-out reviews put them."""
    weight = program.rules.weight
    return _with_weights(program, np.maximum(weight, (1 - (1 - weight) ** 2 / NEARLY_SURE).clip(max=MAX_UNSURE)))


def _deepened(program: Program, held_out: Evidence, refitted: Callable[[Program], Program] | None = None) -> Program:
    """Weights are fitted again for the second round, which is the first with chains, and then serve any depth."""
    score = held_out.score(_pruned(program))
    for depth in range(2, DEEPEST + 1):
        deeper = replace(program, depth=depth)
        deeper = refitted(deeper) if refitted and program.depth == 1 else deeper
        deeper_score = held_out.score(_pruned(deeper))
        if deeper_score <= PROMISING_GAIN * score:
            return deeper if deeper_score > DEPTH_GAIN * score else program
        program, score = deeper, deeper_score
    return program


def _with_weights(program: Program, weight: Floats) -> Program:
    return replace(program, rules=replace(program.rules, weight=weight))


def _pruned(program: Program) -> Program:
    """Rounded, so that the last bits of a sum, which vary between processors, do not show."""
    weight, context = program.rules.weight, program.context
    context = replace(context, penalties=context.penalties.round(6), effects=context.effects.rounded())
    return _with_weights(replace(program, context=context), np.where(weight < MIN_WEIGHT, 0, weight.round(6)))
