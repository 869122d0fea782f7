"""When the weights of the recommendations are fitted again. A small change to a large window does not pay for that."""

from collections.abc import Callable
from time import monotonic

import numpy as np

from rulestream.models.association.state import Fit
from rulestream.models.association.window import BasketWindow
from rulestream.rules.association.weighting import affordable, fit
from rulestream.storage.store import Store

SMALL_WINDOW = 200_000
"""The weights of a window with so few items in all its baskets are fitted after every change."""
REFIT_SHARE = 0.05
"""Those of a larger one, when this share of its baskets has changed, or when the sales of one item have."""
ITEM_CHANGE, ITEM_CHANGE_OF_WINDOW, LEAST_ITEM_CHANGE = 0.25, 0.001, 20
"""An item's count must have moved by all three: a share of itself, a share of the baskets, and a number."""
PAUSE_FACTOR, LONGEST_PAUSE_SECONDS = 10, 30
"""The daemon fits a large window after any change, but waits this many times as long as the last fit took."""


def fit_later(window: BasketWindow, serial: int) -> Callable[[], Fit]:
    """A job that fits the weights of this moment, on any thread."""
    live, size = window.log.oldest(len(window)), len(window)
    baskets = window.plain(live[affordable(window.log.sizes(live))])
    return lambda: Fit(fit(baskets.items, baskets.offsets, baskets.names), serial, size)


def refresh_later(last: Fit | None, window: BasketWindow, serial: int) -> Callable[[], Fit]:
    """A job that gives the last fit without the items that have left, if it still serves; otherwise a new one."""
    if last and window.log.occurrences > SMALL_WINDOW and last.behind(serial, len(window)) < REFIT_SHARE * len(window):
        rules, sales = last.rules, np.append(window.item_counts(), 0)
        items = np.array([window.names.get(name, -1) for name in rules.names], np.int64)
        before = np.zeros(len(sales))
        before[items] = rules.counts * last.size / max(rules.records, 1)
        least = np.maximum(ITEM_CHANGE * before, max(ITEM_CHANGE_OF_WINDOW * len(window), LEAST_ITEM_CHANGE))
        if (abs(sales - before) < least).all():
            gone = (sales[items] == 0) & (rules.counts > 0)
            return lambda: last._replace(rules=rules.without(gone)) if gone.any() else last
    return fit_later(window, serial)


class Refitting:
    """The published weights, and the writer's jobs that renew them."""

    def __init__(self, store: Store, window: BasketWindow, last: Fit | None) -> None:
        self._store, self._window, self._last = store, window, last
        self._resume = 0.0
        self.has_learned = False
        """Until then, as in a `learn` with nothing new, any change is worth a fit."""
        self.is_void = False
        """Whether the last fit is of other items than the window's, as when cut points have moved."""

    def behind(self, serial: int) -> int:
        return self._last.behind(serial, len(self._window)) if self._last else 0

    def is_due(self, serial: int) -> bool:
        """Whether the daemon should fit again."""
        is_cheap = self._window.log.occurrences <= SMALL_WINDOW
        is_outdated = self.is_void or not self._last or self.behind(serial) > 0
        return is_outdated and (is_cheap or monotonic() >= self._resume)

    def job(self, serial: int, at_once: bool) -> Callable[[], Fit | None]:
        if not (at_once or self.is_due(serial)):
            return lambda: None
        may_serve = not self.is_void and (self.has_learned or not self.behind(serial))
        self.is_void = False
        if at_once:
            return refresh_later(self._last if may_serve else None, self._window, serial)
        work = fit_later(self._window, serial)

        def timed() -> Fit:
            started, result = monotonic(), work()
            self._resume = monotonic() + min(PAUSE_FACTOR * (monotonic() - started), LONGEST_PAUSE_SECONDS)
            return result

        return timed

    def publish(self, new: Fit | None) -> None:
        if new and new is not self._last:
            new.publish(self._store)
            self._last = new
