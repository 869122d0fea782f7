"""The most probable answers to one question. Only those that may be among them are worked out in full."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulestream.inference.graph.asking import Asker, Reached
from rulestream.inference.graph.grounding import network_of
from rulestream.inference.marginals import Marginals
from rulestream.inference.proofs import Prover, Reason
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.graph.workers import slices

AT_ONCE = 200
EXACT_GROUNDINGS = 60
"""An answer with more than this, on uncertain facts, is estimated."""


class Best(NamedTuple):
    """Most probable first."""

    ends: Ints
    probability: Floats
    exact: Bools
    stated: Bools
    total: int
    """How many reach the floor. Over uncertain facts and under a limit, only those worked out are counted."""
    below: float
    """The highest probability that does not."""


def best(
    asker: Asker,
    entity: int,
    step: int,
    reached: Reached,
    wanted: Bools,
    floor: float,
    limit: int | None,
) -> Best:
    places = np.flatnonzero(wanted)
    probability = reached.bound[places]
    exact = reached.stated[places] | reached.is_whole
    if not asker.base.is_plain:  # then these are upper bounds
        order, done = np.argsort(-probability, kind="stable"), 0
        while done < len(order) and (
            not done or probability[order[done]] >= _bar(probability[order[:done]], floor, limit)
        ):
            some = order[done : done + min(AT_ONCE, max(done, limit or AT_ONCE))]
            probability[some], exact[some] = _marginals(asker, entity, step, reached, places[some])
            done += len(some)
        probability[order[done:]] = 0
    enough = (probability >= floor) & (probability > 0)
    top = np.flatnonzero(enough & (probability >= _bar(probability, floor, limit)))
    top = top[np.lexsort((reached.ends[places[top]], -probability[top]))[:limit]]
    places, total, below = places[top], np.count_nonzero(enough), probability.max(initial=0, where=~enough)
    return Best(reached.ends[places], probability[top], exact[top], reached.stated[places], int(total), float(below))


def proofs(asker: Asker, entity: int, step: int, ends: list[int]) -> Iterator[list[Reason]]:
    """For each of some answers to one question."""
    reached = asker.reach(entity, step)
    order = np.argsort(reached.ends)
    places = order[np.searchsorted(reached.ends[order], ends)]
    for part in slices(len(places), AT_ONCE):
        network, facts = network_of(asker, entity, step, reached, places[part])
        prover = Prover(network, Marginals(network))
        yield from ([] if network.facts.confidence[fact] == 1 else prover.because(fact) for fact in facts)


def _bar(probability: Floats, floor: float, limit: int | None) -> float:
    """What an answer needs, to be among these."""
    return max(floor, np.partition(probability, -limit).item(-limit)) if limit and len(probability) >= limit else floor


def _marginals(asker: Asker, entity: int, step: int, reached: Reached, places: Ints) -> tuple[Floats, Bools]:
    network, facts = network_of(asker, entity, step, reached, places)
    marginals = Marginals(network)
    marginals.make_exact(facts[marginals.uncertain_groundings[facts] <= EXACT_GROUNDINGS])
    return marginals.probability[facts].round(12), marginals.exact[facts]
