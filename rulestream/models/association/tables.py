"""Itemsets and association rules as tables, with notes on what the thresholds left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np

from rulestream.errors import UsageError
from rulestream.models.results import CHUNK_ROWS, ArrayTable, ListTable, Row, plural
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.association.filtering import FLAWS, RuleFilter
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.rules import Rules
from rulestream.rules.measures import DEFAULT_MEASURES, LOWER_IS_BETTER, at_least, at_most, exact, measure_named

NEARLY_ALL = 0.9
"""An item in this share of the records tells little, and is pointed out."""


@dataclass(frozen=True, kw_only=True)
class ItemsetFilter:
    closed: bool = False
    maximal: bool = False
    min_size: int | None = None
    max_size: int | None = None
    min_support: float | None = None
    max_support: float | None = None


@dataclass(frozen=True, kw_only=True)
class RuleQuery(RuleFilter):
    sort: str = "leverage"
    measures: Sequence[str] = ()
    top: int | None = None
    """The best so many by `sort`, whatever their support."""


class ItemsetTable(ArrayTable):
    columns, noun = ("items", "count", "support"), "itemset"

    def __init__(self, itemsets: Itemsets, wanted: ItemsetFilter = ItemsetFilter()) -> None:
        if wanted.closed and wanted.maximal:
            raise UsageError("give `closed` or `maximal`, not both")
        self.itemsets, self.min_count = itemsets, itemsets.min_count
        kept = np.ones(len(itemsets) + 1, np.bool_)
        if wanted.closed or wanted.maximal:
            kept = itemsets.closed() if wanted.closed else itemsets.maximal()
        if wanted.min_size is not None:
            kept &= itemsets.sizes >= wanted.min_size
        if wanted.max_size is not None:
            kept &= itemsets.sizes <= wanted.max_size
        for within, share in ((at_least, wanted.min_support), (at_most, wanted.max_support)):
            if share is not None:
                kept &= within(itemsets.counts, itemsets.counts[:1], share)
        kept[0] = False
        self._kept = kept
        if not len(itemsets):
            self.noting(f"No itemset reaches {threshold_in_force(itemsets)}.")
        elif not kept.any():
            self.noting(f"The bounds on size and support removed all {len(itemsets):,} itemsets.")
        self.noting(*_below_threshold(itemsets, wanted.min_support, None))

    def __len__(self) -> int:
        return int(np.count_nonzero(self._kept))

    @cached_property
    def _numbers(self) -> Ints:
        return np.flatnonzero(self._kept)

    def _column(self, name: str, rows: Ints) -> Any:
        if name == "items":
            return self.itemsets.names_of(self._numbers[rows])
        counts = self.itemsets.counts[self._numbers[rows]].astype(np.int64)
        return {"count": counts, "support": counts / max(self.itemsets.records, 1)}[name]

    def _scores(self) -> Ints:
        return self.itemsets.counts[self._numbers]

    def _tie_breakers(self, rows: Ints) -> Sequence[Any]:
        return self.itemsets.sizes[self._numbers[rows]], self.itemsets.ranks[self._numbers[rows]]


class RuleTable(ArrayTable):
    """Any measure is a column on demand, as in `rules["conviction"]`; `measures` adds some to the rows."""

    noun = "rule"
    own_measures: Sequence[str] = ("improvement",)
    """Those that do not come from a rule's contingency table."""

    def __init__(self, rules: Rules, hidden: Counter[str], query: RuleQuery = RuleQuery()) -> None:
        self.rules, self.min_count = rules, rules.itemsets.min_count
        self._unknown_items = query.unknown_items(rules.itemsets)
        self.hidden = hidden
        """How many rules each threshold or flaw removed."""
        self.sort, *extra = (measure_named(name, *self.own_measures) for name in (query.sort, *query.measures))
        sides = ["if", "then", "negated"] if query.negative else ["if", "then"]
        self.columns = tuple(dict.fromkeys([*sides, *DEFAULT_MEASURES, *extra, self.sort]))

    @classmethod
    def of(cls, itemsets: Itemsets, query: RuleQuery) -> "RuleTable":
        table = cls(*query.select(itemsets), query)
        below = _below_threshold(itemsets, query.min_support, query.min_count)
        return table.noting(*table._unknown_items, *table._left_out(), *below)

    def __len__(self) -> int:
        return len(self.rules)

    def in_order(self) -> Rules:
        return self.rules[self._order]

    def top(self, count: int) -> "RuleTable":
        """The best rules, as a table of their own."""
        best = copy(self)
        vars(best).pop("_order", None)
        best.rules = self.rules[self._best(count)]
        if len(best):
            note = f"These are the best by {self.sort} of the rules with a count of {self.min_count:,} or more."
            best.notes = [*self._unknown_items, note]
        return best

    def narrowed_to(self, rows: Sequence[Row]) -> "RuleTable":
        """The table of these rules. They are found by hashes of their sides, as millions are too many to spell."""
        rules, singles = self.rules, self.rules.itemsets.singles
        codes = np.random.default_rng(0).integers(2**50, size=len(rules.itemsets.counts))
        sums = rules.itemsets.total(codes)

        def total(names: list[str]) -> int:
            return sum(int(codes[singles.get(name, 0)]) for name in names)

        sought = [total(rule["if"]) + 3 * total(rule["then"]) for rule in rows if "if" in rule]
        return type(self)(rules[np.isin(sums[rules.left] + 3 * sums[rules.right], sought)], self.hidden)

    def summary(self) -> ListTable:
        """For each right side: how common it is, how many rules lead to it, and how good they are."""
        rules = self.in_order()
        _, firsts, groups = np.unique(2 * rules.right + rules.negated, return_index=True, return_inverse=True)
        best, sizes = rules[firsts], np.bincount(groups)
        columns = {
            "then": rules.itemsets.names_of(best.right),
            **({"negated": best.negated.tolist()} if "negated" in self.columns else {}),
            "share": (best.table.right / max(rules.itemsets.records, 1)).tolist(),
            "rules": sizes.tolist(),
            **{
                f"mean_{name}": (np.bincount(groups, rules.measure(name)) / sizes).tolist()
                for name in ("confidence", "lift")
            },
            "best_if": rules.itemsets.names_of(best.left),
            "best_confidence": best.confidence.tolist(),
        }
        rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
        rows.sort(key=lambda row: (-row["rules"], row["then"]))
        common = (
            f"{', '.join(row['then'])} holds {row['share']:.0%} of the records, so nearly anything leads to it."
            for row in rows
            if row["share"] >= NEARLY_ALL and not row.get("negated")
        )
        return ListTable(rows, list(columns), "outcome").noting(*common, *self.notes)

    def _left_out(self) -> Iterator[str]:
        hidden = self.hidden
        flawed = [f"{hidden[flaw]:,} {flaw}" for flaw in FLAWS if flaw in hidden]
        removals = [f"{reason} removed {count:,}" for reason, count in hidden.items() if reason not in FLAWS]
        if not len(self) and not hidden:
            yield f"No rules: no two items together reach {threshold_in_force(self.rules.itemsets)}."
        if removals:
            yield f"Of {plural(len(self) + hidden.total(), 'candidate rule')}, {'; '.join(removals)}."
        if flawed:
            yield f"Hid {plural(sum(hidden[flaw] for flaw in FLAWS), 'rule')}: {', '.join(flawed)}. `all` shows them."

    def _column(self, name: str, rows: Ints) -> Any:
        rules = self.rules[rows]
        match name:
            case "if" | "then":
                return rules.itemsets.names_of(rules.left if name == "if" else rules.right)
            case "negated":
                return rules.negated
            case "count":
                return rules.table.both.astype(np.int64)
        return rules.measure(name)

    def _scores(self) -> Floats:
        parts = (self.rules[first : first + 50 * CHUNK_ROWS] for first in range(0, len(self) + 1, 50 * CHUNK_ROWS))
        values = np.concatenate([part.measure(self.sort) for part in parts])
        return -values if self.sort in LOWER_IS_BETTER else values

    def _tie_breakers(self, rows: Ints) -> Sequence[Any]:
        rules, itemsets = self.rules[rows], self.rules.itemsets
        ranks = itemsets.ranks[rules.left], itemsets.ranks[rules.right]
        return -rules.table.both, -rules.confidence, itemsets.sizes[rules.both], *ranks, rules.negated


def threshold_in_force(itemsets: Itemsets) -> str:
    setting = "`max_itemsets`" if itemsets.limited else "`min_support` or `min_count`"
    records = plural(itemsets.records, "record")
    return f"the minimum count of {itemsets.min_count:,} in {records} (learn sets it with {setting})"


def _below_threshold(itemsets: Itemsets, min_support: float | None, min_count: int | None) -> Iterator[str]:
    asked = max(ceil(exact(min_support or 0) * itemsets.records), min_count or 0)
    if 0 < asked < itemsets.min_count:
        yield f"Nothing is counted below {threshold_in_force(itemsets)}."
