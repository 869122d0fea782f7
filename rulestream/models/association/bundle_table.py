"""The default view of association rules: a row for each bundle, which can be opened."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from rulestream.errors import UsageError
from rulestream.models.association.tables import RuleQuery, RuleTable, found_among
from rulestream.models.results import Row, plural
from rulestream.models.searching import Search
from rulestream.rules.arrays import Ints
from rulestream.rules.association.bundles import Bundles
from rulestream.rules.association.filtering import FLAWS, RuleFilter, singles_named
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.rules import Rules

MOST_ALSO = 4
ALSO_SHARE = 1 / 3
"""`also` names so many more items at most, from the folded rules that have this share of the count of the row's own."""


def rule_table(itemsets: Itemsets, query: RuleQuery) -> RuleTable:
    """The rules as the query asks for them: in bundles, or as a plain list."""
    if query.folds:
        return bundle_table(Bundles.of(itemsets, query), query)
    refuse_open(query)
    return RuleTable.of(itemsets, query)


def refuse_open(wanted: RuleFilter) -> None:
    if wanted.open and not wanted.folds:
        raise UsageError("`all` and `keep` fold no rules, so there is no row to `open`; give `if_` or `then` instead")


def bundle_table(bundles: Bundles, query: RuleQuery) -> RuleTable:
    """Thresholds come first, so that a bundle's row is the best of its rules that meets them."""
    rows, removed = query.within_bounds(bundles.rules)
    table = BundleTable(bundles.rules[rows], _leads(bundles.numbers[rows]), removed + bundles.hidden, query)
    return table.with_notes(query)


def _leads(numbers: Ints) -> Ints:
    """For each rule, the place of the first one with the same number of a bundle."""
    first_of = np.empty(numbers.max(initial=0) + 1, np.intp)
    first_of[numbers[::-1]] = np.arange(len(numbers))[::-1]
    return first_of[numbers]


class BundleTable(RuleTable):
    """`similar` is the number of rules under a row, and `also` has their main other items.

    Opened, it has all the rules of some rows instead, each with its row's rule as `under`.
    """

    def __init__(self, members: Rules, leads: Ints, hidden: Counter[str], query: RuleQuery) -> None:
        self.members, self.leads = members, leads
        """Every rule in the bundles, strongest first, and for each the one that stands for it."""
        self.places = self._opened(query.open) if query.open else np.flatnonzero(leads == np.arange(len(leads)))
        """Where the table's rules are among the members."""
        super().__init__(members[self.places], hidden, query)
        self._query = query
        self.columns = (*self.columns, *(["under"] if query.open else ["similar", "also"]))
        if "importance" not in (self.sort, *query.measures):
            self.main_columns = [name for name in self.columns if name != "importance"]

    def folded(self, rows: Sequence[Row]) -> list[Row]:
        opened = BundleTable(self.members, self.leads, self.hidden, replace(self._query, open=["*"]))
        return list(opened.narrowed_to(rows))

    def found(self, search: Search) -> RuleTable:
        """The rules under the rows are searched too, and a bundle's row is the best of those found."""
        if self._query.top is not None:
            return super().found(search)
        places = found_among(self.members, search)
        table = BundleTable(self.members[places], _leads(self.leads[places]), self.hidden, self._query)
        table.columns, table.more_columns = self.columns, self.more_columns
        return table.noting(*self.notes)

    def _opened(self, typed: Sequence[str]) -> Ints:
        """The members of the rows whose own rule has all these items or, failing that, whose bundle does."""
        itemsets, leads = self.members.itemsets, self.leads
        holding = [itemsets.how_many(singles_named(itemsets, [text]))[self.members.both] > 0 for text in typed]
        if len(places := np.flatnonzero(np.all(holding, axis=0)[leads])):
            return places
        return np.flatnonzero(np.all([np.isin(leads, leads[holds]) for holds in holding], axis=0))

    def _only(self, rows: Ints) -> Self:
        table = super()._only(rows)
        table.places = self.places[rows]
        return table

    def _left_out(self) -> Iterator[str]:
        folded = len(self.members) - len(self)
        if folded and not len(self):
            yield f"No row holds {' and '.join(map(repr, self._query.open))}."
            return
        if folded and not self._query.open:
            yield f"Folded {plural(folded, 'similar rule')} under the rows; `open=ITEM` lists those of a row."
        is_hiding = any(flaw in self.hidden for flaw in FLAWS)
        if not len(self) and is_hiding and self.hidden.keys() - FLAWS:
            yield "No rule in view meets these options. To see the hidden ones that do, add `all`."
        elif not len(self) and is_hiding:
            nearest = "`keep=insignificant` with `sort=p-value` lists the nearest"
            yield f"No items go together more often than chance and basket size explain; {nearest}."
        yield from super()._left_out()

    def _before_bounds(self) -> str:
        removed = sum(count for reason, count in self.hidden.items() if reason not in FLAWS)
        return f"the {plural(len(self.members) + removed, 'rule')} in bundles"

    def _column(self, name: str, rows: Ints) -> Any:
        match name:
            case "similar":
                return np.bincount(self.leads)[self.places[rows]] - 1
            case "also":
                return self._also(self.places[rows])
            case "under":
                return self.members[self.leads[self.places[rows]]].spelt()
        return super()._column(name, rows)

    def _also(self, places: Ints) -> list[list[str]]:
        members, itemsets = self.members, self.members.itemsets
        is_wanted, counts = np.zeros(len(members), np.bool_), members.table.both
        is_wanted[places] = True
        near = np.flatnonzero(is_wanted[self.leads] & (counts >= ALSO_SHARE * counts[self.leads]))
        named: dict[int, dict[str, None]] = {place: {} for place in places.tolist()}
        # A rule and its mirror have the same items, and a row's own rule comes first.
        near = near[np.sort(np.unique(members.both[near] * 2 + members.negated[near], return_index=True)[1])]
        for lead, names in zip(self.leads[near].tolist(), itemsets.names_of(members.both[near]), strict=True):
            named[lead].update(dict.fromkeys(names))
        sizes = itemsets.sizes[members.both[places]].tolist()
        return [list(named[place])[size : size + MOST_ALSO] for place, size in zip(places.tolist(), sizes, strict=True)]

    def _tie_breakers(self, rows: Ints) -> Sequence[Any]:
        return [self.places[rows]]
