from dataclasses import dataclass, replace
from typing import Literal

from rulestream.models.arguments import FileName
from rulestream.rules.association.limits import Limits


@dataclass(frozen=True, kw_only=True)
class AssociationSettings:
    """Association rules"""

    min_support: float | None = None
    """An itemset is frequent in at least this share of the window. Default: 0.001, with a count of 5."""
    min_count: int | None = None
    """An itemset is frequent from this count."""
    max_length: int = Limits.max_length
    """The most items in an itemset, both sides of a rule together; 0 is no limit."""
    max_itemsets: int = Limits.max_itemsets
    """Past this many itemsets, the threshold rises until they fit."""
    hierarchy: FileName = None
    """A table with an item in its first column and ever wider groups in the others; 'none' removes it."""
    bins: int = 4
    """How many ranges a table's numeric column is cut into."""
    binning: Literal["quantile", "width"] = "quantile"
    """Ranges with equal numbers of rows, or of equal width."""

    @property
    def limits(self) -> Limits:
        """The counter's limits. If one threshold is given, the other's default does not apply."""
        limits = Limits(max_length=self.max_length, max_itemsets=self.max_itemsets)
        if self.min_support is None and self.min_count is None:
            return limits
        min_count = 1 if self.min_count is None else self.min_count
        return replace(limits, min_support=self.min_support or 0, min_count=min_count)
