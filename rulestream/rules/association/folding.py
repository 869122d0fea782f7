"""Folding itemsets that say nearly the same into bundles.

The strongest itemset that is in no bundle yet starts one. A weaker one joins it if each of its items is tied to each
item of that first one by at least half of its own excess. Of several such bundles it takes the best tied.
An itemset that is a minor matter for each of its items starts no bundle either, and joins that of one of them.
"""

from typing import Any

import numpy as np

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.jit import kernel

LEAST_TIE = 1 / 2
MINOR_PAIR, MINOR_LONGER = 1 / 3, 2 / 3
"""An itemset is minor for an item if it has less than this share of the excess of the item's first itemset."""


def fold(items: Ints, offsets: Ints, excess: Floats, nested: Ints) -> Ints:
    """For each of some itemsets, strongest first, the first itemset of its bundle.

    An itemset's `excess` is how many more baskets hold it than expected. That of a pair is the tie between its items.
    `nested` has an item and then one of its groups, in turn, and no tie is closer than theirs.
    """
    ends = len(items) + np.arange(2, len(nested) + 1, 2)
    ties = np.append(excess, np.full(len(ends), np.inf))
    return np.asarray(
        _fold(np.concatenate([items, nested], dtype=np.int64), np.append(offsets, ends), ties)[: len(excess)]
    )


@kernel
def _fold(items: Any, offsets: Any, excess: Any) -> Any:
    itemsets, vocabulary = len(excess), items.max() + 1 if len(items) else 0
    # Linked lists: the entries of the pairs that hold each item, and the itemsets whose least used item it is.
    last_entry, earlier_entry = np.full(vocabulary, -1), np.empty(len(items), np.int64)
    last_set, earlier_set = np.full(vocabulary, -1), np.empty(itemsets, np.int64)
    uses, partner, pair_of = np.bincount(items), np.empty(len(items), np.int64), np.empty(len(items), np.int64)
    for itemset in range(itemsets):
        first, end, rarest = offsets[itemset], offsets[itemset + 1], items[offsets[itemset]]
        for entry in range(first, end):
            item = items[entry]
            rarest = item if uses[item] < uses[rarest] else rarest
            if end - first == 2:
                partner[entry], pair_of[entry] = items[first + end - 1 - entry], itemset
                earlier_entry[entry], last_entry[item] = last_entry[item], entry
        earlier_set[itemset], last_set[rarest] = last_set[rarest], itemset

    leads, best = np.arange(itemsets), np.zeros(itemsets)
    tie, tied_to, near = np.zeros(vocabulary), np.zeros(vocabulary, np.int64), np.empty(vocabulary + 1, np.int64)
    first_set = np.full(vocabulary, -1)
    for lead in range(itemsets):
        own, found, nearest = items[offsets[lead] : offsets[lead + 1]], 0, -1
        for item in own:
            first_set[item] = lead if first_set[item] < 0 else first_set[item]
            nearest = max(nearest, first_set[item])
        if leads[lead] == lead and excess[lead] < (MINOR_PAIR if len(own) == 2 else MINOR_LONGER) * excess[nearest]:
            leads[lead] = leads[nearest]
        if leads[lead] != lead:
            continue
        for item in own:
            entry = last_entry[item]
            while entry >= 0:
                other, strength = partner[entry], excess[pair_of[entry]]
                near[found] = other
                found += tied_to[other] == 0
                tie[other] = min(tie[other], strength) if tied_to[other] else strength
                tied_to[other] += 1
                entry = earlier_entry[entry]
        for item in own:
            near[found] = item
            found += tied_to[item] == 0
            tie[item], tied_to[item] = np.inf, len(own)
        for item in near[:found]:
            itemset = last_set[item] if tied_to[item] == len(own) else -1
            while itemset > lead:
                weakest = np.inf
                for other in items[offsets[itemset] : offsets[itemset + 1]]:
                    weakest = min(weakest, tie[other] if tied_to[other] == len(own) else 0)
                if weakest >= LEAST_TIE * excess[itemset] and weakest > best[itemset]:
                    leads[itemset], best[itemset] = lead, weakest
                itemset = earlier_set[itemset]
        for item in near[:found]:
            tied_to[item] = 0
    return leads
