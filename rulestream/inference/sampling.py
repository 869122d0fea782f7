"""Estimated probabilities, by Monte Carlo: the rules run in many sampled possible worlds at once, a bit for each."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rulestream.inference.reduction import ReducedNetwork
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.keys import distinct, ranks, run_starts

SAMPLES = 1024
ERROR_BOUND = 5 / SAMPLES**0.5
"""An estimate of p is all but sure to be within this times the root of p."""

_SHUFFLES, _BYTES, _BLOCK = 61, SAMPLES // 8, 1 << 16


def sampled_probabilities(reduced: ReducedNetwork) -> Floats:
    facts = len(reduced.stated)
    example, choice = distinct(reduced.choice)
    # Variables are numbered within their document, so that its worlds are the same in any batch.
    document = np.concatenate([reduced.document, reduced.document, reduced.document[reduced.head[example]]])
    stated_seed, direct_seed, seed = np.split(ranks(document, np.zeros(len(document))), [facts, 2 * facts])
    # Worlds are kept for every premise, and for other facts only while they are worked out.
    premises = np.unique(reduced.body[reduced.body != NONE])
    body = np.where(reduced.body == NONE, NONE, np.searchsorted(premises, reduced.body))

    def base(some: Ints) -> Ints:
        return _draw(reduced.stated[some], stated_seed[some]) | _draw(reduced.direct[some], direct_seed[some])

    def derived(some: Ints, before: Ints) -> Ints:
        """The worlds in which a grounding gives each of these facts."""
        holds, (place, row) = np.zeros((len(some), SAMPLES // 64), np.uint64), reduced.groundings.join(some)
        for start in range(0, len(row), _BLOCK):
            places, rows = place[start : start + _BLOCK], row[start : start + _BLOCK]
            fires = _draw(reduced.weight[rows], seed[choice[rows]])
            for premise in body[:, rows]:
                fires &= before[premise]
            firsts = np.flatnonzero(run_starts(places))
            holds[places[firsts]] |= np.bitwise_or.reduceat(fires, firsts)
        return holds

    always = _draw(np.ones(1), np.zeros(1, int))
    before = np.vstack([_draw(reduced.stated[premises], stated_seed[premises]), always])
    for _ in range(reduced.depth - 1):
        holds = np.vstack([*(base(some) | derived(some, before) for some in _blocks(premises)), always])
        if np.array_equal(holds, before):
            break
        before = holds
    # Only the uncertain part is estimated: its share of the worlds in which nothing else gives the fact.
    share = np.zeros(facts)
    for some in _blocks(np.flatnonzero(reduced.groundings.sizes)):
        left = ~base(some)
        hits = np.bitwise_count(derived(some, before) & left).sum(axis=1)
        share[some] = hits / np.maximum(np.bitwise_count(left).sum(axis=1), 1)
    return np.asarray(reduced.base_probability + (1 - reduced.base_probability) * share)


def _blocks(facts: Ints) -> list[Ints]:
    return np.split(facts, range(_BLOCK, len(facts), _BLOCK))


def _draw(chance: Floats, seed: Ints) -> Ints:
    """For each variable, the worlds in which it is true: just the right number, at places that its seed picks."""
    true_worlds = np.rint(chance * SAMPLES).astype(int)
    return np.asarray(_patterns()[true_worlds, seed % _SHUFFLES, seed % _BYTES].view(np.uint64))


@cache
def _patterns() -> Ints:
    """Bitmaps of worlds, indexed by the number of true ones, a shuffle and a rotation."""
    order = np.random.default_rng(0).permuted(np.tile(np.arange(SAMPLES, dtype=np.int16), (_SHUFFLES, 1)), axis=1)
    packed = np.stack([np.packbits(order < true, axis=1) for true in range(SAMPLES + 1)])
    return sliding_window_view(np.tile(packed, 2), _BYTES, axis=2)
