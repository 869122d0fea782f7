"""Which itemsets are frequent."""

from dataclasses import dataclass

from rulestream.errors import UsageError
from rulestream.rules.measures import exact


@dataclass(frozen=True)
class Limits:
    min_support: float = 0.001
    min_count: int = 5
    max_length: int = 3
    max_itemsets: int = 5_000_000

    def __post_init__(self) -> None:
        if not 0 <= self.min_support <= 1:
            raise UsageError(f"`min_support` is a share from 0 to 1, not {self.min_support}; `min_count` takes a count")
        if not 1 <= self.min_count < 2**31:
            raise UsageError("`min_count` must be from 1 to 2,000,000,000")
        if self.max_length < 0:
            raise UsageError("`max_length` must be a number of items, or 0 for no limit")
        if not 1 <= self.max_itemsets <= 50_000_000:
            raise UsageError("`max_itemsets` must be from 1 to 50,000,000")

    def threshold(self, baskets: int) -> int:
        top, bottom = exact(self.min_support).as_integer_ratio()
        return max(self.min_count, -(-top * baskets // bottom))
