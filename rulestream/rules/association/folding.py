"""Folding itemsets that say nearly the same into bundles.

The strongest itemset that is in no bundle yet starts one. A weaker one joins it if each of its items is tied to each
item of that first one by at least half of its own excess. Of several such bundles it takes the best tied.
An itemset that is a minor matter for each of its items starts no bundle either, and joins that of one of them.
"""

from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.jit import borrowing_kernel, kernel

LEAST_TIE = 1 / 2
MINOR_PAIR, MINOR_LONGER = 1 / 3, 2 / 3
"""An itemset is minor for an item if it has less than this share of the excess of the item's first itemset."""


class Lists(NamedTuple):
    """A linked list for each item, which ends at -1."""

    last: Any
    earlier: Any


class Ties(NamedTuple):
    """For each item, its weakest tie to the items of an itemset and the number of its ties; and those that have any."""

    weakest: Any
    number: Any
    near: Any


def fold(items: Ints, offsets: Ints, excess: Floats, nested: Ints) -> Ints:
    """For each of some itemsets, strongest first, the first itemset of its bundle.

    An itemset's `excess` is how many more baskets hold it than expected. That of a pair is the tie between its items.
    `nested` has an item and then one of its groups, in turn, and no tie is closer than theirs.
    """
    offsets = np.append(offsets, len(items) + np.arange(2, len(nested) + 1, 2))
    items = np.concatenate([items, nested], dtype=np.int64)
    leads = _fold(items, offsets, np.append(excess, np.full(len(nested) // 2, np.inf)), np.bincount(items))
    return np.asarray(leads[: len(excess)])


@kernel
def _fold(items: Any, offsets: Any, excess: Any, uses: Any) -> Any:
    pairs, by_rarest = _list_by_item(items, offsets, uses)
    leads, closest, first_of = np.arange(len(excess)), np.zeros(len(excess)), np.full(len(uses), -1)
    ties = Ties(np.zeros(len(uses)), np.zeros(len(uses), np.int64), np.empty(len(uses) + 1, np.int64))
    for lead in range(len(excess)):
        own, nearest = items[offsets[lead] : offsets[lead + 1]], -1
        for item in own:
            first_of[item] = lead if first_of[item] < 0 else first_of[item]
            nearest = max(nearest, first_of[item])
        if leads[lead] == lead and excess[lead] < (MINOR_PAIR if len(own) == 2 else MINOR_LONGER) * excess[nearest]:
            leads[lead] = leads[nearest]
        if leads[lead] != lead:
            continue
        near = ties.near[: _measure_ties(own, items, offsets, excess, pairs, ties)]
        for item in near:
            itemset = by_rarest.last[item] if ties.number[item] == len(own) else -1
            while itemset > lead:
                weakest = np.inf
                for other in items[offsets[itemset] : offsets[itemset + 1]]:
                    weakest = min(weakest, ties.weakest[other] if ties.number[other] == len(own) else 0)
                if weakest >= LEAST_TIE * excess[itemset] and weakest > closest[itemset]:
                    leads[itemset], closest[itemset] = lead, weakest
                itemset = by_rarest.earlier[itemset]
        for item in near:
            ties.number[item] = 0
    return leads


@kernel
def _list_by_item(items: Any, offsets: Any, uses: Any) -> tuple[Lists, Lists]:
    """The pairs that hold each item, as twice the itemset plus the item's place; and the itemsets it is rarest in."""
    itemsets = len(offsets) - 1
    pairs = Lists(np.full(len(uses), -1), np.empty(2 * itemsets, np.int64))
    by_rarest = Lists(np.full(len(uses), -1), np.empty(itemsets, np.int64))
    for itemset in range(itemsets):
        own = items[offsets[itemset] : offsets[itemset + 1]]
        rarest = own[0]
        for place, item in enumerate(own):
            rarest = item if uses[item] < uses[rarest] else rarest
            if len(own) == 2:
                pairs.earlier[2 * itemset + place], pairs.last[item] = pairs.last[item], 2 * itemset + place
        by_rarest.earlier[itemset], by_rarest.last[rarest] = by_rarest.last[rarest], itemset
    return pairs, by_rarest


@borrowing_kernel
def _measure_ties(own: Any, items: Any, offsets: Any, excess: Any, pairs: Lists, ties: Ties) -> int:
    """Fill in the ties to these items, and return how many items have any."""
    found = 0
    for item in own:
        entry = pairs.last[item]
        while entry >= 0:
            other, strength = items[offsets[entry // 2] + 1 - entry % 2], excess[entry // 2]
            ties.near[found] = other
            found += ties.number[other] == 0
            ties.weakest[other] = min(ties.weakest[other], strength) if ties.number[other] else strength
            ties.number[other] += 1
            entry = pairs.earlier[entry]
    for item in own:
        ties.near[found] = item
        found += ties.number[item] == 0
        ties.weakest[item], ties.number[item] = np.inf, len(own)
    return found
