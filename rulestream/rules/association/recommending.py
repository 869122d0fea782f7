"""Recommending: each item missing from a basket is scored by the best rule that leads to it from the basket."""

from collections.abc import Sequence

import numpy as np

from rulestream.rules.arrays import Floats, Index, Ints
from rulestream.rules.association.filtering import RuleFilter
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.rules import Rules
from rulestream.rules.measures import m_estimate

SMOOTHING = 50


class Recommender:
    def __init__(self, itemsets: Itemsets) -> None:
        self.itemsets = itemsets
        self._rules, _ = RuleFilter(min_confidence=0, keep=["redundant", "insignificant"]).select(itemsets)
        self._rules_from = Index(self._rules.left, len(itemsets.counts))
        self._children_of = Index(itemsets.parents, len(itemsets.counts))

    def __call__(self, basket: Sequence[int]) -> tuple[Rules, Floats]:
        """From a basket of one-item itemsets: the best rule for each other item, and its score, best first."""
        held = np.zeros(len(self.itemsets.names), np.bool_)
        held[self.itemsets.items[list(basket)]] = True
        levels: list[Ints] = [np.unique(np.array(basket, np.intp))]
        while len(levels[-1]):
            _, children = self._children_of.join(levels[-1])
            levels.append(children[held[self.itemsets.items[children]]])
        _, applying = self._rules_from.join(np.concatenate(levels))
        rules = self._rules[applying]
        rules = rules[~held[self.itemsets.items[rules.right]]]
        # Confidence, pulled towards the item's own share, so that five baskets out of five do not beat 90 out of 100.
        table = rules.without_giants().table
        scores = m_estimate(table.both, table.left, table.right / table.n, SMOOTHING)
        ranks = self.itemsets.ranks
        order = np.lexsort((ranks[rules.left], self.itemsets.sizes[rules.left], ranks[rules.right], -scores))
        best = order[np.sort(np.unique(rules.right[order], return_index=True)[1])]
        return rules[best], scores[best]
