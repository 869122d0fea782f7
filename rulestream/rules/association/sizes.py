"""How many baskets of each size hold each item. Items meet in large baskets for no other reason than their size."""

from typing import Any

import numpy as np

from rulestream.rules.arrays import Ints, with_room
from rulestream.rules.association.log import END, FIRST, BasketLog, Rows
from rulestream.rules.jit import borrowing_kernel, natural

LARGEST = np.array([0, 1, 2, 3, 4, 6, 9, 14, 22, 35, 58, 100, 180, 350, 800, 10_000])
"""Baskets are grouped by size into strata, and these are the most items in each. The last takes any larger too."""
STRATA = len(LARGEST)
_STRATUM_OF_SIZE = np.searchsorted(LARGEST, np.arange(LARGEST[-2] + 2))


class SizeCounts:
    """Follows a log, from the baskets that it holds now."""

    def __init__(self, log: BasketLog) -> None:
        self._log, self._counts = log, np.zeros((1, STRATA), np.int32)
        self.count(log.oldest(log.live), 1)

    def count(self, baskets: Ints, step: int) -> None:
        """Count baskets of the log in with a step of 1, and out with -1."""
        self._counts = with_room(self._counts, len(self._log.item_counts) + 1)
        _count(self._log.rows, baskets, step, _STRATUM_OF_SIZE, self._counts)

    def at_most_larger_than(self, size: int) -> int:
        """No more baskets than these have more than so many items."""
        return int(self._counts[0, _STRATUM_OF_SIZE[min(size + 1, len(_STRATUM_OF_SIZE) - 1)] :].sum())

    def of(self, items: Ints) -> Ints:
        """A row for all baskets, and then one for each of these items."""
        self._counts = with_room(self._counts, items.max(initial=0) + 2)
        return self._counts.take(np.append(0, items + 1), axis=0)


@borrowing_kernel
def _count(rows: Rows, baskets: Any, step: int, stratum_of_size: Any, counts: Any) -> None:
    for basket in baskets:
        first, end = rows.bounds[basket, FIRST], rows.bounds[basket, END]
        stratum = natural(stratum_of_size[min(end - first, len(stratum_of_size) - 1)])
        counts[0, stratum] += step
        for at in range(first, end):
            counts[natural(rows.items[natural(at)] + 1), stratum] += step
