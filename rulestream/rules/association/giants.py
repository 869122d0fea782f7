"""Giant baskets. Five equal ones of 300 items make 4.5 million itemsets frequent, none of which tells anything.

Where they cost too much, the frequent itemsets are those of the other baskets, with the giants added to the counts.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulestream.rules.arrays import Ints, with_room
from rulestream.rules.association.counter import ItemsetCounter
from rulestream.rules.association.itemsets import EMPTY, Itemsets
from rulestream.rules.association.limits import Limits
from rulestream.rules.association.log import BasketLog
from rulestream.rules.association.mining import has_more
from rulestream.rules.jit import borrowing_kernel

LEAST_SIZE, TIMES_TYPICAL = 100, 4
"""A giant has more than so many items, and more than so many times the typical number."""
FEW = 400
"""So many giants are few, even in a window that has hardly more baskets."""
ITEMSETS_IN_ALL, ITEMSETS_EACH = 100_000, 10_000
"""By themselves giants may make so many itemsets frequent, whichever is more."""
PAIRS_IN_ALL, PAIRS_EACH = 200_000_000, 1_000_000
"""And they may hold so many pairs of frequent items, which mining has to count."""


def frequent_itemsets(counter: ItemsetCounter, names: Sequence[str]) -> Itemsets:
    """The counter's itemsets, unless giant baskets are too costly or make the itemset limit raise the threshold."""
    log, limits = counter.log, counter.limits
    large = counter.by_size.at_most_larger_than(LEAST_SIZE)
    if large < limits.threshold(log.live) and not ((itemsets := counter.itemsets(names)).limited and large):
        return itemsets  # so few make nothing frequent by themselves
    live = log.oldest(log.live)
    is_giant = (sizes := log.sizes(live)) > giant_size(sizes)
    if not is_giant.any():
        return counter.itemsets(names)
    giants = log_of(*log.take(live[is_giant]))
    if not too_costly(giants, limits, log.live) and not (itemsets := counter.itemsets(names)).limited:
        return itemsets
    counter.forget()
    others = ItemsetCounter(limits, log_of(*log.take(live[~is_giant])))
    return add_giants(others.itemsets(names), giants, log.item_counts)


def giant_size(sizes: Ints) -> int:
    """Given the size of every basket, the most items that an ordinary one has."""
    if not len(sizes):
        return LEAST_SIZE
    typical = max(len(sizes) // 10, (len(sizes) - FEW) // 2)  # in a large window, close to the median
    return max(LEAST_SIZE, TIMES_TYPICAL * int(np.partition(sizes, typical)[typical]))


def larger_than(log: BasketLog, size: int) -> Ints:
    live = log.oldest(log.live)
    return live[log.sizes(live) > size]


def log_of(items: Ints, offsets: Ints) -> BasketLog:
    log = BasketLog()
    log.append(items, offsets, {})
    return log


def too_costly(giants: BasketLog, limits: Limits, records: int) -> bool:
    """Whether the giants alone, in a window of so many records, would cost more than their share."""
    threshold = limits.threshold(records)
    items, offsets = giants.take(np.arange(giants.live))
    frequent = np.add.reduceat(giants.item_counts[items] >= threshold, offsets[:-1], dtype=np.int64)
    pairs = 0 if limits.max_length == 1 else int((frequent**2).sum()) // 2
    fair = min(max(ITEMSETS_IN_ALL, ITEMSETS_EACH * giants.live), limits.max_itemsets)
    return pairs > max(PAIRS_IN_ALL, PAIRS_EACH * giants.live) or has_more(giants, limits, threshold, fair)


def add_giants(itemsets: Itemsets, giants: BasketLog, item_counts: Ints) -> Itemsets:
    """Add the giants to the counts of the other baskets' itemsets, and list each item that is frequent in all."""
    counts = itemsets.counts.copy()
    for first in range(0, giants.live, 64):
        items, offsets = giants.take(np.arange(first, min(first + 64, giants.live)))
        bits, held = np.zeros(len(item_counts), np.int64), np.full(len(counts), -1)
        np.bitwise_or.at(bits, items, np.repeat(1 << np.arange(len(offsets) - 1), np.diff(offsets)))
        _intersect(itemsets.parents, itemsets.items, bits, held)
        counts[1:] += np.bitwise_count(held[1:].view(np.uint64))
    counts[EMPTY] += giants.live
    listed = itemsets.items[1:][itemsets.parents[1:] == EMPTY]
    new = np.setdiff1d(np.flatnonzero(item_counts >= itemsets.min_count), listed)
    in_giants = with_room(giants.item_counts, len(item_counts))
    return replace(
        itemsets,
        parents=np.concatenate([itemsets.parents, np.full(len(new), EMPTY)], dtype=np.int32),
        items=np.concatenate([itemsets.items, new], dtype=np.int32),
        counts=np.concatenate([counts, item_counts[new]], dtype=counts.dtype),
        ordinary=np.concatenate([itemsets.counts, item_counts[new] - in_giants[new]], dtype=counts.dtype),
        by_size=None if itemsets.by_size is None else np.pad(itemsets.by_size, [(0, len(new)), (0, 0)]),
    )


@borrowing_kernel
def _intersect(parents: Any, items: Any, bits: Any, held: Any) -> None:
    """From a bit for each basket that holds an item, a bit for each that holds an itemset."""
    for itemset in range(1, len(held)):
        held[itemset] = held[parents[itemset]] & bits[items[itemset]]
