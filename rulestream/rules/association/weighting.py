"""Weights for the rules between two items, such that their sum over a basket says what else it holds.

EASE (Steck, 2019) regresses each item on all the others, with a ridge penalty. Here an item is regressed only on its
neighbours, the few items that it is most correlated with, and on the size of the basket. Sums over baskets are
integers and items are numbered by count and name, so the weights do not depend on the order of the baskets.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.arrays import Floats, Ints, offsets_of, spans
from rulestream.rules.association.giants import giant_size
from rulestream.rules.association.recommending import WeightedRules, by_popularity
from rulestream.rules.jit import borrowing_kernel, natural, wide
from rulestream.rules.memory import prefetch

MOST_PAIRS = 1_000_000_000
"""Weights are fitted to the newest baskets that hold so many pairs of items."""

# These were chosen on validation splits of the sets that docs/recommendations.md names.
PENALTY, PENALTY_PER_BASKET = 40.0, 0.6
"""The ridge on an item's coefficients, and what each basket that holds the item adds to it."""
SIZE_SHARE = 0.85
"""How much of what the size of a basket explains is left to it. With all, a small catalogue would explain itself."""
POPULARITY_POWER = 0.35
"""Neighbours are chosen by their covariance over this power of their count."""
FEWEST_NEIGHBOURS, MOST_NEIGHBOURS = 32, 100
WELL_KNOWN = 0.5
"""The popular items that make up this share of all sales get a whole neighbourhood."""
MOST_RULES, LEAST_WEIGHT = 200, 0.001
"""For each item on the left."""
DOUBT = 20
"""An item in so many baskets is half trusted."""
FAINTEST_SIGNAL, CLEAR_SIGNAL, SIGNAL_SAMPLE = 0.25, 3, 100
"""How much more than by chance the covariances vary, among so many popular items."""
SWEEPS = 4
GIANT_POWER = 4
"""A giant's vote falls with this power of its size, and is nothing at three times the size of an ordinary basket."""

MOST_COMMON = 12_000
"""All the covariances among at most so many popular items are held, in 290 MB."""

_COUNT_SHIFT, _VOTE_UNIT = 36, 1024
"""One integer sums both the baskets, in its high bits, and their votes."""
_VOTE_MASK, _ITEM_MASK = (1 << _COUNT_SHIFT) - 1, (1 << 31) - 1


class _Lists(NamedTuple):
    """List `i` is `values[offsets[i]:offsets[i + 1]]`."""

    values: Any
    offsets: Any


class _Moments(NamedTuple):
    """The covariance of two items is the votes of their baskets times `scale`, less the product of their `sizes`."""

    scale: float
    sizes: Any
    variances: Any
    """With the penalty."""
    spreads: Any
    """What an item's covariance is multiplied by, when neighbours are chosen."""
    common: Any
    """The lower triangle of the covariances among the most popular items, row after row."""


class _Edges(NamedTuple):
    """Item `i` has the entries `starts[i]:ends[i]`: another item, a weight, and how many baskets hold both."""

    starts: Any
    ends: Any
    items: Any
    weights: Any
    both: Any

    @classmethod
    def with_room(cls, sizes: Ints) -> "_Edges":
        starts, room = offsets_of(sizes)[:-1], int(sizes.sum())
        return cls(starts, starts.copy(), *(np.empty(room, kind) for kind in (np.int32, np.float32, np.int32)))

    def entries(self) -> Ints:
        return spans(self.starts, self.ends - self.starts)


def affordable(sizes: Ints) -> Ints:
    """Given the size of each basket, oldest first: all, or else the newest that fit and are not giants."""
    pairs = sizes.astype(np.int64) ** 2
    if pairs.sum() <= MOST_PAIRS:
        return np.arange(len(sizes))
    ordinary = np.flatnonzero(sizes <= giant_size(sizes))
    return ordinary[np.cumsum(pairs[ordinary][::-1])[::-1] <= MOST_PAIRS]


