"""Itemsets and association rules as tables, with notes on what the thresholds left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any, Self

import numpy as np

from rulestream.errors import UsageError
from rulestream.models.results import CHUNK_ROWS, ArrayTable, ListTable, Row, plural
from rulestream.models.searching import Search
from rulestream.report import parts
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.association.filtering import FLAWS, RuleFilter
from rulestream.rules.association.itemset_measures import ITEMSET_MEASURES
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.limits import Limits
from rulestream.rules.association.rules import Rules
from rulestream.rules.measures import DEFAULT_MEASURES, LOWER_IS_BETTER, at_least, at_most, exact, measure_named

NEARLY_ALL = 0.9
"""An item in this share of the records tells little, and is pointed out."""
MOST_PLOTTED = 20_000
RULE_CHARTS = [Path(__file__).with_name(name) for name in ("network.js", "charts.js")]
_WORDING = {"explained": "explained by basket size"}


@dataclass(frozen=True, kw_only=True)
class ItemsetFilter:
    closed: bool = False
    maximal: bool = False
    min_size: int | None = None
    max_size: int | None = None
    min_support: float | None = None
    max_support: float | None = None
    sort: str = "count"

    def looks_past(self, itemsets: Itemsets, max_length: int) -> bool:
        """Whether the answer may depend on itemsets that are too long to have been counted."""
        depends = self.closed or self.maximal or (self.min_size or 0) > max_length
        return bool(depends and max_length and itemsets.sizes.max() == max_length)


@dataclass(frozen=True, kw_only=True)
class RuleQuery(RuleFilter):
    sort: str = "leverage"
    measures: Sequence[str] = ()
    top: int | None = None
    """The best so many by `sort`, whatever their support."""
    segment: str | None = None
    """The rules of this segment's baskets alone."""


class ItemsetTable(ArrayTable):
    noun = "itemset"

    def __init__(self, itemsets: Itemsets, wanted: ItemsetFilter = ItemsetFilter(), max_length: int = 0) -> None:
        self.sort = wanted.sort.strip().lower().replace("-", "_")
        if self.sort not in ITEMSET_MEASURES:
            raise UsageError(f"itemsets sort by {', '.join(ITEMSET_MEASURES)}; not by {wanted.sort!r}")
        self.columns = tuple(dict.fromkeys(["items", "count", "support", self.sort]))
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
        if wanted.looks_past(itemsets, max_length):
            self.noting(
                f"Nothing longer than {max_length} items was counted, so those of {max_length} may be part of larger "
                "frequent ones. To count those too, learn with `max_length=0`, and if need be a higher `min_support`."
            )

    def __len__(self) -> int:
        return int(np.count_nonzero(self._kept))

    @cached_property
    def _numbers(self) -> Ints:
        return np.flatnonzero(self._kept)

    def _column(self, name: str, rows: Ints) -> Any:
        numbers = self._numbers[rows]
        return self.itemsets.names_of(numbers) if name == "items" else ITEMSET_MEASURES[name](self.itemsets, numbers)

    def _scores(self) -> Any:
        return ITEMSET_MEASURES[self.sort](self.itemsets, self._numbers)

    def _tie_breakers(self, rows: Ints) -> Sequence[Any]:
        numbers, itemsets = self._numbers[rows], self.itemsets
        return -itemsets.counts[numbers], itemsets.sizes[numbers], itemsets.ranks[numbers]


