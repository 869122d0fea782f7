"""How a level of significance is shared among rules, so that it bounds the chance of any accident among them."""

from math import comb, inf
from statistics import NormalDist


def level_for(length: int, items: int, significance: float, ordered: bool = False) -> float:
    """Half of `significance` goes to the pairs, a quarter to the rules of three items, and so on.

    It is shared among all that the items could form, after Webb (2008), as a rule may be frequent by accident too.
    """
    possible = items**length if ordered else comb(items, length) * (length if length > 2 else 1)
    return float(significance / min(max(possible, 1) * 2 ** max(length - 1, 1), 10**300))


def critical_value(level: float) -> float:
    """The likelihood ratio statistic that chance passes so often, in one direction."""
    return NormalDist().inv_cdf(level) ** 2 if level else inf
