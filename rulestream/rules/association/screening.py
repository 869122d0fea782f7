"""Which rules neither chance, basket size nor a shorter rule explains.

Each item on a rule's left is tested against the right side, among the baskets that hold the other items. Its count must
beat two expectations: that of independence, and that of independence within each stratum of basket size.
"""

from math import log, sqrt
from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.association.itemsets import EMPTY, Itemsets, Lattice
from rulestream.rules.association.levels import critical_value, level_for
from rulestream.rules.association.rules import Rules
from rulestream.rules.association.sizes import LARGEST, STRATA
from rulestream.rules.jit import borrowing_kernel, natural

MISLEADING, REDUNDANT, INSIGNIFICANT, EXPLAINED, SOUND = range(5)
"""A rule's verdict. The flaws are in the order of `filtering.FLAWS`."""

LEAST_ODDS_RATIO, MOST_ASKED = 1.25, 1.5
"""In enough baskets any difference is significant, so a rule must also multiply the odds by so much. Where size gives
a lift, that much more is asked, up to the second figure, because strata capture only most of what size does."""
CAUTION = 1.25
"""For a longer rule, the lift from size is only estimated from its single items, so it is raised to this power."""
CLEAR_PHI, STRONG_PHI, NEARLY_ALWAYS, SMALL_BASKET = 0.15, 0.5, 0.98, 9
"""Where two items are taken to be what makes their baskets large; see `_make_size`."""
MOSTLY, CLEAR_LIFT = 2 / 3, 2
"""A longer rule's excess is what it adds to its shorter rules. But if it has this share of the baskets of each, and
each has this lift, then it is what makes them hold, and it gets their excess too."""

POOLED = 4
"""Among baskets of up to so many items, an item is taken to have no liking for one size over another. It seems to have
one whenever it is bought with something, since that is half of such a basket."""

_ONE_PLACE = 1 / np.maximum(LARGEST, 1)


class Sizes(NamedTuple):
    baskets: Any
    """How many are in each stratum."""
    row_of: Any
    """For the empty itemset and each single, its row in the next two."""
    shares: Any
    """The share of each stratum that holds the item."""
    means: Any
    """The mean size of the baskets that hold it."""
    scratch: Any


class Screen:
    def __init__(self, itemsets: Itemsets, significance: float) -> None:
        self._lattice, self._counts = itemsets.lattice, itemsets.counts.astype(np.int32, copy=False)
        rows = np.flatnonzero(itemsets.parents == EMPTY)
        self._sizes = _sizes(itemsets, rows)
        items = int(np.count_nonzero(self._counts[rows[1:]] >= itemsets.min_count))
        lengths = range(itemsets.sizes.max() + 1)
        self._critical = np.array([critical_value(level_for(length, items, significance)) for length in lengths])
        self.tally = np.zeros(SOUND + 1, np.int64)
        """How many rules have had each verdict."""

    def judge(self, rules: Rules) -> tuple[Ints, Floats]:
        """Each rule's verdict and, if it is sound, its excess: how many more baskets hold it than expected."""
        verdicts, excess = np.empty(len(rules), np.uint8), np.empty(len(rules))
        sides = rules.both, rules.left, rules.right, rules.negated
        _judge(*sides, self._counts, self._lattice, self._sizes, self._critical, verdicts, excess, self.tally)
        return verdicts, excess


def _sizes(itemsets: Itemsets, rows: Ints) -> Sizes:
    """`rows` are the empty itemset and the singles."""
    by_size = itemsets.by_size
    if by_size is None:  # as if all were of one size
        by_size = np.zeros((len(rows), STRATA), np.int32)
        by_size[:, -1] = itemsets.counts[rows]
    row_of = np.zeros(rows[-1] + 1, np.int32)
    row_of[rows] = np.arange(len(rows))
    shares, means = np.empty(by_size.shape, np.float32), np.empty(len(rows))
    sizes = Sizes(by_size[EMPTY].astype(np.float64), row_of, shares, means, np.empty((2, STRATA)))
    _fill(sizes, by_size, 1 / np.maximum(sizes.baskets, 1))
    return sizes


