"""Negative rules need counts that mining never makes: the most telling ones join items that seldom or never meet."""

from dataclasses import replace

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.rules.arrays import offsets_of, spans
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.limits import Limits
from rulestream.rules.association.log import BasketLog


def with_expected(itemsets: Itemsets, log: BasketLog, limits: Limits) -> Itemsets:
    """Add, with its true count, each union of a frequent itemset and item that independence would make frequent."""
    counts = itemsets.counts.astype(np.int64)
    singles = np.array(sorted(itemsets.singles.values(), key=lambda single: -counts[single]), np.int64)
    lefts = 1 + np.flatnonzero(itemsets.sizes[1:] < (limits.max_length or len(counts)))
    needed = -(-itemsets.min_count * itemsets.records // counts[lefts])
    partners = np.searchsorted(-counts[singles], -needed, side="right")
    if partners.sum() > 4 * limits.max_itemsets:
        raise RulestreamError(
            f"negative rules would need {partners.sum():,} more counts; raise `min_support` or `max_itemsets`"
        )
    parents, added = np.repeat(lefts, partners), singles[spans(np.zeros_like(partners), partners)]

    # One sorted, padded row for each itemset, old or new, shows the repeats.
    old = np.zeros((len(counts), itemsets.sizes.max() + 1), np.int32)
    old[np.arange(old.shape[1]) < itemsets.sizes[:, None]] = itemsets.lattice.members
    fresh = (old[parents] != added[:, None]).all(axis=1)
    parents, added = parents[fresh], added[fresh]
    rows = np.sort(np.concatenate([old, np.column_stack([old[parents, :-1], added.astype(np.int32)])]), axis=1)
    first = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True)[1]
    new = first[first >= len(old)]

    members = rows[new]
    found = log.count(itemsets.items[members[members > 0]], offsets_of((members > 0).sum(axis=1)))
    return replace(
        itemsets,
        parents=np.concatenate([itemsets.parents, parents[new - len(old)]], dtype=np.int32),
        items=np.concatenate([itemsets.items, itemsets.items[added[new - len(old)]]]),
        counts=np.concatenate([itemsets.counts, found], dtype=np.int32),
        ordinary=None,
    )
