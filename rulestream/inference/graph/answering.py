"""The most probable answers to one question. Only those that may be among them are worked out in full."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulestream.inference.graph.engine import Candidates, QueryEngine
from rulestream.inference.graph.grounding import network_of
from rulestream.inference.marginals import Marginals
from rulestream.inference.proofs import Prover, Reason
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.graph.workers import slices

BATCH_SIZE = 200
EXACT_GROUNDINGS = 60
"""An answer with more than this, on uncertain facts, is estimated."""


class TopAnswers(NamedTuple):
    """The answers to one question, the most probable first."""

    ends: Ints
    probability: Floats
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
    return TopAnswers(candidates.ends[places], probability[top], exact[top], candidates.stated[places], total, below)


def proofs(engine: QueryEngine, entity: int, step: int, ends: list[int]) -> Iterator[list[Reason]]:
    """The reasons for each of some answers to one question."""
    candidates = engine.candidates(entity, step)
    order = np.argsort(candidates.ends)
    places = order[np.searchsorted(candidates.ends[order], ends)]
    for part in slices(len(places), BATCH_SIZE):
        network, facts = network_of(engine, candidates, places[part])
        prover = Prover(network, Marginals(network))
        yield from ([] if network.facts.confidence[fact] == 1 else prover.because(fact) for fact in facts)


def _threshold(probability: Floats, least: float, limit: int | None) -> float:
    """The probability that an answer needs, to be among these."""
    return max(least, np.partition(probability, -limit).item(-limit)) if limit and len(probability) >= limit else least


def _marginals(engine: QueryEngine, candidates: Candidates, places: Ints) -> tuple[Floats, Bools]:
    network, facts = network_of(engine, candidates, places)
    marginals = Marginals(network)
    marginals.make_exact(facts[marginals.uncertain_groundings[facts] <= EXACT_GROUNDINGS])
    return marginals.probability[facts].round(12), marginals.exact[facts]
