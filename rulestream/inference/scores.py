"""How well probabilities find the facts that are missing."""

from typing import NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Floats

SCORED_FROM = 0.01


class Bin(NamedTuple):
    probability: float
    observed: float
    size: int


def binned(probability: Floats, true: Bools, times: Floats | None = None) -> tuple[Bin, ...]:
    """For each tenth of the scale that has any facts: their mean probability, and the share that is true."""
    tenth = np.minimum(probability * 10, 9).astype(int)
    counted = (probability >= SCORED_FROM) * (1.0 if times is None else times)
    sums = (np.bincount(tenth, counted * column).tolist() for column in (probability, true, 1))
    return tuple(Bin(total / size, hits / size, round(size)) for total, hits, size in zip(*sums, strict=True) if size)


def ranked(probability: Floats, true: Bools) -> tuple[Floats, Bools]:
    """Most probable first. Ties fall at random, so the order of the input earns nothing."""
    order = np.lexsort((np.random.default_rng(0).random(len(true)), -probability))
    return probability[order], true[order]


def average_precision(probability: Floats, true: Bools, missing: int) -> float:
    _, hits = ranked(probability, true)
    return float((np.arange(1, hits.sum() + 1) / (np.flatnonzero(hits) + 1)).sum() / max(missing, 1))


def rank_scores(ranks: Floats) -> dict[str, float]:
    """An answer that was not given has an infinite rank."""
    return {"mrr": (1 / ranks).mean().item()} | {f"hits_at_{k}": (ranks <= k).mean().item() for k in (1, 3, 10)}