def fit(items: Ints, offsets: Ints, names: Sequence[str]) -> WeightedRules:
    """The weighted rules of some baskets, none of which repeats an item."""
    counts, sizes = np.bincount(items), np.diff(offsets)
    order = by_popularity(names, counts)
    numbers = np.zeros(len(counts), np.int32)
    numbers[order] = np.arange(len(order))
    baskets, counts = _Lists(numbers.take(items), offsets), counts[order]
    popular = WeightedRules.of_items([names[item] for item in order.tolist()], counts, len(sizes))
    if not (votes := _votes(sizes)).any():
        return popular
    holders = _Lists(np.empty(len(items), np.int32), offsets_of(counts))
    sums, size_sums = np.zeros((2, len(counts)), np.int64)
    _list_holders(baskets, votes, holders.values, holders.offsets.copy(), sums, size_sums)

    occurrences, pairs = int(sizes[votes > 0].sum()), int((sizes[votes > 0] ** 2).sum())
    scale = occurrences / int(sums.sum())
    size_norm = np.sqrt(scale * int(size_sums.sum()) / SIZE_SHARE)
    moments = _moments(scale, scale * sums.astype(np.float64), scale * size_sums / size_norm, pairs)
    neighbours = _Edges.with_room(_neighbourhoods(sums, pairs / occurrences))
    scratch = np.zeros((3, len(counts) + 1), np.int64)
    _find_neighbours(baskets, holders, votes + (1 << _COUNT_SHIFT), moments, neighbours, *scratch)
    rules = _both_ways(*_regressed(moments, _denoised(moments, neighbours)))

    kept, lengths = rules.entries(), rules.ends - rules.starts
    right, weights = rules.items[kept], rules.weights[kept]
    explained = np.bincount(right, weights * np.repeat(moments.sizes, lengths), len(counts))
    base, trust = (moments.sizes - explained).clip(0) / size_norm, sums / (sums + DOUBT / scale)
    return replace(popular, base=base, trust=trust).with_rules(lengths, right, weights, rules.both[kept])


def _votes(sizes: Ints) -> Ints:
    """A long basket says less of each of its pairs, a giant far less, and one of a single item nothing."""
    lengths = sizes.clip(1)
    worth = np.minimum(giant_size(sizes) / lengths, 1) ** GIANT_POWER / np.sqrt(lengths)
    return np.asarray(np.where(sizes > 1, _VOTE_UNIT * worth, 0), np.int64)


