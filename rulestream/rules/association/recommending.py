"""Recommending: an item's score is the sum of the weights of the rules that lead to it from a basket's items."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints, offsets_of, spans
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.measures import Contingency

TIE_BREAK = 1e-4
"""The part of an item's share that is added to its score."""
MOST_DISPLACED = 100
"""So many more of the items that score best without rules are considered, as rules may count against some."""
SMOOTHING = 50
"""A rule that was not fitted weighs its confidence, as if so many more baskets had only its left side."""


class Ranking(NamedTuple):
    """Items, best first, with the rules that lead to each in the order of their weights."""

    items: Ints
    scores: Floats
    lengths: Ints
    """How many rules each item has in the arrays that follow."""
    left: Ints
    both: Ints
    weights: Floats


@dataclass(frozen=True, eq=False)
class WeightedRules:
    """The rules from item `i` are the entries `offsets[i]:offsets[i + 1]` of `right`, `weights` and `both`."""

    names: list[str] = field(repr=False)
    counts: Ints
    records: int
    base: Floats
    """What each item scores, beside its rules, for every item in the basket."""
    trust: Floats
    """How much of that an item in the basket brings, from 0 to 1. A rare one says little of what is popular with it."""
    offsets: Ints
    right: Ints
    weights: Floats
    both: Ints

    @classmethod
    def of_items(cls, names: list[str], counts: Ints, records: int) -> Self:
        """Items with no rules."""
        none, zeros = np.zeros(0, np.int32), np.zeros(len(names))
        return cls(names, counts, records, zeros, zeros, np.zeros(len(names) + 1, int), none, np.zeros(0), none)

    @classmethod
    def of_itemsets(cls, itemsets: Itemsets) -> "WeightedRules":
        """The rules of the frequent pairs, for when the baskets are not at hand."""
        return cls.of_items([], np.zeros(0, np.int64), itemsets.records).with_pairs(itemsets, itemsets.singles)

    def with_rules(self, lengths: Ints, right: Ints, weights: Floats, both: Ints) -> Self:
        """The same items with so many rules from each, in types narrow enough to store and load quickly."""
        right, both = (values.astype(np.min_scalar_type(values.max(initial=0))) for values in (right, both))
        narrow: Any = weights.astype(np.float32)
        return replace(self, offsets=offsets_of(lengths), right=right, weights=narrow, both=both)

    def with_pairs(self, itemsets: Itemsets, more: Collection[str]) -> Self:
        """With those of `more` that are frequent as further items, whose rules come from the frequent pairs."""
        singles = itemsets.singles
        added = sorted(singles.keys() & more - self.numbers.keys())
        names, numbers = self.names + added, np.full(len(itemsets.counts), -1)
        for number, name in enumerate(names):
            numbers[singles.get(name, 0)] = number
        pairs = np.flatnonzero(itemsets.sizes == 2)
        ends = itemsets.member(pairs, 0), itemsets.member(pairs, 1)
        left, right, both = np.concatenate(ends), np.concatenate(ends[::-1]), np.tile(itemsets.counts[pairs], 2)
        table = Contingency(both, itemsets.counts[left], itemsets.counts[right], itemsets.records)
        kept = np.flatnonzero(
            table.positively_correlated() & (numbers[left] >= len(self.names)) & (numbers[right] >= 0)
        )
        kept = kept[np.argsort(numbers[left[kept]], kind="stable")]
        left, right, both = left[kept], right[kept], both[kept]
        counts = np.append(self.counts, itemsets.counts[[singles[name] for name in added]])
        base, trust = (np.append(values, np.zeros(len(added))) for values in (self.base, self.trust))
        return replace(self, names=names, counts=counts, base=base, trust=trust).with_rules(
            np.append(np.diff(self.offsets), np.bincount(numbers[left] - len(self.names), minlength=len(added))),
            np.append(self.right, numbers[right]),
            np.append(self.weights, both / (itemsets.counts[left] + SMOOTHING)),
            np.append(self.both, both),
        )

    def without(self, gone: Bools) -> Self:
        """With these items nameless, and in no basket."""
        names = ["" if is_gone else name for name, is_gone in zip(self.names, gone.tolist(), strict=True)]
        return replace(self, names=names, counts=np.where(gone, 0, self.counts))

    def to_arrays(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names) if name}


class Recommender:
    """The time for an answer follows the rules that apply, and not the size of the catalogue."""

    def __init__(self, rules: WeightedRules, offered: Bools) -> None:
        self.rules, self._offered = rules, offered & (rules.counts > 0)
        self._shares = rules.counts / max(rules.records, 1)
        self._lengths = np.diff(rules.offsets)
        items = np.flatnonzero(self._offered)
        self.catalogue = len(items)
        self._popular = items[np.argsort(-rules.counts[items], kind="stable")]
        self._by_base = self._popular[np.argsort(-rules.base[self._popular], kind="stable")]

    def most_popular(self, count: int, barred: Ints) -> Ints:
        first = self._popular[: count + len(barred)]
        return first[~np.isin(first, barred)][:count]

    def __call__(self, basket: Ints, count: int, barred: Ints) -> Ranking:
        """The best so many items for a basket of distinct items. The `barred` ones include those."""
        rules, lengths = self.rules, self._lengths[basket]
        entries = spans(rules.offsets[basket], lengths)
        weights, size = rules.weights.take(entries), float(rules.trust[basket].sum())
        likely = (self._by_base if size else self._popular)[: count + len(barred) + MOST_DISPLACED]
        # Each candidate's rules are summed in one of the slots that name it.
        candidates = np.concatenate([rules.right.take(entries), likely], dtype=np.intp)
        slots = np.empty(len(rules.names), np.int32)
        slots[candidates] = every = np.arange(len(candidates), dtype=np.int32)
        slots[barred] = len(candidates)
        owners = slots.take(candidates)
        sums = np.bincount(owners[: len(entries)], weights, len(candidates) + 1)
        chosen = np.flatnonzero(owners == every)
        chosen = chosen[self._offered.take(candidates.take(chosen))]
        items = candidates.take(chosen)
        scores = (
            sums.take(chosen)
            + size * rules.base.take(items)
            + (TIE_BREAK if size or len(entries) else 1) * self._shares.take(items)
        )
        best = _best(scores, items, count)

        places = np.full(len(candidates) + 1, -1, np.int32)
        places[chosen[best]] = np.arange(len(best))
        places = places.take(owners[: len(entries)])
        used = np.flatnonzero(places >= 0)
        used = used[np.lexsort((-weights[used], places[used]))]
        left = basket[np.searchsorted(np.cumsum(lengths), used, side="right")]
        reasons = np.bincount(places[used], minlength=len(best))
        return Ranking(items[best], scores[best], reasons, left, rules.both[entries[used]], weights[used])


def by_popularity(names: Sequence[str], counts: Ints) -> Ints:
    """The items that occur, the commonest first, and otherwise by name."""
    items = np.array(sorted(np.flatnonzero(counts).tolist(), key=names.__getitem__), np.int64)
    return items[np.argsort(-counts[items], kind="stable")]


def _best(scores: Floats, items: Ints, count: int) -> Ints:
    places = np.arange(len(scores))
    if count < len(scores):
        places = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return places[np.lexsort((items[places], -scores[places]))[:count]]