@borrowing_kernel
def _fill(sizes: Sizes, by_size: Any, one_basket: Any) -> None:
    small_places = 0
    for size in range(POOLED + 1):
        small_places += size * by_size[EMPTY, size]
    for row in range(len(by_size)):
        baskets = places = 0
        for stratum in range(STRATA):
            sizes.shares[row, stratum] = by_size[row, stratum] * one_basket[stratum]
            baskets += by_size[row, stratum]
            places += by_size[row, stratum] * LARGEST[stratum]
        sizes.means[row] = places / max(baskets, 1)
        _pool(sizes.shares[row], by_size[row], sizes.baskets, small_places)


@borrowing_kernel
def _pool(shares: Any, counts: Any, baskets: Any, places: int) -> None:
    """Spread an item's small baskets over their sizes, as if each place in them were a draw with the same chance."""
    count, expected, missed = 0, 0.0, 1.0
    for size in range(1, POOLED + 1):
        count += counts[size]
    if count:
        miss = 1 - count / places
        for size in range(1, POOLED + 1):
            missed *= miss
            shares[size] = 1 - missed
            expected += baskets[size] * (1 - missed)
        scale = count / expected
        for size in range(1, POOLED + 1):
            shares[size] = min(shares[size] * scale, 1)


@borrowing_kernel
def _judge(
    both: Any,
    left: Any,
    right: Any,
    negated: Any,
    counts: Any,
    lattice: Lattice,
    sizes: Sizes,
    critical: Any,
    verdicts: Any,
    excess: Any,
    tally: Any,
) -> None:
    for rule in range(len(both)):
        whole, side, outcome, sign = both[rule], left[rule], right[rule], -1 if negated[rule] else 1
        is_pair = lattice.offsets[whole + 1] - lattice.offsets[whole] == 2
        if is_pair and rule and both[rule - 1] == whole:  # the same rule the other way round
            verdicts[rule], excess[rule] = verdicts[rule - 1], excess[rule - 1]
        elif sign * (np.int64(counts[whole]) * counts[EMPTY] - np.int64(counts[side]) * counts[outcome]) <= 0:
            verdicts[rule] = MISLEADING
        elif not _productive(whole, side, sign, counts, lattice):
            verdicts[rule] = REDUNDANT
        else:
            verdicts[rule], excess[rule] = _test(whole, side, outcome, sign, counts, lattice, sizes, critical)
        tally[verdicts[rule]] += 1


@borrowing_kernel
def _productive(both: int, left: int, sign: int, counts: Any, lattice: Lattice) -> bool:
    """Whether the rule is more confident than each one with some of the items on its left."""
    first, length = lattice.offsets[left], lattice.offsets[left + 1] - lattice.offsets[left]
    for dropped in range(1, (1 << length) - 1):
        whole, side = both, left
        for position in range(length):
            if dropped >> position & 1:
                item = lattice.members[first + position]
                whole, side = _without(lattice, whole, item), _without(lattice, side, item)
        if sign * (np.int64(counts[both]) * counts[side] - np.int64(counts[whole]) * counts[left]) <= 0:
            return False
    return True


@borrowing_kernel
def _test(
    both: int, left: int, right: int, sign: int, counts: Any, lattice: Lattice, sizes: Sizes, critical: Any
) -> tuple[int, float]:
    length = lattice.offsets[both + 1] - lattice.offsets[both]
    count, covered, share = float(counts[both]), float(counts[left]), counts[right] / counts[EMPTY]
    excess, is_whole_bundle = np.inf, sign > 0 and length > 2 and count >= MOSTLY * covered
    for entry in range(lattice.offsets[left], lattice.offsets[left + 1]):
        item, others = lattice.members[entry], lattice.subsets[entry]
        hits, records = float(counts[_without(lattice, both, item)]), float(counts[others])
        expected = covered * hits / records
        if not _beats(count, expected, covered, hits, records, sign, critical[length], LEAST_ODDS_RATIO):
            return INSIGNIFICANT, 0.0
        lift = _lift_by_size(others, item, right, lattice, sizes)
        if sign * (lift - 1) > 0 and not (length == 2 and sign > 0 and _make_size(both, item, right, counts, sizes)):
            expected *= lift if length == 2 else lift**CAUTION
            asked = min(LEAST_ODDS_RATIO * max(lift, 1 / lift), MOST_ASKED)
            if not _beats(count, expected, covered, hits, records, sign, critical[length], asked):
                return EXPLAINED, 0.0
        excess = min(excess, sign * (count - expected))
        is_whole_bundle &= count >= MOSTLY * hits and hits >= CLEAR_LIFT * records * share
    return SOUND, count - covered * share if is_whole_bundle else excess


