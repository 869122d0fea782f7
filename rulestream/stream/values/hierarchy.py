"""Item hierarchies: a basket with an item also holds each group that the item is in."""

from collections.abc import Iterable, Sequence

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.rules.arrays import Bools
from rulestream.rules.association.itemsets import Itemsets
from rulestream.stream.values.names import clean


class Hierarchy:
    """Built from a table with a header: an item, then ever wider groups. A group is named like `dairy (aisle)`."""

    def __init__(self, table: Sequence[Sequence[str]], ignore_case: bool = False) -> None:
        rows = [[clean(cell, ignore_case) for cell in row] for row in table]
        if len(rows) < 2 or len(rows[0]) < 2:
            raise RulestreamError("a hierarchy needs a header, and rows of an item followed by its groups")
        levels = [name.lower() or f"level {place}" for place, name in enumerate(rows[0][1:], 1)]
        paths = [
            (row[0], [f"{g} ({level})" for g, level in zip(row[1:], levels, strict=False) if g]) for row in rows[1:]
        ]
        self.groups = {group for _, groups in paths for group in groups}
        self._above: dict[str, set[str]] = {}
        for item, groups in paths:
            self._above.setdefault(self.item_name(item), set()).update(groups)
        self.items = set(self._above)
        # A group is under another only if all its items are: the same name may stand in two branches.
        for _, groups in paths:
            for place, group in enumerate(groups):
                wider = set(groups[place + 1 :])
                self._above[group] = self._above.get(group, wider) & wider

    def item_name(self, name: str) -> str:
        """The item's own name, unless that is how a group is written."""
        return f"{name} (item)" if name in self.groups else name

    def above(self, name: str) -> Iterable[str]:
        return sorted(self._above.get(name, ()))

    def informative(self, itemsets: Itemsets) -> Bools:
        """Whether each itemset is free of an item beside one of its own groups, which says nothing new."""
        singles, size = itemsets.singles, len(itemsets.counts)
        pairs = [sorted((singles[name], singles[g])) for name in singles for g in self.above(name) if g in singles]
        kept, twos = np.ones(size, np.bool_), np.flatnonzero(itemsets.sizes == 2)
        found = itemsets.member(twos, 0).astype(np.int64) * size + itemsets.member(twos, 1)
        kept[twos] = ~np.isin(found, [low * size + high for low, high in pairs])
        for length in range(3, itemsets.sizes.max() + 1):
            level = np.flatnonzero(itemsets.sizes == length)
            kept[level] = np.all([kept[itemsets.without(level, position)] for position in range(3)], axis=0)
        return kept
