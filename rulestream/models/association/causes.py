"""Which changes have one cause. An item that is delisted takes all its rules along, and a new rule lifts its items."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from rulestream.models.association.differences import Differences, Shift, Sides
from rulestream.rules.arrays import Bools, Ints
from rulestream.rules.association.naming import column_of

MOSTLY = 2 / 3
"""A pair accounts for the change of one of its items if it has this share of that change."""
NEARLY_ALL = 0.9
"""If a pair has this share of an item's records, they cannot be told apart, and the rule says more than the item."""
WEAK_LEVEL = 0.001
"""For telling apart two explanations of a change that is itself certain."""


class Causes:
    """`views` has, for each period, the bundle of each rule in view."""

    def __init__(self, found: Differences, changed: Ints, views: Sequence[Mapping[Sides, int]], ordered: bool) -> None:
        self._found, self._views, self._ordered = found, views, ordered
        self._gain = np.diff(found.both / found.records, axis=0)[0]
        self._sign = np.zeros(len(found.rules), np.int64)
        self._sign[changed] = np.sign(self._gain[changed])
        self._group = {number: number for number in changed.tolist()}
        self._first_with: dict[Hashable, int] = {}
        items, rules = changed[changed < len(found.items)], changed[changed >= len(found.items)]
        self.own = set(rules[self._beyond_their_items(rules)].tolist())
        """The rules whose change is their own, and not that of an item."""
        for item, pair in self._accounting_pairs(items):
            self._explain(item, pair)
        for number in changed.tolist():
            self._link(number)

    def groups(self) -> list[list[int]]:
        """The changes of each cause. A rule that is itself the cause comes first, and else an item."""
        found, groups = self._found, dict[int, list[int]]()
        confidence = (found.both / np.maximum(found.left, 1)).max(axis=0)
        keys = list(zip((-abs(self._gain)).tolist(), (-confidence).tolist(), strict=True))
        for number in sorted(self._group, key=lambda n: (n not in self.own, n >= len(found.items), keys[n])):
            groups.setdefault(self._root(number), []).append(number)
        return list(groups.values())

    def _beyond_their_items(self, rules: Ints) -> Bools:
        """Whether each rule has no changed item, or has changed in count and in lift as well as in confidence."""
        found = self._found
        both, left, right, records = (a[:, rules] for a in (found.both, found.left, found.right, found.records))
        shares = np.maximum(right, 0.5) / records
        lift = Shift.of(both, left, shares[1] / shares[0]).sign_at(found.level[rules])
        is_own = lift * Shift.of(both, records).sign_at(WEAK_LEVEL) > 0
        in_view = np.array([any(found.rules[rule] in view for view in self._views) for rule in rules], np.bool_)
        return np.asarray(is_own & in_view | np.array([not self._changed_items(rule) for rule in rules], np.bool_))

    def _accounting_pairs(self, items: Ints) -> Iterator[tuple[int, int]]:
        """For each changed item, the rule from one other item to it that has most of its change, if any does."""
        best, found = dict[int, int](), self._found
        for rule in np.argsort(abs(self._gain), kind="stable").tolist():
            left, right = found.rules[rule]
            if len(left) == len(right) == 1:
                best[found.items[right[0]]] = rule
        for item in items.tolist():
            if item in best and self._gain[best[item]] / self._gain[item] >= MOSTLY:
                yield item, best[item]

    def _explain(self, item: int, pair: int) -> None:
        """Join an item to the rule that changed it, or to the item that it moves with."""
        found, sign = self._found, self._sign[item]
        more, other = int(sign > 0), found.items[found.rules[pair][0][0]]
        is_tied = found.rules[pair] in self._views[more]
        is_new = not found.left[1 - more, pair] and sign > 0
        has_moved = found.confidence.sign[pair] == sign and found.confidence.p_value[pair] <= found.level[pair]
        is_all = is_tied and found.both[more, pair] >= NEARLY_ALL * found.both[more, item]
        only_there = Shift.of(found.both[:, [pair]], found.right[:, [pair]]).sign_at(WEAK_LEVEL)[0] == sign
        if pair in self._group and ((has_moved and only_there) or (is_all and (has_moved or is_new))):
            self.own.add(pair)
            self._join(item, pair)
        elif is_tied and self._sign[other] == sign:
            self._join(item, other)

    def _link(self, number: int) -> None:
        found, keys = self._found, list[Hashable]()
        left, right = rule = found.rules[number]
        if left and number not in self.own:
            self._join(number, max(self._changed_items(number), key=lambda item: abs(self._gain[item])))
            return
        # As one value of a table's column rises, another falls.
        columns = [column_of(name) or name for name in (*left, *right)]
        keys.append(tuple(columns) if self._ordered else frozenset(columns))
        if rule in (view := self._views[more := int(self._sign[number] > 0)]):
            keys.append((more, view[rule]))
        for key in keys:
            self._join(number, self._first_with.setdefault(key, number))

    def _changed_items(self, rule: int) -> list[int]:
        items = (self._found.items[name] for side in self._found.rules[rule] for name in side)
        return [item for item in items if item in self._group]

    def _join(self, one: int, other: int) -> None:
        self._group[self._root(one)] = self._root(other)

    def _root(self, number: int) -> int:
        while (above := self._group[number]) != number:
            self._group[number], number = self._group[above], above
        return number
