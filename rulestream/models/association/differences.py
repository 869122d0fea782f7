"""Items and rules counted in two periods, and which of them differ by more than chance explains."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.levels import level_for
from rulestream.rules.fisher import fisher_p

Sides = tuple[tuple[str, ...], tuple[str, ...]]
"""A rule. An item is the rule with nothing on its left, whose confidence is the item's support."""


class Period(NamedTuple):
    itemsets: Itemsets
    holders: Callable[[Sequence[Collection[str]]], Ints]
    """How many of its records hold each of some itemsets, frequent or not."""
    items: int
    """How many different items it has, frequent or not."""
    mean_size: float
    """The items in an ordinary record."""
    times: Ints


class Shift(NamedTuple):
    """How some proportions differ between the periods."""

    p_value: Floats
    sign: Ints

    @classmethod
    def of(cls, hits: Ints, trials: Ints, growth: float | Floats = 1) -> "Shift":
        """Both have a row for each period. A change by any factor between 1 and `growth` is no change."""
        plain = _fisher(hits, trials)
        if np.all(growth == 1):
            return plain
        grown = _fisher(hits, np.stack([np.maximum(np.rint(trials[0] / growth), hits[0]), trials[1]]))
        return cls(np.where(plain.sign == grown.sign, np.maximum(plain.p_value, grown.p_value), 1), plain.sign)

    def sign_at(self, level: float | Floats) -> Ints:
        """1 for a significant rise, -1 for a significant fall, and else 0."""
        return np.asarray(self.sign * (self.p_value <= level))


class Differences:
    """Each array of counts has a row for each period, and a column for each of the rules, of which items come first."""

    def __init__(self, periods: Sequence[Period], rules: Collection[Sides], significance: float, ordered: bool) -> None:
        items = sorted({name for period in periods for name in period.itemsets.singles})
        self.rules: list[Sides] = [*(((), (name,)) for name in items), *sorted(rules)]
        self.items: Mapping[str, int] = {name: number for number, name in enumerate(items)}
        self.both, self.left, self.right = _count(periods, self.rules, tuple if ordered else frozenset)
        self.records = np.broadcast_to([[period.itemsets.records] for period in periods], self.both.shape)
        before, now = (period.mean_size for period in periods)
        self.growth = now / before if before and now else 1.0

        # What is tested depends on the counts, so the level is shared among all that might have been.
        lengths = np.array([len(left) + len(right) for left, right in self.rules])
        known = sum(period.items for period in periods)
        levels = [
            level_for(length, len(items), significance / 2, ordered) / 3 for length in range(2, lengths.max() + 1)
        ]
        self.level = np.array([0, significance / known, *levels])[lengths]
        self.confidence = Shift.of(self.both, self.left, self.growth)
        self.support = Shift.of(self.both, self.records, self.growth**lengths)


def _count(periods: Sequence[Period], rules: list[Sides], side_type: Callable[..., Collection[str]]) -> Ints:
    sets = {side_type(): 0}  # rules share most of their sides, which are counted once
    places = [sets.setdefault(side_type(side), len(sets)) for a, b in rules for side in (a + b, a, b)]
    counts = np.array([np.append(period.itemsets.records, period.holders(list(sets)[1:])) for period in periods])
    return np.asarray(counts[:, np.reshape(places, (-1, 3))].transpose(2, 0, 1), np.int64)


def _fisher(hits: Ints, trials: Ints) -> Shift:
    """Two-sided, as twice the smaller tail. A difference within two standard errors gets 1, which spares the sum."""
    (c, a), (d, b) = hits.astype(np.float64), (trials - hits).astype(np.float64)
    gain, p_value = a * d - b * c, np.ones(len(a))
    far = (a + b + c + d) * gain**2 > 4 * (a + b) * (c + d) * (a + c) * (b + d)
    cells = np.where(gain > 0, [a, b, c, d], [c, d, a, b])[:, far]
    p_value[far] = np.minimum(1, 2 * fisher_p(*cells))
    return Shift(p_value, np.sign(gain).astype(np.int64))
