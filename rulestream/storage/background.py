"""Slow work on a snapshot, on a thread behind the ingest loop. If it fails, its last result goes on being served."""

import sqlite3
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from time import monotonic
from typing import Generic, TypeVar

from rulestream.errors import RulestreamError

Result = TypeVar("Result")

LONGEST_RETRY_SECONDS = 60
OVERDUE_SECONDS = 600


class BackgroundJob(Generic[Result]):
    """A job runs one piece of work at a time. Only the work itself runs on its thread."""

    def __init__(self, name: str, may_take_long: bool = False) -> None:
        self.name, self._may_take_long = name, may_take_long
        self.failure: str | None = None
        """Why the last run failed, until one succeeds."""
        self._thread = ThreadPoolExecutor(1, name)
        self._future: Future[Result] | None = None
        self._started = self._resume = self._pause = 0.0

    @property
    def running(self) -> bool:
        """Whether work has been started whose outcome has not been collected."""
        return self._future is not None

    @property
    def overdue(self) -> bool:
        return self.running and not self._may_take_long and monotonic() - self._started > OVERDUE_SECONDS

    def needs_attention(self, wanted: bool) -> bool:
        """Whether there is an outcome to collect or, given that a new result is `wanted`, work to start."""
        return self._future.done() if self._future else self.may_start(wanted)

    def may_start(self, wanted: bool) -> bool:
        return wanted and not self._future and monotonic() >= self._resume

    def start(self, work: Callable[[], Result]) -> None:
        self._future, self._started = self._thread.submit(work), monotonic()

    def collect(self, wait: bool = False) -> Result | None:
        """The result, if there is one. After a failure, the pause before the next start doubles."""
        if not (future := self._future) or not (wait or future.done()):
            return None
        error, self._future = future.exception(), None
        if error is None:
            self.clear()
            return future.result()
        if not isinstance(error, CancelledError):
            self.failure = f"{self.name} failed: {describe(error)}"
            self._pause = backed_off(self._pause)
            self.postpone(self._pause)
        return None

    def clear(self) -> None:
        """Forget any run and any failure, as when the owner does the work itself."""
        self._future, self.failure, self._pause = None, None, 0

    def postpone(self, seconds: float) -> None:
        self._resume = monotonic() + seconds


def backed_off(pause: float) -> float:
    """The seconds to wait after one more failure."""
    return min(2 * pause or 1, LONGEST_RETRY_SECONDS)


def describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, RulestreamError | sqlite3.Error):
        return str(error)
    return f"a fault in rulestream ({error!r:.300})"