class RuleTable(ArrayTable):
    """Any measure is a column on demand, as in `rules["conviction"]`; `measures` adds some to the rows."""

    noun = "rule"
    own_measures: Sequence[str] = ("improvement", "value")
    """Those that do not come from a rule's contingency table."""
    more_columns: Any = None
    """What has the names of further `columns`, and makes one when it is called with its name and some rules."""

    def __init__(self, rules: Rules, hidden: Counter[str], query: RuleQuery = RuleQuery()) -> None:
        self.rules, self.min_count = rules, rules.itemsets.min_count
        self._unknown_items = query.unknown_items(rules.itemsets)
        self.hidden = hidden
        """How many rules each threshold or flaw removed."""
        self.sort, *extra = (measure_named(name, *self.own_measures) for name in (query.sort, *query.measures))
        sides = ["if", "then", "negated"] if query.negative else ["if", "then"]
        money = ["value"] if rules.itemsets.spend is not None else []
        if not money and "value" in (self.sort, *extra):
            raise UsageError("rules have a value only if their baskets were learned with `price` or `quantity`")
        self.columns = tuple(dict.fromkeys([*sides, *DEFAULT_MEASURES, *money, *extra, self.sort]))

    @classmethod
    def of(cls, itemsets: Itemsets, query: RuleQuery) -> "RuleTable":
        return cls(*query.select(itemsets), query).with_notes(query)

    def with_notes(self, query: RuleQuery) -> Self:
        below = _below_threshold(self.rules.itemsets, query.min_support, query.min_count)
        self.noting(*self._unknown_items, *self._left_out(), *below)
        if not len(self) and (query.min_size or 0) > Limits.max_length:
            self.noting(f"No rule is longer than the `max_length` of learn, which is {Limits.max_length} by default.")
        return self

    def __len__(self) -> int:
        return len(self.rules)

    @cached_property
    def in_order(self) -> Rules:
        return self.rules[self._order]

    def top(self, count: int) -> "RuleTable":
        """The best rules, as a table of their own."""
        best = self._only(self._best(count))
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
        return self._only(np.flatnonzero(np.isin(sums[rules.left] + 3 * sums[rules.right], sought)))

    def found(self, search: Search) -> "RuleTable":
        return self._only(found_among(self.rules, search))

    def for_page(self) -> parts.Content:
        return super().for_page() | {"ties": ["count", "confidence"]}

    def summary(self) -> ListTable:
        """For each right side: how common it is, how many rules lead to it, and how good they are."""
        rules = self.in_order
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

    def _figures(self) -> parts.Figures:
        content = {"rules": columns_for_page(self.rules[self._best(MOST_PLOTTED)])}
        return parts.Figures(content, [*RULE_CHARTS, Path(__file__).with_name("plot.js")])

    def _only(self, rows: Ints) -> Self:
        table = copy(self)
        for cached in ("_order", "in_order"):
            vars(table).pop(cached, None)
        table.rules = self.rules[rows]
        return table

    def _before_bounds(self) -> str:
        """The rules that the thresholds were applied to."""
        return plural(len(self) + self.hidden.total(), "candidate rule")

    def _left_out(self) -> Iterator[str]:
        hidden = self.hidden
        flawed = [f"{hidden[flaw]:,} {_WORDING.get(flaw, flaw)}" for flaw in FLAWS if flaw in hidden]
        removals = [f"{reason} removed {count:,}" for reason, count in hidden.items() if reason not in FLAWS]
        if not len(self) and not hidden:
            yield f"No rules: no two items together reach {threshold_in_force(self.rules.itemsets)}."
        if removals:
            yield f"Of {self._before_bounds()}, {'; '.join(removals)}."
        if flawed:
            yield f"Hid {plural(sum(hidden[flaw] for flaw in FLAWS), 'rule')}: {', '.join(flawed)}. `all` shows them."

    def _column(self, name: str, rows: Ints) -> Any:
        rules = self.in_order if rows is vars(self).get("_order") else self.rules[rows]
        if self.more_columns and name in self.more_columns.columns:
            return self.more_columns(name, rules)
        match name:
            case "if" | "then":
                return rules.itemsets.names_of(rules.left if name == "if" else rules.right)
            case "negated":
                return rules.negated
            case "count":
                return rules.table.both.astype(np.int64)
        return rules.measure(name)

    def _scores(self) -> Floats:
        chunks = (self.rules[first : first + 50 * CHUNK_ROWS] for first in range(0, len(self) + 1, 50 * CHUNK_ROWS))
        values = np.concatenate([chunk.measure(self.sort) for chunk in chunks])
        return -values if self.sort in LOWER_IS_BETTER else values

    def _tie_breakers(self, rows: Ints) -> Sequence[Any]:
        rules, itemsets = self.rules[rows], self.rules.itemsets
        ranks = itemsets.ranks[rules.left], itemsets.ranks[rules.right]
        return -rules.table.both, -rules.confidence, itemsets.sizes[rules.both], *ranks, rules.negated


def columns_for_page(rules: Rules) -> parts.Content:
    """What the report's table and charts need of these rules."""
    measures = ["support", "confidence", "lift", "leverage", *(["value"] if rules.itemsets.spend is not None else [])]
    return {
        "if": rules.itemsets.names_of(rules.left),
        "then": rules.itemsets.names_of(rules.right),
        "negated": rules.negated,
        "count": rules.table.both.astype(np.int64),
        **{name: rules.measure(name) for name in measures},
    }


def found_among(rules: Rules, search: Search) -> Ints:
    """The rules that a search finds. Each item is tested once, as millions of rules are too many to spell."""
    itemsets, kept = rules.itemsets, np.ones(len(rules), np.bool_)
    for term in search.terms:
        holds = itemsets.how_many([number for name, number in itemsets.singles.items() if term.fits(name)]) > 0
        sides = [holds[side] for field, side in (("if", rules.left), ("then", rules.right)) if field in term.fields]
        kept &= np.any(sides, axis=0) == term.is_wanted
    return np.flatnonzero(kept)


def threshold_in_force(itemsets: Itemsets) -> str:
    setting = "`max_itemsets`" if itemsets.limited else "`min_support` or `min_count`"
    records = plural(itemsets.records, "record")
    return f"the minimum count of {itemsets.min_count:,} in {records} (learn sets it with {setting})"


def _below_threshold(itemsets: Itemsets, min_support: float | None, min_count: int | None) -> Iterator[str]:
    asked = max(ceil(exact(min_support or 0) * itemsets.records), min_count or 0)
    if 0 < asked < itemsets.min_count:
        yield f"Nothing is counted below {threshold_in_force(itemsets)}."