def _moments(scale: float, counts: Floats, sizes: Floats, pairs: int) -> _Moments:
    common = min(len(counts), MOST_COMMON, int(np.sqrt(pairs)) // 2)  # so that they cost far less than counting does
    variances = PENALTY + (1 + PENALTY_PER_BASKET) * counts - sizes**2
    spreads = (counts + PENALTY) ** -POPULARITY_POWER
    return _Moments(scale, sizes, variances, spreads, np.zeros(common * (common + 1) // 2, np.float32))


def _neighbourhoods(votes: Ints, basket_size: float) -> Ints:
    """How many neighbours each item gets: more where baskets are long, and fewer if it is seldom bought."""
    most = np.clip(2 * basket_size, FEWEST_NEIGHBOURS, MOST_NEIGHBOURS)
    ordered = np.sort(votes)[::-1]
    usual = ordered[np.searchsorted(np.cumsum(ordered), WELL_KNOWN * votes.sum())]
    return np.asarray(np.ceil(most * np.sqrt(np.minimum(votes / usual, 1))), np.int64)


def _denoised(moments: _Moments, neighbours: _Edges) -> _Edges:
    """Where even the popular items show little beyond chance, shrink the covariances that may be accidents."""

    def beyond_chance(covariances: Any, one: Ints, other: Ints) -> tuple[Floats, Floats]:
        expected = moments.sizes[one] * moments.sizes[other] / SIZE_SHARE
        return covariances - (1 - SIZE_SHARE) * expected, expected

    one, other = np.tril_indices(min(SIGNAL_SAMPLE, int(np.sqrt(2 * len(moments.common)))), -1)
    excess, expected = beyond_chance(moments.common[one * (one + 1) // 2 + other], one, other)
    signal = float((excess**2).sum() / max(expected.sum(), 1)) - 1  # chance alone gives a variance of `expected`
    if signal > CLEAR_SIGNAL:
        return neighbours
    noise = max(signal, FAINTEST_SIGNAL) ** -2
    entries = neighbours.entries()
    owners = np.repeat(np.arange(len(moments.sizes)), neighbours.ends - neighbours.starts)
    excess, expected = beyond_chance(neighbours.weights[entries], owners, neighbours.items[entries])
    neighbours.weights[entries] -= excess * noise * expected / (noise * expected + excess**2)
    return neighbours


def _regressed(moments: _Moments, neighbours: _Edges) -> tuple[_Edges, Floats]:
    """The neighbours with their coefficients as weights, and the variance of each item that they leave."""
    coefficients, residuals = np.zeros_like(neighbours.weights), moments.variances.copy()
    places = np.full(len(residuals), MOST_NEIGHBOURS, np.uint8)
    matrix = np.zeros((MOST_NEIGHBOURS + 1, MOST_NEIGHBOURS + 1), np.float32)
    _regress(moments, neighbours, coefficients, residuals, places, np.zeros(MOST_NEIGHBOURS, np.float32), matrix)
    return neighbours._replace(weights=coefficients), residuals.clip(PENALTY)


def _both_ways(neighbours: _Edges, residuals: Floats) -> _Edges:
    """The rules from each item: to its neighbours, and to the items whose neighbour it is."""
    named = np.bincount(neighbours.items[neighbours.entries()], minlength=len(residuals))
    rules = _Edges.with_room(named + neighbours.ends - neighbours.starts)
    _mirror(neighbours, residuals, rules)
    _keep_strongest(rules, np.zeros(len(residuals), np.int64), np.full(len(residuals), -1))
    return rules


@borrowing_kernel
def _list_holders(baskets: _Lists, votes: Any, holders: Any, ends: Any, sums: Any, size_sums: Any) -> None:
    for basket in range(len(votes)):
        first, end = baskets.offsets[basket], baskets.offsets[basket + 1]
        for at in range(first, end):
            item = natural(baskets.values[natural(at)])
            holders[natural(ends[item])] = basket
            ends[item] += 1
            sums[item] += votes[basket]
            size_sums[item] += votes[basket] * (end - first)


@borrowing_kernel
def _find_neighbours(
    baskets: _Lists, holders: _Lists, votes: Any, moments: _Moments, found: _Edges, sums: Any, met: Any, keys: Any
) -> None:
    """Choose each item's neighbours, with their covariances as weights, and fill in the common items' covariances."""
    items, sizes = len(found.starts), moments.sizes
    for item in range(items):
        count = _count_with(item, baskets, holders, votes, sums, met)
        for other in range(items):  # that it never meets a popular item tells something too
            if sizes[item] * sizes[other] < 1:
                break
            met[count] = other
            count += sums[other] == 0
        row = _row_of(item)
        if row < len(moments.common):
            for other in range(item):
                moments.common[natural(row + other)] = _covariance(moments, sums, item, other)
        for at in range(count):
            other = met[at]
            strength = abs(_covariance(moments, sums, item, other)) * moments.spreads[natural(other)]
            keys[at] = _key(strength * (other != item), other)
        first, end = found.starts[item], found.starts[item + 1] if item + 1 < items else len(found.items)
        chosen = _move_largest_first(keys, count, end - first)
        for at in range(chosen):
            other = _item_of(keys[at])
            if keys[at] > _ITEM_MASK:
                _add(found, item, other, _covariance(moments, sums, item, other), sums[other] >> _COUNT_SHIFT)
        for at in range(count):
            sums[natural(met[at])] = 0


@borrowing_kernel
def _count_with(item: int, baskets: _Lists, holders: _Lists, votes: Any, sums: Any, met: Any) -> int:
    """Sum the votes of an item's baskets for each other item, list those items, and return their number."""
    count, last = 0, len(holders.values) - 1
    first, end = holders.offsets[item], holders.offsets[item + 1]
    meets_most = 16 * (end - first) > len(sums)  # then it is cheaper to look for the items afterwards
    for entry in range(first, end):
        far, near = holders.values[natural(min(entry + 16, last))], holders.values[natural(min(entry + 8, last))]
        prefetch(baskets.offsets, far)
        prefetch(votes, far)
        prefetch(baskets.values, baskets.offsets[natural(near)])
        prefetch(baskets.values, baskets.offsets[natural(near + 1)] - 1)
        basket = holders.values[natural(entry)]
        vote, start, stop = (
            votes[natural(basket)],
            baskets.offsets[natural(basket)],
            baskets.offsets[natural(basket + 1)],
        )
        if meets_most:
            for at in range(start, stop):
                sums[natural(baskets.values[natural(at)])] += vote
        else:
            for at in range(start, stop):
                other = met[natural(count)] = baskets.values[natural(at)]
                count += sums[natural(other)] == 0
                sums[natural(other)] += vote
    for other in range(len(sums) - 1 if meets_most else 0):
        met[natural(count)] = other
        count += sums[natural(other)] != 0
    return count


@borrowing_kernel
def _covariance(moments: _Moments, sums: Any, item: int, other: int) -> Any:
    return (sums[natural(other)] & _VOTE_MASK) * moments.scale - moments.sizes[item] * moments.sizes[natural(other)]


@borrowing_kernel
def _regress(
    moments: _Moments, edges: _Edges, coefficients: Any, residuals: Any, places: Any, unexplained: Any, matrix: Any
) -> None:
    """Regress each item on its neighbours by Gauss-Seidel, and take what they explain from its variance."""
    for item in range(len(residuals)):
        first, size = edges.starts[item], edges.ends[item] - edges.starts[item]
        _gather(moments, edges, first, size, places, matrix)
        for a in range(size):
            unexplained[a] = edges.weights[first + a]
        for _ in range(SWEEPS):
            for a in range(size):
                step = unexplained[a] / matrix[a, a]
                coefficients[first + a] += step
                for b in range(size):
                    unexplained[natural(b)] -= step * matrix[a, natural(b)]
        for at in range(first, first + size):
            residuals[item] -= coefficients[at] * edges.weights[at]


@borrowing_kernel
def _gather(moments: _Moments, edges: _Edges, first: int, size: int, places: Any, matrix: Any) -> None:
    """The covariances among some neighbours. A rare one has only those with its own neighbours.

    `places` has for each item the spare last row of the matrix.
    """
    for a in range(size):
        one = wide(edges.items[first + a])
        places[one], matrix[a, a] = a, moments.variances[one]
        for b in range(a):
            other = wide(edges.items[natural(first + b)])
            place = _row_of(max(one, other)) + min(one, other)
            value = moments.common[natural(place)] if place < len(moments.common) else np.float32(0)
            matrix[a, natural(b)] = matrix[natural(b), a] = value
    for a in range(size):
        one = wide(edges.items[first + a])
        if _row_of(one) >= len(moments.common):
            for at in range(edges.starts[one], edges.ends[one]):
                spot = natural(places[natural(edges.items[natural(at)])])
                matrix[a, spot] = matrix[spot, a] = edges.weights[natural(at)]
    for at in range(first, first + size):
        places[edges.items[at]] = len(matrix) - 1


@borrowing_kernel
def _row_of(item: int) -> int:
    return item * (item + 1) // 2


@borrowing_kernel
def _mirror(neighbours: _Edges, residuals: Any, rules: _Edges) -> None:
    """A coefficient gives half the weight of its rule and, as the inverse covariance is symmetric, of the reverse."""
    for item in range(len(residuals)):
        for at in range(neighbours.starts[item], neighbours.ends[item]):
            other, half, both = wide(neighbours.items[at]), 0.5 * neighbours.weights[at], neighbours.both[at]
            _add(rules, other, item, half, wide(both))
            _add(rules, item, other, half * residuals[other] / residuals[item], wide(both))


@borrowing_kernel
def _keep_strongest(rules: _Edges, keys: Any, places: Any) -> None:
    """Join the two halves of each rule, and keep those of most weight. `places` is -1 for each item."""
    for item in range(len(keys)):
        first, count = rules.starts[item], 0
        for at in range(first, rules.ends[item]):
            half = places[rules.items[at]]
            if half >= first:
                rules.weights[half] += rules.weights[at]
                rules.weights[at] = 0
            places[rules.items[at]] = at
        for at in range(first, rules.ends[item]):
            if abs(rules.weights[at]) >= LEAST_WEIGHT:
                keys[count] = _key(np.float64(abs(rules.weights[at])), at - first)
                count += 1
        chosen = _move_largest_first(keys, count, wide(MOST_RULES))
        end, rules.ends[item] = rules.ends[item], first
        for at in range(first, end if chosen else first):
            if _key(np.float64(abs(rules.weights[at])), at - first) >= keys[chosen - 1]:
                _add(rules, item, wide(rules.items[at]), np.float64(rules.weights[at]), wide(rules.both[at]))


@borrowing_kernel
def _add(edges: _Edges, item: int, other: int, weight: Any, both: int) -> None:
    at = natural(edges.ends[item])
    edges.items[at], edges.weights[at], edges.both[at] = other, weight, both
    edges.ends[item] += 1


@borrowing_kernel
def _key(strength: Any, item: int) -> int:
    """An integer that orders by a strength, and then puts the lower item first. The bits of floats order as they do."""
    return wide(np.float32(strength).view(np.int32)) << 31 | (_ITEM_MASK - item)


@borrowing_kernel
def _item_of(key: int) -> int:
    return _ITEM_MASK - (key & _ITEM_MASK)


@borrowing_kernel
def _move_largest_first(keys: Any, count: int, wanted: int) -> int:
    """Sort the largest of `keys[:count]` to its front, through a heap, and return how many they are."""
    size = min(count, wanted)
    for at in range(size // 2 - 1, -1, -1):
        _sift(keys, at, size, keys[at])
    for at in range(size, count):
        if keys[natural(at)] > keys[0]:
            _sift(keys, wide(0), size, keys[at])
    for end in range(size - 1, 0, -1):
        last, keys[end] = keys[end], keys[0]
        _sift(keys, wide(0), end, last)
    return size


@borrowing_kernel
def _sift(heap: Any, start: int, size: int, key: int) -> None:
    """Put a key in place of `heap[start]`, and move it down until none below is smaller."""
    at = wide(start)
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += heap[natural(min(child + 1, size - 1))] < heap[natural(child)]
        if heap[natural(child)] >= key:
            break
        heap[natural(at)] = heap[natural(child)]
        at = child
    heap[natural(at)] = key
