"""Readable cut points."""

import numpy as np

from rulestream.rules.arrays import Floats


def roundest(low: Floats, high: Floats) -> Floats:
    """For each pair, the number with the fewest digits from `low` up to, but not including, `high`."""
    best, middle = low.astype(np.float64), low / 2 + high / 2
    coarsest = np.ceil(np.log10(np.maximum(np.maximum(abs(low), abs(high)), 1e-8)))
    for digits in range(14, -1, -1):
        # Powers of ten are exact up to 22, and dividing by one rounds as a typed decimal does.
        up, down = 10.0 ** np.clip(digits - coarsest, 0, 22), 10.0 ** np.clip(coarsest - digits, 0, 22)
        for to_whole in (np.floor, np.round):
            rounded = to_whole(middle * up / down) * down / up
            best = np.where((rounded >= low) & (rounded < high), rounded, best)
    return best + 0.0
