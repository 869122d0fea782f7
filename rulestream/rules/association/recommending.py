"""Recommending: each item missing from a basket is scored by the best rule that leads to it from the basket."""

from collections.abc import Sequence

import numpy as np

from rulestream.rules.arrays import Floats, Ints, offsets_of, spans
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.rules import Rules
from rulestream.rules.association.view import View
from rulestream.rules.measures import m_estimate

SMOOTHING = 50


class Recommender:
    def __init__(self, itemsets: Itemsets) -> None:
        self.itemsets = itemsets
        self._rules, _ = View(min_confidence=0, keep=["redundant", "insignificant"]).select(itemsets)
        self._rules_from = _Buckets(self._rules.left, len(itemsets.counts))
        self._children_of = _Buckets(itemsets.parents, len(itemsets.counts))

    def __call__(self, basket: Sequence[int]) -> tuple[Rules, Floats]:
        """From a basket of one-item itemsets: the best rule for each other item, and its score, best first."""
        held = np.zeros(len(self.itemsets.names), np.bool_)
        held[self.itemsets.items[list(basket)]] = True
        levels: list[Ints] = [np.unique(np.array(basket, np.intp))]
        while len(levels[-1]):
            children = self._children_of[levels[-1]]
            levels.append(children[held[self.itemsets.items[children]]])
        rules = self._rules[self._rules_from[np.concatenate(levels)]]
        rules = rules[~held[self.itemsets.items[rules.right]]]
        # Confidence, pulled towards the item's own share, so that five baskets out of five do not beat 90 out of 100.
        scores = m_estimate(rules.table.both, rules.table.left, rules.table.right / self.itemsets.records, SMOOTHING)
        ranks = self.itemsets.ranks
        order = np.lexsort((ranks[rules.left], self.itemsets.sizes[rules.left], ranks[rules.right], -scores))
        best = order[np.sort(np.unique(rules.right[order], return_index=True)[1])]
        return rules[best], scores[best]


class _Buckets:
    """The positions in an array that hold any of some values."""

    def __init__(self, values: Ints, limit: int) -> None:
        self._positions, self._sizes = np.argsort(values), np.bincount(values, minlength=limit)
        self._offsets = offsets_of(self._sizes)

    def __getitem__(self, values: Ints) -> Ints:
        return self._positions[spans(self._offsets[values], self._sizes[values])]
