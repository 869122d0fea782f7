"""All frequent itemsets from memory, each tool given its preferred input."""

import numpy as np
from rusket import _rusket
from scipy.sparse import csr_array

from benchmarks.timing import best, header, load, ms, pyfim, row, times
from rulestream import AssociationLearner
from rulestream.stream.batches import Baskets

CASES = [
    ("retail", 1, 0.001),
    ("retail", 1, 0.0001),
    ("T10I4D100K", 1, 0.001),
    ("mushroom", 1, 0.05),
    ("chess", 1, 0.6),
    ("retail", 10, 0.001),
]


def mine(matrix, support):
    return AssociationLearner(support, max_length=0).update(matrix).itemsets()


def main():
    header("Set", "Itemsets", "pyfim", "rusket", "rulestream", "Ratio to the faster")
    for name, copies, support in CASES:
        baskets = load(name, copies)
        batch = Baskets.of(baskets)
        matrix = csr_array((np.ones(len(batch.items), np.bool_), batch.items, batch.offsets.astype(np.int32)))
        matrix.sum_duplicates()
        ours, itemsets = best(mine, matrix, support, repeats=9)
        fim, _ = pyfim(baskets, itemsets.min_count, rules=False)
        arrays = (
            matrix.indptr.astype(np.int32),
            matrix.indices.astype(np.int32),
            matrix.shape[1],
            itemsets.min_count,
            None,
        )
        # Its Eclat takes minutes on retail's many items.
        miners = [_rusket.fpgrowth_from_csr, *[_rusket.eclat_from_csr] * (name != "retail")]
        rusket, found = min(
            best(lambda miner=miner, arrays=arrays: len(miner(*arrays)[0]), repeats=9) for miner in miners
        )
        assert found == len(itemsets)
        label = f"{name}{f' x{copies}' * (copies > 1)} {100 * support:g}%"
        row(label, f"{found:,}", ms(fim), ms(rusket), ms(ours), times(min(fim, rusket) / ours))