@borrowing_kernel
def _beats(
    count: float, expected: float, left: float, right: float, records: float, sign: int, needed: float, asked: float
) -> bool:
    """The likelihood ratio test of a table against another with its margins, with Yates's correction."""
    count -= sign / 2
    if sign * (count - expected) <= 0:
        return False
    a, b, c, d = count, left - count, right - count, records - left - right + count
    e, f, g, h = expected, left - expected, right - expected, records - left - right + expected
    if sign < 0:
        a, b, c, d, e, f, g, h = b, a, d, c, f, e, h, g
    # Two bounds settle most tables without a logarithm.
    if a * d * f * g < asked * b * c * e * h or (a - e) ** 2 * (1 / e + 1 / b + 1 / c + 1 / h) < needed:
        return False
    if (a - e) ** 2 * (1 / a + 1 / f + 1 / g + 1 / d) >= needed:
        return True
    return 2 * (a * log(a / e) + b * log(b / f) + c * log(c / g) + d * log(d / h)) >= needed


@borrowing_kernel
def _make_size(pair: int, one: int, other: int, counts: Any, sizes: Sizes) -> bool:
    """Whether two items are what makes their baskets large, in which case size would explain anything about them."""
    both, ones, others, records = float(counts[pair]), float(counts[one]), float(counts[other]), float(counts[EMPTY])
    phi = (both * records - ones * others) / sqrt(ones * others * (records - ones) * (records - others))
    size_one, size_other = sizes.means[sizes.row_of[one]], sizes.means[sizes.row_of[other]]
    # Size gives so close a tie only to the best sellers of large baskets.
    if phi >= STRONG_PHI and (max(size_one, size_other) <= SMALL_BASKET or both >= NEARLY_ALWAYS * min(ones, others)):
        return True
    # And it gives none where, apart from the two, the baskets of either are no larger than the rest.
    beside = min(size_one - 1 - both / ones, size_other - 1 - both / others)
    return bool(phi >= CLEAR_PHI and beside <= sizes.means[EMPTY] - (ones + others) / records + 1e-9)


@borrowing_kernel
def _lift_by_size(given: int, one: int, other: int, lattice: Lattice, sizes: Sizes) -> float:
    """The lift that sizes alone give a single and an itemset among the holders of a third: Mantel and Haenszel's."""
    weights, others = sizes.scratch[0], sizes.scratch[1]
    for stratum in range(STRATA):
        weights[stratum], others[stratum] = sizes.baskets[stratum], 1
    _multiply(weights, given, lattice, sizes)
    _multiply(others, other, lattice, sizes)
    baskets = with_one = with_other = with_both = 0.0
    taken = lattice.offsets[given + 1] - lattice.offsets[given]
    for stratum in range(STRATA):
        # Each item leaves one place fewer for the others: Hájek's approximation for samples of a fixed size.
        weight, free = weights[stratum], max(1 - taken * _ONE_PLACE[stratum], 0)
        x, y = sizes.shares[sizes.row_of[one], stratum] * free, others[stratum] * free
        baskets, with_one, with_other = baskets + weight, with_one + weight * x, with_other + weight * y
        with_both += weight * (x * y) * (1 - (1 - x) * (1 - y) * _ONE_PLACE[stratum])
    return with_both * baskets / (with_one * with_other)


@borrowing_kernel
def _multiply(product: Any, itemset: int, lattice: Lattice, sizes: Sizes) -> None:
    """Multiply each stratum's value by the shares of the itemset's items."""
    for entry in range(lattice.offsets[itemset], lattice.offsets[itemset + 1]):
        row = natural(sizes.row_of[lattice.members[entry]])
        for stratum in range(STRATA):
            product[stratum] *= sizes.shares[row, stratum]


@borrowing_kernel
def _without(lattice: Lattice, itemset: int, item: int) -> int:
    entry = lattice.offsets[itemset]
    while lattice.members[entry] != item:
        entry += 1
    return int(lattice.subsets[entry])
