"""Estimated probabilities, from running the rules in many possible worlds at once, a bit for each world."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rulestream.inference.doubts import Doubts
from rulestream.rules.arrays import Floats, Ints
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
    stated = _draw(doubts.stated, stated_seed)
    alone = stated | _draw(doubts.direct, direct_seed)

    holds, always = stated, _draw(np.ones(1), np.zeros(1, int))
    for _ in range(doubts.depth):
        before, holds = np.vstack([holds, always]), alone.copy()
        for start in range(0, len(doubts.head), _BLOCK):
            block = slice(start, start + _BLOCK)
            fires = _draw(doubts.weight[block], seed[choice[block]])
            for premise in doubts.body[:, block]:
                fires &= before[premise]
            firsts = np.flatnonzero(run_starts(doubts.head[block]))
            holds[doubts.head[block][firsts]] |= np.bitwise_or.reduceat(fires, firsts)
        if np.array_equal(holds, before[:-1]):
            break
    # Only the doubtful part is estimated: its share of the worlds in which nothing else gives the fact.
    share = np.bitwise_count(holds & ~alone).sum(axis=1) / np.maximum(np.bitwise_count(~alone).sum(axis=1), 1)
    return np.asarray(doubts.alone + (1 - doubts.alone) * share)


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
