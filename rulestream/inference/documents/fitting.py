"""Fitted weights: the chance that a head is true where the document leaves it out."""

from dataclasses import replace

import numpy as np

from rulestream.inference.documents import priors
from rulestream.inference.documents.evidence import Evidence
from rulestream.inference.documents.noisy_or import Cases, fit
from rulestream.inference.program import Program
from rulestream.inference.scores import binned
from rulestream.rules.arrays import Floats
from rulestream.rules.relational.facts import Graph
from rulestream.rules.relational.rules import HornRules

MIN_CONFIDENCE = 0.003
MIN_STREAM_CONFIDENCE = 0.02
"""Weaker rules make most of the groundings, and only reviews can show that one of them matters."""
MIN_WEIGHT = 0.002
NEARLY_SURE = 0.2
DEEPEST = 3
DEPTH_GAIN = 1.04
"""A further round must raise held-out average precision by this factor, as it costs time and exactness."""
ENOUGH_REVIEWS = 100
"""With fewer, the third that is held out is too small to choose the depth."""
_HELD_OUT_DOCUMENTS = 300
_MAX_RULE_INFLUENCE = 3


def fitted(start: Program, sample: Graph, reviews: Evidence, depth: int | None) -> Program:
    """`start` has rules weighted by smoothed confidence. Without a `depth`, held-out evidence chooses it."""
    plausible = start.rules.weight >= MIN_CONFIDENCE
    rules = start.rules[plausible]
    counted = replace(start, rules=rules, depth=1)
    program = _with_weights(counted, _from_stream(counted, sample))
    if depth is None and reviews.complete.sum() < ENOUGH_REVIEWS:
        hidden = Evidence.by_hiding(sample.where(sample.document[sample.subject] < _HELD_OUT_DOCUMENTS), 0.2)
        depth = _best_depth(_pruned(program), hidden)
    third = np.arange(len(reviews.complete)) % 3 == 0
    held_out, training = reviews.within(third), reviews.within(~third)
    depth = depth or _best_depth(program, held_out, training)
    if len(training.stated):
        start = replace(start, calibration=binned(*held_out.outcomes(_from_reviews(program, training, depth))))
    if len(reviews.stated):
        program = _from_reviews(program, reviews, depth)
    weight = np.zeros(len(start.rules))
    weight[plausible] = _pruned(program).rules.weight
    return replace(_with_weights(start, weight), depth=depth)


def stated_share(rules: HornRules) -> float:
    """How often a true fact is stated. The surest rules are taken to be always true, so their confidence tells."""
    trials = rules.body_count + 9
    centre = (rules.count + 4.5) / trials
    surest = np.argsort(3 * np.sqrt(centre * (1 - centre) / trials) - centre, kind="stable")[:20]
    count, body_count = rules.count[surest], rules.body_count[surest]
    # One giant document can give a rule more bodies than the stream gives all the others.
    influence = np.minimum(1, _MAX_RULE_INFLUENCE * np.median(body_count) / body_count) if len(surest) else 1
    return float(np.clip((influence * count).sum() / ((influence * body_count).sum() + 2), 0.5, 0.98))


def _from_stream(counted: Program, sample: Graph) -> Floats:
    """Fit what is true from what is stated, work out which unstated facts are true, and fit to those."""
    seen, strong = stated_share(counted.rules), counted.rules.weight >= MIN_STREAM_CONFIDENCE
    rules, at_random = counted.rules[strong], np.zeros(len(strong))
    cases = Cases.of_statements(replace(counted, rules=rules), sample)
    truth = fit(cases, priors.of_truth(rules), seen)
    prior = priors.of_omissions(rules, truth * (1 - seen) / (1 - seen * truth), precision=0.2)
    at_random[strong] = fit(cases.unstated(cases.predicted(truth), seen), prior)
    # Where the surest heads are nearly always stated, what is missing is not missing at random.
    implicit = np.interp(seen, [0.8, 0.95], [0, 1]) * priors.implicit_weight(counted.rules)
    return np.clip(at_random + (1 - at_random) * implicit, 1e-6, 1)


def _from_reviews(program: Program, reviews: Evidence, depth: int) -> Program:
    """Each fit sees the inferred facts that the one before would feed it."""
    prior = priors.of_omissions(program.rules, program.rules.weight)
    for rounds in sorted({1, min(depth, 2), depth}):
        program = replace(program, depth=rounds)
        program = _with_weights(program, fit(reviews.cases(program), prior))
    # Many rules are true by definition, and a normal prior holds them short of 1, where held-out reviews put them.
    failure = 1 - program.rules.weight
    return _with_weights(program, 1 - np.minimum(failure, failure**2 / NEARLY_SURE))


def _best_depth(program: Program, held_out: Evidence, training: Evidence | None = None) -> int:
    def score(depth: int) -> float:
        return held_out.score(_from_reviews(program, training, depth) if training else replace(program, depth=depth))

    depth, best = 1, score(1)
    while depth < DEEPEST and (deeper := score(depth + 1)) > DEPTH_GAIN * best:
        depth, best = depth + 1, deeper
    return depth


def _with_weights(program: Program, weight: Floats) -> Program:
    return replace(program, rules=replace(program.rules, weight=weight))


def _pruned(program: Program) -> Program:
    """Rounded, so that the last bits of a sum, which vary between processors, do not show."""
    weight = program.rules.weight
    return _with_weights(program, np.where(weight < MIN_WEIGHT, 0, weight.round(6)))
