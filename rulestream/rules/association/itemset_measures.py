"""What itemsets can be sorted by. Those that compare an itemset with its items are undefined for a single item."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rulestream.rules.arrays import Floats, Ints, offsets_of, spans
from rulestream.rules.association.itemsets import Itemsets


def _support(itemsets: Itemsets, numbers: Ints) -> Floats:
    return np.asarray(itemsets.counts[numbers] / max(itemsets.records, 1))


def _over_items(combine: np.ufunc, itemsets: Itemsets, numbers: Ints) -> Floats:
    """The counts of each itemset's items, combined."""
    sizes = itemsets.sizes[numbers]
    counts = itemsets.counts[itemsets.lattice.members[spans(itemsets.lattice.offsets[numbers], sizes)]]
    return np.where(sizes > 1, combine.reduceat(counts.astype(np.float64), offsets_of(sizes)[:-1]), np.nan)


def _independent(itemsets: Itemsets, numbers: Ints) -> Floats:
    """The support that independent items would have."""
    return np.asarray(_over_items(np.multiply, itemsets, numbers) / float(itemsets.records) ** itemsets.sizes[numbers])


ITEMSET_MEASURES: dict[str, Callable[[Itemsets, Ints], Any]] = {
    "count": lambda itemsets, numbers: itemsets.counts[numbers].astype(np.int64),
    "support": _support,
    "size": lambda itemsets, numbers: itemsets.sizes[numbers],
    "lift": lambda itemsets, numbers: _support(itemsets, numbers) / _independent(itemsets, numbers),
    "leverage": lambda itemsets, numbers: _support(itemsets, numbers) - _independent(itemsets, numbers),
    "all_confidence": lambda itemsets, numbers: itemsets.counts[numbers] / _over_items(np.maximum, itemsets, numbers),
}
