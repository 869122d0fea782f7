"""Estimated probabilities, from running the rules in many possible worlds at once, a bit for each world."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rulestream.inference.doubts import Doubts
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.keys import distinct, ranks, run_starts

WORLDS = 1024
MARGIN = 5 / WORLDS**0.5
"""An estimate of p is all but sure to be within this times the root of p."""

_SHUFFLES, _BYTES, _BLOCK = 61, WORLDS // 8, 1 << 16


def sampled_probabilities(doubts: Doubts) -> Floats:
    facts = len(doubts.stated)
    coin, choice = distinct(doubts.choice)
    # Variables are numbered within their document, so that its worlds are the same in any batch.
    document = np.concatenate([doubts.document, doubts.document, doubts.document[doubts.head[coin]]])
    stated_seed, direct_seed, seed = np.split(ranks(document, np.zeros(len(document))), [facts, 2 * facts])
    # Worlds are kept for every premise, and for other facts only while they are worked out.
    premises = np.unique(doubts.body[doubts.body != NONE])
    body = np.where(doubts.body == NONE, NONE, np.searchsorted(premises, doubts.body))

    def alone(some: Ints) -> Ints:
        return np.asarray(_draw(doubts.stated[some], stated_seed[some]) | _draw(doubts.direct[some], direct_seed[some]))

    def given(some: Ints, before: Ints) -> Ints:
        """The worlds in which a grounding gives each of these facts."""
        holds, (place, row) = np.zeros((len(some), WORLDS // 64), np.uint64), doubts.groundings.join(some)
        for start in range(0, len(row), _BLOCK):
            places, rows = place[start : start + _BLOCK], row[start : start + _BLOCK]
            fires = _draw(doubts.weight[rows], seed[choice[rows]])
            for premise in body[:, rows]:
                fires &= before[premise]
            firsts = np.flatnonzero(run_starts(places))
            holds[places[firsts]] |= np.bitwise_or.reduceat(fires, firsts)
        return holds

    always = _draw(np.ones(1), np.zeros(1, int))
    before = np.vstack([_draw(doubts.stated[premises], stated_seed[premises]), always])
    for _ in range(doubts.depth - 1):
        holds = np.vstack([*(alone(some) | given(some, before) for some in _blocks(premises)), always])
        if np.array_equal(holds, before):
            break
        before = holds
    # Only the doubtful part is estimated: its share of the worlds in which nothing else gives the fact.
    share = np.zeros(facts)
    for some in _blocks(np.flatnonzero(doubts.groundings.sizes)):
        left = ~alone(some)
        worlds, of = (np.bitwise_count(bits).sum(axis=1) for bits in (given(some, before) & left, left))
        share[some] = worlds / np.maximum(of, 1)
    return np.asarray(doubts.alone + (1 - doubts.alone) * share)


def _blocks(facts: Ints) -> list[Ints]:
    return np.split(facts, range(_BLOCK, len(facts), _BLOCK))


def _draw(chance: Floats, seed: Ints) -> Ints:
    """For each variable, the worlds in which it is true: just the right number, at places that its seed picks."""
    return np.asarray(
        _patterns()[np.rint(chance * WORLDS).astype(int), seed % _SHUFFLES, seed % _BYTES].view(np.uint64)
    )


@cache
def _patterns() -> Ints:
    """By number of true worlds, shuffle and rotation."""
    order = np.random.default_rng(0).permuted(np.tile(np.arange(WORLDS, dtype=np.int16), (_SHUFFLES, 1)), axis=1)
    packed = np.stack([np.packbits(order < true, axis=1) for true in range(WORLDS + 1)])
    return sliding_window_view(np.tile(packed, 2), _BYTES, axis=2)
