"""How well probabilities find the facts that are missing."""

from typing import NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Floats

SCORED_FROM = 0.01


class Bin(NamedTuple):
    probability: float
    observed: float
    size: int


def binned(probability: Floats, true: Bools) -> tuple[Bin, ...]:
    """For each tenth of the scale that has any facts: their mean probability, and the share that is true."""
    tenth = np.where(probability >= SCORED_FROM, np.minimum(probability * 10, 9).astype(int), -1)
    members = (tenth == place for place in range(10))
    return tuple(Bin(probability[m].mean().item(), true[m].mean().item(), int(m.sum())) for m in members if m.any())


def ranked(probability: Floats, true: Bools) -> tuple[Floats, Bools]:
    """Most probable first. Ties fall at random, so the order of the input earns nothing."""
    order = np.lexsort((np.random.default_rng(0).random(len(true)), -probability))
    return probability[order], true[order]


def average_precision(probability: Floats, true: Bools, missing: int) -> float:
    _, hits = ranked(probability, true)
    return float((np.arange(1, hits.sum() + 1) / (np.flatnonzero(hits) + 1)).sum() / max(missing, 1))
