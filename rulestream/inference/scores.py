"""How well probabilities find the facts that are missing."""

import numpy as np

from rulestream.rules.arrays import Bools, Floats


def ranked(probability: Floats, true: Bools) -> tuple[Floats, Bools]:
    """Most probable first. Ties fall at random, so the order of the input earns nothing."""
    order = np.lexsort((np.random.default_rng(0).random(len(true)), -probability))
    return probability[order], true[order]


def average_precision(probability: Floats, true: Bools, missing: int) -> float:
    _, hits = ranked(probability, true)
    return float((np.arange(1, hits.sum() + 1) / (np.flatnonzero(hits) + 1)).sum() / max(missing, 1))
