"""When a graph's rules are fitted again, and readers told of new triples. A few more triples do not pay for either."""

from collections.abc import Callable
from time import monotonic
from typing import TypeVar

Result = TypeVar("Result")

SMALL_GRAPH = 20_000
"""`learn` fits a graph of fewer records after every change."""
REFIT_SHARE = 0.05
"""A graph is fitted at once when this share of its records is new."""
REST_FACTOR = 12
"""Short of that, the daemon rests this many times as long as the last fit took."""
QUIET_FACTOR, LONGEST_QUIET_SECONDS = 3, 60
"""It stops resting when no record has come for this many times as long, or for so many seconds."""
SHOW_SECONDS, SHOWN_PER_SECOND = 5, 20_000
"""Readers index the whole graph again for new triples. Those wait so long, or a second for each so many records."""


class Refitting:
    def __init__(self, is_urgent: bool) -> None:
        self.is_urgent = is_urgent
        """Whether something other than plain triples has changed since the last fit began."""
        self._last_record: float | None = None
        self._cost = self._resume = self._next_showing = 0.0
        self._has_unshown = False

    def note_records(self) -> None:
        self._last_record, self._has_unshown = monotonic(), True

    def may_skip(self, new: int, size: int) -> bool:
        """Whether `learn` may leave the rules as they are. One that learns nothing is there to fit them."""
        return size >= SMALL_GRAPH and self._last_record is not None and self._is_slight(new, size)

    def may_rest(self, new: int, size: int) -> bool:
        quiet = (self._last_record or 0) + min(QUIET_FACTOR * self._cost, LONGEST_QUIET_SECONDS)
        return self._is_slight(new, size) and monotonic() < min(self._resume, quiet)

    def timed(self, fit: Callable[[], Result]) -> Callable[[], Result]:
        self.is_urgent = False

        def run() -> Result:
            started, result = monotonic(), fit()
            self._cost = monotonic() - started
            self._resume = monotonic() + REST_FACTOR * self._cost
            return result

        return run

    @property
    def is_showing_due(self) -> bool:
        return self._has_unshown and (self.is_urgent or monotonic() >= self._next_showing)

    def note_showing(self, size: int) -> None:
        self._has_unshown, self._next_showing = False, monotonic() + max(SHOW_SECONDS, size / SHOWN_PER_SECOND)

    def _is_slight(self, new: int, size: int) -> bool:
        return not self.is_urgent and new < REFIT_SHARE * size
