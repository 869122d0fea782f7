"""Exact itemset counts over a changing set of baskets, by whichever is cheaper: updating the trie, or mining again."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.rules.association.itemsets import EMPTY, Itemsets
from rulestream.rules.association.limits import Limits
from rulestream.rules.association.log import BasketLog
from rulestream.rules.association.mining import mine_within
from rulestream.rules.association.sizes import SizeCounts
from rulestream.rules.association.trie import COUNT, NODES, THRESHOLD, UPKEEP, WATCHING, WORK, Trie, frequent_nodes
from rulestream.rules.association.updating import Updater


class ItemsetCounter:
    """Append baskets to `log`, call `update` with what came and what goes, and read `itemsets` at any time.

    The result depends on the baskets alone. Costs are estimated from counts of operations, never from the clock.
    """

    def __init__(self, limits: Limits, log: BasketLog | None = None) -> None:
        self.limits, self.log = limits, log or BasketLog()
        self.mines = 0
        """How often it has mined in full."""
        self.by_size = SizeCounts(self.log)
        self._updater: Updater | None = None
        self._moved = 0  # baskets added and removed since the last reading
        self._mining_cost = self._basket_cost = self._drift_cost = 0.0
        self._slack = 1.0  # the trie is complete from this share of the threshold: less, if the threshold wavers
        self._raised_to = 0  # where the itemset limit last put the threshold

    def __getstate__(self) -> dict[str, Any]:
        """The trie's arrays overlap and are mostly reserve, so a copy mines its own."""
        return vars(self) | {"_updater": None}

    def update(self, added: Ints, removed: Ints) -> None:
        """Count in the baskets just appended to the log, and take `removed` out of the counts and the log."""
        self._moved += len(added) + len(removed)
        updater = self._updater if self._worth_updating() else None
        floor = self._floor(self.log.live - len(removed))
        counted = updater is not None and updater.count(added, removed, floor)
        self.by_size.count(added, 1)
        self.by_size.count(removed, -1)
        self.log.remove(removed)
        if not (updater and counted and updater.promote()):
            if updater:  # the drift that made the estimate wrong is likely to go on for a while
                self._drift_cost = 2 * self._mining_cost / self._moved
            self.forget()
        self.log.compact()

    def forget(self) -> None:
        """Stop updating counts, until the next reading mines them again."""
        self._updater = None
        self.log.drop_index()

    def itemsets(self, names: Sequence[str]) -> Itemsets:
        """The frequent itemsets, at the lowest threshold from the one asked for at which they fit the limit."""
        asked, limit = self.limits.threshold(self.log.live), self.limits.max_itemsets
        trie = self._updater.trie if self._updater and self._serves(self._updater.trie, asked) else self._mine(asked)
        threshold = max(asked, int(trie.state[THRESHOLD]))
        parents, items, counts = frequent_nodes(trie, threshold)
        if len(counts) - 1 > limit:
            threshold = int(np.partition(counts[1:], -limit - 1)[-limit - 1]) + 1
            parents, items, counts = frequent_nodes(trie, threshold)
        counts[0] = self.log.live
        trie.state[WORK] = self._moved = 0
        by_size = self.by_size.of(items[parents == EMPTY][1:])
        return Itemsets(parents, items, counts, names, threshold, limited=threshold > asked, by_size=by_size)

    @property
    def nbytes(self) -> int:
        """The memory that the counters use."""
        return self._updater.trie.nbytes if self._updater else 0

    def _worth_updating(self) -> bool:
        return self._moved * (self._basket_cost + self._drift_cost) <= self._mining_cost

    def _floor(self, baskets: int) -> int:
        return max(self.limits.min_count, int(self.limits.threshold(baskets) * self._slack))

    def _serves(self, trie: Trie, asked: int) -> bool:
        """Whether the trie reaches far enough down, and is not mostly nodes that have ceased to be frequent."""
        floor, nodes = trie.state[THRESHOLD], trie.state[NODES]
        frequent = np.count_nonzero(trie.nodes[1:nodes, COUNT] >= floor)
        if asked < floor and frequent <= self.limits.max_itemsets:
            self._slack = self._slack if self._raised_to else 0.9
            return False
        return bool(nodes < 2 * frequent + 10_000)

    def _mine(self, asked: int) -> Trie:
        watch = not self.mines or self._worth_updating()
        self.forget()
        trie = mine_within(self.log, self.limits, self._floor(self.log.live), watch, self._raised_to)
        self.mines += 1
        self._raised_to = int(trie.state[THRESHOLD]) if trie.state[THRESHOLD] > asked else 0
        self._mining_cost = float(trie.state[WORK] + 5 * self.log.occurrences + 200_000)
        self._basket_cost = trie.state[UPKEEP] / max(self.log.live, 1)
        self._drift_cost *= 0.8
        if trie.state[WATCHING]:
            self._updater = Updater(trie, self.log, budget=int(1.5 * self._mining_cost))
        return trie
