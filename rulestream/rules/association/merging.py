"""The exact frequent itemsets of several shards together, from each one's own and a recount of the doubtful."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.rules.association.itemsets import EMPTY, Itemsets

Recount = Callable[[list[list[list[str]]]], list[Ints]]
"""Given some sets of names for each shard, how many of that shard's baskets hold each."""


def local_thresholds(threshold: int, sizes: Sequence[int]) -> list[int]:
    """An itemset that is below these on every shard is below `threshold` in all."""
    return [(threshold - 1) * size // max(sum(sizes), 1) + 1 for size in sizes]


def merge(shards: Sequence[Itemsets], asked: int, most: int, recount: Recount) -> Itemsets:
    """Exact from the count `asked`, or from a higher one if the itemset limit raised a shard's or the whole's."""
    threshold = max(asked, 1 + sum(shard.min_count - 1 for shard in shards))
    union, places = _union(shards)
    known = np.zeros((len(shards), len(union.counts)), np.bool_)
    counts, at_most = np.zeros((2, len(union.counts)), np.int64)
    for shard, place, has in zip(shards, places, known, strict=True):
        has[place] = True
        counts[place] += shard.counts
        at_most += ~has * (shard.min_count - 1)
    doubtful = [np.flatnonzero(~has & (counts + at_most >= threshold)) for has in known]
    for itemsets, found in zip(doubtful, recount(list(map(union.names_of, doubtful))), strict=True):
        counts[itemsets] += found
    if np.count_nonzero(counts[1:] >= threshold) > most:
        threshold = int(np.partition(counts[1:], -most - 1)[-most - 1]) + 1
    kept = counts >= threshold
    kept[EMPTY] = True
    return replace(union, counts=counts, min_count=threshold, limited=threshold > asked).keep(kept)


def _union(shards: Sequence[Itemsets]) -> tuple[Itemsets, list[Ints]]:
    """Every itemset of any shard, matched by name, and where each shard's are among them."""
    names = sorted({name for shard in shards for name in shard.singles})
    numbers = {name: number for number, name in enumerate(names)}
    members = []
    for shard in shards:
        renumbered = np.zeros(len(shard.counts), np.int64)
        renumbered[list(shard.singles.values())] = [numbers[name] for name in shard.singles]
        owners = np.repeat(np.arange(len(shard.counts)), shard.sizes) * len(names)
        members.append(np.sort(owners + renumbered[shard.lattice.members]) - owners)

    # Each round takes every itemset from its first so many items, in order of name, to one more.
    places: list[Ints] = [np.zeros(len(shard.counts), np.int64) for shard in shards]
    keys = [np.zeros(1, np.int64)]
    for length in range(max(shard.sizes.max() for shard in shards)):
        longer = [np.flatnonzero(shard.sizes > length) for shard in shards]
        grown = [
            place[rows] * len(names) + items[shard.lattice.offsets[rows] + length]
            for shard, place, items, rows in zip(shards, places, members, longer, strict=True)
        ]
        first, level = sum(map(len, keys)), np.unique(np.concatenate(grown))
        for place, rows, key in zip(places, longer, grown, strict=True):
            place[rows] = first + np.searchsorted(level, key)
        keys.append(level)
    parents, items = (part.astype(np.int32) for part in np.divmod(np.concatenate(keys), max(len(names), 1)))
    nested = sorted({tuple(pair) for shard in shards for pair in shard.nested})
    return Itemsets(parents, items, np.zeros(len(parents), np.int64), names, min_count=1, nested=nested), places
