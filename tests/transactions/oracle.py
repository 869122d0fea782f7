"""Slow, obvious answers to check the product against. Nothing here shares code with it."""

import random
from collections import Counter
from fractions import Fraction
from itertools import combinations
from math import ceil


def count_itemsets(baskets, min_count=1, max_length=0):
    counts = Counter(
        itemset
        for basket in map(sorted, map(set, baskets))
        for size in range(1, min(len(basket), max_length or len(basket)) + 1)
        for itemset in combinations(basket, size)
    )
    return {itemset: count for itemset, count in counts.items() if count >= min_count}


def threshold(baskets, min_support=0, min_count=1):
    return max(min_count, ceil(Fraction(str(min_support)) * len(baskets)))


def splits(itemsets, max_then=1):
    """Each (left, right) into which a frequent itemset splits."""
    for itemset in itemsets:
        for size in range(1, min(max_then, len(itemset) - 1) + 1):
            for right in combinations(itemset, size):
                yield tuple(item for item in itemset if item not in right), right


def holders(baskets, items):
    return sum(set(items) <= set(basket) for basket in baskets)


def drifting_baskets(seed, count, items=40, most=6, pace=0.02):
    """Popularity slides along the items, and neighbours are bought together."""
    rng = random.Random(seed)
    baskets = []
    for number in range(count):
        picks = [int(number * pace + rng.expovariate(4 / items)) for _ in range(rng.randint(0, most))]
        baskets.append(
            [f"i{item}" for pick in picks for item in ((pick, pick + 1) if rng.random() < 0.3 else (pick,))][:most]
        )
    return baskets


def listed(itemsets):
    """The product's itemsets, in the oracle's shape."""
    rows = list(itemsets)
    found = {tuple(row["items"]): row["count"] for row in rows}
    assert len(found) == len(rows), "an itemset is listed twice"
    return found


def sides(rules):
    return [(tuple(rule["if"]), tuple(rule["then"])) for rule in rules]


def repeat(*groups):
    """`repeat("ab", 2, "c", 1)` is two baskets of a and b, and one of c."""
    return [list(items) for items, times in zip(groups[::2], groups[1::2], strict=True) for _ in range(times)]
