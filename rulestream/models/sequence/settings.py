from dataclasses import dataclass

from rulestream.errors import UsageError
from rulestream.models.association.settings import AssociationSettings
from rulestream.rules.association.limits import Limits
from rulestream.stream.values.times import parse_span

MOST_PATTERNS = 2_000_000


@dataclass(frozen=True, kw_only=True)
class SequenceSettings:
    """Sequential rules"""

    min_support: float | None = None
    """A pattern is frequent in at least this share of the sequences. Default: 0.001, with a count of 5."""
    min_count: int | None = None
    """A pattern is frequent from this count."""
    max_length: int = Limits.max_length
    """The most events in a pattern; 0 is no limit."""
    max_itemsets: int = 500_000
    """Past this many patterns, the threshold rises until they fit."""
    within: str | None = None
    """Each step of a pattern is at most this long after the last, as in 2h; 'none' removes the limit."""
    watch: str | None = None
    """The event to raise alerts for, or 'not EVENT' for a sequence that ends without it; 'none' removes it."""
    alert_probability: float | None = None
    """An alert is raised from this probability of the watched event. Default: 0.5, or more if it is common anyway."""

    def __post_init__(self) -> None:
        if not 1 <= self.max_itemsets <= MOST_PATTERNS:
            raise UsageError(f"`max_itemsets` must be from 1 to {MOST_PATTERNS:,} for sequences")
        if not 0 <= (self.alert_probability or 0) <= 1:
            raise UsageError(f"`alert_probability` is a share from 0 to 1, not {self.alert_probability}")

    @property
    def limits(self) -> Limits:
        names = "min_support", "min_count", "max_length", "max_itemsets"
        return AssociationSettings(**{name: getattr(self, name) for name in names}).limits

    @property
    def within_us(self) -> int | None:
        """`within`, in microseconds."""
        return None if self.within in (None, "none") else 1000 * parse_span(str(self.within))

    @property
    def watched(self) -> str | None:
        return None if self.watch == "none" else self.watch
