"""What was spent on each item of the baskets in a window, and on each item in all."""

from collections.abc import Iterable

import numpy as np

from rulestream.rules.arrays import Floats, Ints, offsets_of, spans, with_room
from rulestream.stream.values.money import MILLIONTHS


class Takings:
    """A basket's amounts lie together, in the order of its items. Place 0 stands for a basket that has none."""

    def __init__(self) -> None:
        self._amounts, self._used, self._removed = np.zeros(1), 1, 0
        self.totals = np.zeros((0, 2))
        """For each item, the sum of its known amounts, and their number."""

    def append(self, items: Ints, offsets: Ints, amounts: Floats) -> Ints:
        """Returns where the amounts of each basket start."""
        first, self._used = self._used, self._used + len(amounts)
        self._amounts = with_room(self._amounts, self._used)
        self._amounts[first : self._used] = amounts
        self._count(items, amounts, 1)
        return first + offsets[:-1]

    def remove(self, items: Ints, offsets: Ints, firsts: Ints) -> None:
        self._count(items, self.take(offsets, firsts), -1)
        self._removed += int(np.diff(offsets)[firsts > 0].sum())

    @property
    def is_mostly_removed(self) -> bool:
        return 2 * self._removed > self._used + 10_000

    def take(self, offsets: Ints, firsts: Ints) -> Floats:
        sizes = np.diff(offsets)
        is_priced = np.repeat(firsts > 0, sizes)
        return np.where(is_priced, self._amounts[spans(firsts, sizes) * is_priced], np.nan)

    def _count(self, items: Ints, amounts: Floats, sign: int) -> None:
        known = ~np.isnan(amounts)
        self.totals = with_room(self.totals, int(items.max(initial=-1)) + 1)
        np.add.at(self.totals[:, 0], items[known], sign * amounts[known])
        np.add.at(self.totals[:, 1], items[known], float(sign))


def mean_spend(names: Iterable[str], totals: Floats) -> dict[str, float | None]:
    """From their rows of `Takings.totals`, what a basket with each item spends on it; None if that is unknown."""
    rows = zip(names, totals.tolist(), strict=True)
    return {name: total / baskets / MILLIONTHS if baskets else None for name, (total, baskets) in rows}


def settled(items: Ints, offsets: Ints, amounts: Floats) -> tuple[Ints, Ints, Floats]:
    """The baskets with one line for each item, and none for an item that was returned in full."""
    held = items >= 0
    baskets = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    keys, lines = np.unique((baskets << 32 | items)[held], return_inverse=True)
    amounts = amounts[held]
    known, returned, sums = (
        np.bincount(lines, each, len(keys)) for each in (amounts == amounts, amounts < 0, np.nan_to_num(amounts))
    )
    kept = (sums > 0) | (returned == 0)
    sizes = np.bincount(keys[kept] >> 32, minlength=len(offsets) - 1)
    return keys[kept].astype(np.int32), offsets_of(sizes), np.where(known > 0, sums, np.nan)[kept]
