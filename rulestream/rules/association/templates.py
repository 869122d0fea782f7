"""Rule templates, after Gow, Colton, Cairns and Miller (2012): which groups of items stand on each side, how often."""

import re
from collections.abc import Mapping, Sequence
from math import inf

import numpy as np

from rulestream.errors import UsageError
from rulestream.rules.arrays import Bools
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.naming import find_items, not_found
from rulestream.rules.association.rules import Rules

Groups = Mapping[str, Sequence[str]]

_TERM = re.compile(r"(?P<name>.+?)\s*(?:(?P<mark>[?*+])|\{(?P<least>\d{1,9})(?P<comma>,(?P<most>\d{0,9}))?\})?")
_COMMA = re.compile(r",(?!\d*\})")
_MARKS = {None: (1, 1), "?": (0, 1), "*": (0, inf), "+": (1, inf)}
ANY = "any"


class Template:
    """`activity{1,3}, level? -> outcome`. A term is a group, a column or an item; `any` is every other item."""

    def __init__(self, text: str, groups: Groups, itemsets: Itemsets) -> None:
        sides = re.split("->|→", text)
        if len(sides) != 2:
            raise UsageError(f"a template has two sides, as in 'activity{{1,3}} -> outcome'; {text!r} does not")
        self._groups, self._itemsets = {name.lower(): members for name, members in groups.items()}, itemsets
        self._left, self._right = map(self._fitting, sides)

    def matches(self, rules: Rules) -> Bools:
        return np.asarray(self._left[rules.left] & self._right[rules.right])

    def _fitting(self, side: str) -> Bools:
        """Which itemsets may be this side."""
        terms = dict(map(_parse_term, _COMMA.split(side)))
        least_other, most_other = terms.pop(ANY, (0, 0))
        members = {name: self._members(name) for name in terms}
        named = [single for some in members.values() for single in some]
        others = self._itemsets.sizes - self._itemsets.how_many(named)
        fits = (others >= least_other) & (others <= most_other)
        for name, (least, most) in terms.items():
            held = self._itemsets.how_many(members[name])
            fits &= (held >= least) & (held <= most)
        return fits

    def _members(self, term: str) -> list[int]:
        singles = self._itemsets.singles
        names = [name for typed in self._groups.get(term.lower(), [term]) for name in find_items(typed, singles)]
        if not names and term.lower() not in self._groups:
            raise UsageError(f"{term!r} is no group. {not_found(term, singles, self._itemsets.min_count)}")
        return [singles[name] for name in names]


def _parse_term(text: str) -> tuple[str, tuple[float, float]]:
    term = _TERM.fullmatch(text.strip())
    if not term:
        raise UsageError("a template has an empty side or term; write 'any+' for whatever items")
    if term["least"] is None:
        return term["name"], _MARKS[term["mark"]]
    return term["name"], (int(term["least"]), float(term["most"] or inf) if term["comma"] else int(term["least"]))
