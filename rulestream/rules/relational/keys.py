"""Grouping and joining rows of integers, by sorting."""

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints


def key_of(*columns: Ints) -> Ints:
    """One integer a row, in the rows' own order. Values start at -1."""
    key, size = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        radix = int(column.max(initial=0)) + 2
        if size * radix >= 2**63:
            key, size = np.unique(key, return_inverse=True)[1], len(key)
        key *= radix
        key += column
        key += 1
        size *= radix
    return key


def run_starts(ordered: Ints) -> Bools:
    starts = np.ones(len(ordered), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return starts


def distinct(*columns: Ints) -> tuple[Ints, Ints]:
    """A row of each group of equal rows, in sorted order, and the number of each row's group."""
    key = key_of(*columns)
    order = np.argsort(key)
    starts = run_starts(key[order])
    group = np.empty(len(key), np.int64)
    group[order] = np.cumsum(starts) - 1
    return order[starts], group


def find(ordered: Ints, wanted: Ints) -> Ints:
    """The place of each wanted value among sorted ones, or -1."""
    if not len(ordered):
        return np.full(len(wanted), -1)
    place = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return np.where(ordered[place] == wanted, place, -1)


def signature(numbers: Ints) -> Ints:
    """A bit for each number, which others share, and none for -1. Sets of these rule out matches cheaply."""
    return np.left_shift(numbers >= 0, numbers % 62, dtype=np.int64)


def greatest(values: Ints, least: int, most: int) -> Ints:
    """The places, in order, of at most so many of the values that reach `least`."""
    enough = np.flatnonzero(values >= least)
    return np.sort(enough[np.argsort(-values[enough], kind="stable")[:most]])


def maximum_of(group: Ints, values: Floats, groups: int) -> Floats:
    """The greatest value in each group, or 0."""
    maximum = np.zeros(groups)
    np.maximum.at(maximum, group, values)
    return maximum


def ranks(group: Ints, score: Floats | Ints) -> Ints:
    """Each row's place in its group, from 0 for the highest score. Ties keep their order."""
    order = np.lexsort((-score, group))
    place = np.arange(len(order))
    rank = np.empty_like(place)
    rank[order] = place - np.maximum.accumulate(np.where(run_starts(group[order]), place, 0))
    return rank
