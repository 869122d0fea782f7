"""The most probable answers to one question. Only those that may be among them are worked out in full."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulestream.inference.graph.engine import Candidates, QueryEngine
from rulestream.inference.graph.grounding import network_of
from rulestream.inference.marginals import Marginals
from rulestream.inference.proofs import Prover, Reason, objections
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.graph.edges import forwards_of, packed, unpacked
from rulestream.rules.relational.graph.workers import slices

BATCH_SIZE = 200
EXACT_GROUNDINGS = 60
"""An answer with more than this, on uncertain facts, is estimated."""


class TopAnswers(NamedTuple):
    """The answers to one question, the most probable first."""

    ends: Ints
    probability: Floats
    conditional: Floats
    exact: Bools
    stated: Bools
    total: int
    """How many are probable enough. Over uncertain facts and under a limit, only those worked out are counted."""
    below: float
    """The highest probability that is not."""


def top_answers(
    engine: QueryEngine, candidates: Candidates, wanted: Bools, least: float, limit: int | None
) -> TopAnswers:
    places = np.flatnonzero(wanted)
    probability = candidates.bound[places]
    exact = candidates.stated[places] | candidates.is_complete
    if not engine.knowledge.is_certain:  # then these are upper bounds
        order, done = np.argsort(-probability, kind="stable"), 0
        while done < len(order):
            if done and probability[order[done]] < _threshold(probability[order[:done]], least, limit):
                break
            some = order[done : done + min(BATCH_SIZE, max(done, limit or BATCH_SIZE))]
            probability[some], exact[some] = _marginals(engine, candidates, places[some])
            done += len(some)
        probability[order[done:]] = 0
    enough = (probability >= least) & (probability > 0)
    top = np.flatnonzero(enough & (probability >= _threshold(probability, least, limit)))
    top = top[np.lexsort((candidates.ends[places[top]], -probability[top]))[:limit]]
    places, total, below = places[top], int(enough.sum()), float(probability.max(initial=0, where=~enough))
    # A fact that is true and not stated is an answer that the graph lacks, so that condition cannot lower its chance.
    conditional = np.maximum(probabilities(engine, candidates.conditional, places)[0], probability[top])
    ends, stated = candidates.ends[places], candidates.stated[places]
    return TopAnswers(ends, probability[top], conditional, exact[top], stated, total, below)


def probabilities(engine: QueryEngine, candidates: Candidates, places: Ints) -> tuple[Floats, Bools]:
    """The probability of each of these candidates, and whether it is exact."""
    if engine.knowledge.is_certain or not len(places):
        return candidates.bound[places], candidates.stated[places] | candidates.is_complete
    parts = [_marginals(engine, candidates, places[part]) for part in slices(len(places), BATCH_SIZE)]
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def reasons(engine: QueryEngine, candidates: Candidates, places: Ints) -> Iterator[list[Reason]]:
    """For each of these candidates, the rules that speak for it and then the constraints that speak against it."""
    known, size = engine.knowledge, len(places)
    asked = np.full(size, candidates.entity), np.full(size, candidates.step), candidates.ends[places]
    subject, step, object = unpacked(forwards_of(packed(*asked)))
    against = objections(known.constraints, known.stated, known.checker.violations(subject, step // 2, object))
    for part in slices(size, BATCH_SIZE):
        network, facts = network_of(engine, candidates, places[part])
        prover = Prover(network, Marginals(network))
        yield from (prover.because(fact) + against.get(place, []) for place, fact in enumerate(facts, part.start))


def _threshold(probability: Floats, least: float, limit: int | None) -> float:
    """The probability that an answer needs, to be among these."""
    return max(least, np.partition(probability, -limit).item(-limit)) if limit and len(probability) >= limit else least


def _marginals(engine: QueryEngine, candidates: Candidates, places: Ints) -> tuple[Floats, Bools]:
    network, facts = network_of(engine, candidates, places)
    marginals = Marginals(network)
    marginals.make_exact(facts[marginals.uncertain_groundings[facts] <= EXACT_GROUNDINGS])
    return marginals.probability[facts].round(12), marginals.exact[facts]
