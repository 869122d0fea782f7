"""Sorting by one key is many times faster than by several, so further keys are compared only where that one ties."""

from typing import Any

import numpy as np

from rulestream.rules.arrays import Ints


def tied(ordered: Any) -> Ints:
    """The places of the sorted values that equal a neighbour."""
    is_tied = np.zeros(len(ordered), np.bool_)
    is_tied[1:] = ordered[1:] == ordered[:-1]
    is_tied[:-1] |= is_tied[1:]
    return np.flatnonzero(is_tied)
