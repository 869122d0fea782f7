"""Readable cut points."""

import numpy as np

from rulestream.rules.arrays import Floats

_POWERS = np.array([float(10**exponent) for exponent in range(23)])


def roundest(low: Floats, high: Floats) -> Floats:
    """For each pair, the number with the fewest digits from `low` up to, but not including, `high`."""
    coarsest = np.ceil(np.log10(np.maximum(np.maximum(abs(low), abs(high)), 1e-8)))
    places = np.arange(15)[:, None] - coarsest
    # Powers of ten are exact up to 22, and dividing by one rounds as a typed decimal does.
    up, down = (_POWERS[np.clip(exponent, 0, 22).astype(np.intp)] for exponent in (places, -places))
    scaled = (low / 2 + high / 2) * up / down
    rounded = np.stack([np.round(scaled) * down / up, np.floor(scaled) * down / up], axis=1).reshape(30, len(low))
    candidates = np.vstack([rounded, low])
    return np.asarray(candidates[((candidates >= low) & (candidates < high)).argmax(axis=0), np.arange(len(low))] + 0.0)


def roundest_times(low: Floats, high: Floats) -> Floats:
    """For each pair of times in seconds, the start of the longest calendar unit after `low` and up to `high`."""
    ends = np.array([(low + high + 1) // 2, high]).astype(np.int64).astype("datetime64[s]")
    units = ("Y", "M", "D", "h", "m", "s")
    candidates = np.vstack([ends.astype(f"datetime64[{unit}]").astype(ends.dtype) for unit in units]).astype(np.int64)
    return np.asarray(candidates[(candidates > low).argmax(axis=0), np.arange(len(low))], np.float64)
