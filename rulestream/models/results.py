"""Results as columnar tables. Rows, and their order, are worked out only when asked for."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from html import escape
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.rules import Rules
from rulestream.rules.measures import at_least, at_most, measure_named

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]

CHUNK_ROWS = 20_000
PAGE_ROWS = 20
USUAL_MEASURES = ("count", "support", "confidence", "lift", "leverage", "importance")
LOWER_IS_BETTER = ("p_value", "imbalance_ratio")
NEARLY_ALL = 0.9
"""An item in this share of the records tells little, and is pointed out."""


def json_ready(row: Mapping[str, Any]) -> Row:
    """JSON has no infinity, and orjson would write it as null, which here means undefined."""
    return {name: str(value) if value in (inf, -inf) else value for name, value in row.items()}


class Table(ABC):
    """Iterating gives a dict for each row, best first; `table["name"]` gives a column in the same order."""

    columns: Sequence[str]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _column(self, name: str, rows: Ints) -> Any: ...

    @abstractmethod
    def _merit(self) -> Floats | Ints: ...

    @abstractmethod
    def _tie_breakers(self, rows: Ints) -> Sequence[Any]: ...

    def head(self, count: int | None = PAGE_ROWS) -> Iterator[Row]:
        """The best rows, without sorting the others."""
        order = self._order if count is None else self._best(count)
        for first in range(0, len(order), CHUNK_ROWS):
            columns = (self._column(name, order[first : first + CHUNK_ROWS]) for name in self.columns)
            for values in zip(*(c if isinstance(c, list) else c.tolist() for c in columns), strict=True):
                yield dict(zip(self.columns, values, strict=True))

    def __iter__(self) -> Iterator[Row]:
        return self.head(None)

    def __getitem__(self, name: str) -> Any:
        return self._column(name, self._order)

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame({name: self[name] for name in self.columns})

    def __repr__(self) -> str:
        return "\n".join([f"<{type(self).__name__} of {len(self):,} rows>", *map(str, self.head(5))])

    def _repr_html_(self) -> str:
        def line(tag: str, values: Any) -> str:
            texts = (", ".join(v) if isinstance(v, list) else f"{v:.4g}" if isinstance(v, float) else v for v in values)
            return f"<tr>{''.join(f'<{tag}>{escape(str(text))}</{tag}>' for text in texts)}</tr>"

        rows = "".join(line("td", row.values()) for row in self.head())
        return f"<table><caption>{len(self):,} rows</caption>{line('th', self.columns)}{rows}</table>"

    @cached_property
    def _order(self) -> Ints:
        return self._best(len(self))

    def _best(self, count: int) -> Ints:
        badness = -np.nan_to_num(self._merit(), nan=-np.inf, posinf=np.inf, neginf=-np.inf)
        rows = np.arange(len(self))
        if 0 < count < len(self):
            rows = np.flatnonzero(badness <= np.partition(badness, count - 1)[count - 1])
        return np.asarray(rows[np.lexsort([*reversed(self._tie_breakers(rows)), badness[rows]])[:count]])


class ItemsetTable(Table):
    columns = ("items", "count", "support")

    def __init__(
        self,
        itemsets: Itemsets,
        *,
        closed: bool = False,
        maximal: bool = False,
        min_size: int | None = None,
        max_size: int | None = None,
        min_support: float | None = None,
        max_support: float | None = None,
    ) -> None:
        self.itemsets, self.min_count = itemsets, itemsets.min_count
        kept = itemsets.maximal() if maximal else itemsets.closed() if closed else np.ones(len(itemsets) + 1, np.bool_)
        if min_size is not None:
            kept &= itemsets.sizes >= min_size
        if max_size is not None:
            kept &= itemsets.sizes <= max_size
        for within, share in ((at_least, min_support), (at_most, max_support)):
            if share is not None:
                kept &= within(itemsets.counts, itemsets.counts[:1], share)
        kept[0] = False
        self._kept = kept

    def __len__(self) -> int:
        return int(np.count_nonzero(self._kept))

    @cached_property
    def _numbers(self) -> Ints:
        return np.flatnonzero(self._kept)

    def _column(self, name: str, rows: Ints) -> Any:
        if name == "items":
            return self.itemsets.spell(self._numbers[rows])
        counts = self.itemsets.counts[self._numbers[rows]].astype(np.int64)
        return {"count": counts, "support": counts / max(self.itemsets.records, 1)}[name]

    def _merit(self) -> Ints:
        return self.itemsets.counts[self._numbers]

    def _tie_breakers(self, rows: Ints) -> Sequence[Any]:
        return self.itemsets.sizes[self._numbers[rows]], self.itemsets.ranks[self._numbers[rows]]


class RuleTable(Table):
    """Any measure is a column on demand, as in `rules["conviction"]`; `measures` adds some to the rows."""

    def __init__(
        self,
        rules: Rules,
        hidden: Counter[str],
        sort: str = "leverage",
        measures: Sequence[str] = (),
        negative: bool = False,
    ) -> None:
        self.rules, self.min_count = rules, rules.itemsets.min_count
        self.hidden = hidden
        """How many rules each threshold or flaw removed."""
        self.sort, *extra = (measure_named(name, "improvement") for name in (sort, *measures))
        self.columns = tuple(dict.fromkeys(["if", "then", *["negated"] * negative, *USUAL_MEASURES, *extra, self.sort]))

    def __len__(self) -> int:
        return len(self.rules)

    def in_order(self) -> Rules:
        return self.rules[self._order]

    def top(self, count: int) -> "RuleTable":
        """The best rules, as a table of their own."""
        best = copy(self)
        vars(best).pop("_order", None)
        best.rules = self.rules[self._best(count)]
        return best

    def summary(self) -> list[Row]:
        """For each right side: how common it is, how many rules lead to it, and how good they are."""
        rules = self.in_order()
        _, firsts, groups = np.unique(2 * rules.right + rules.negated, return_index=True, return_inverse=True)
        best, sizes = rules[firsts], np.bincount(groups)
        columns = {
            "then": rules.itemsets.spell(best.right),
            **({"negated": best.negated.tolist()} if "negated" in self.columns else {}),
            "share": (best.table.right / max(rules.itemsets.records, 1)).tolist(),
            "rules": sizes.tolist(),
            **{
                f"mean_{name}": (np.bincount(groups, rules.measure(name)) / sizes).tolist()
                for name in ("confidence", "lift")
            },
            "best_if": rules.itemsets.spell(best.left),
            "best_confidence": best.confidence.tolist(),
        }
        rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
        return sorted(rows, key=lambda row: (-row["rules"], row["then"]))

    def _column(self, name: str, rows: Ints) -> Any:
        rules = self.rules[rows]
        match name:
            case "if" | "then":
                return rules.itemsets.spell(rules.left if name == "if" else rules.right)
            case "negated":
                return rules.negated
            case "count":
                return rules.table.both.astype(np.int64)
        return rules.measure(name)

    def _merit(self) -> Floats:
        parts = (self.rules[first : first + 50 * CHUNK_ROWS] for first in range(0, len(self) + 1, 50 * CHUNK_ROWS))
        values = np.concatenate([part.measure(self.sort) for part in parts])
        return -values if self.sort in LOWER_IS_BETTER else values

    def _tie_breakers(self, rows: Ints) -> Sequence[Any]:
        rules, itemsets = self.rules[rows], self.rules.itemsets
        ranks = itemsets.ranks[rules.left], itemsets.ranks[rules.right]
        return -rules.table.both, -rules.confidence, itemsets.sizes[rules.both], *ranks, rules.negated
