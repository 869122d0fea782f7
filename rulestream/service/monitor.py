"""What the ingest loop tells its operator: dropped records, and results that are not keeping up."""

import logging
from collections import deque
from collections.abc import Iterable, Mapping
from math import inf
from time import monotonic
from typing import Any

from rulestream.service.drops import Drops
from rulestream.service.health import Health
from rulestream.storage.background import BackgroundJob
from rulestream.stream.chunks import Chunk

LOG_SECONDS = 5
"""How often at most the log tells of rejects, and of late records."""
BEHIND_SECONDS = 600
SMALL_LAG = 10_000
SMALL_WINDOW = 20

log = logging.getLogger("rulestream")


class Monitor:
    def __init__(self, health: Health) -> None:
        self._health = health
        self._rejects, self._late = Drops(), Drops()
        self._logged: dict[str, float] = {}
        self._window_records = 0
        self._noted = set[str]()
        self._lags = deque[tuple[float, int]]()

    def committed(self, chunk: Chunk, late: int, totals: Mapping[str, int], replaying: bool) -> None:
        """`late` of the chunk's records were older than the window. In a replay, they would have left it anyway."""
        records = len(chunk.batch) + len(chunk.rejects)
        self._rejects.add(records, len(chunk.rejects))
        self._late.add(records, 0 if replaying else late)
        if chunk.rejects:
            source, offset, reason, *_ = chunk.rejects[0]
            self._warn("rejected", total=totals["rejected"], source=source, offset=offset, reason=reason[:200])
        if late:
            self._warn("late", total=totals["late"])

    def published(self, status: Mapping[str, Any]) -> None:
        before, self._window_records = self._window_records, status["window_records"]
        if status.get("event_time") and self._window_records < before / 2 and before >= SMALL_WINDOW:
            fields = {"before": before, "after": self._window_records, "event_time": status["event_time"]}
            log.warning("window shrank", extra=fields)

    def check_drops(self) -> None:
        rejects = "many messages are being rejected; `rulestream rejects` shows why"
        self._health.report("rejects", rejects if self._rejects.flooded() else None)
        late = (
            "many records are older than the window, and are dropped; compare their times with the status's event_time"
        )
        self._health.report("late", late if self._late.flooded() else None)

    def check_fitting(self, jobs: Iterable[BackgroundJob[Any]], failure: str | None) -> None:
        failures, overdue = [failure], None
        for job in jobs:
            failures.append(job.failure)
            overdue = f"{job.name} has run for over ten minutes, and the rules wait for it" if job.overdue else overdue
        failure = next(filter(None, failures), None)
        self._health.report("fitting", failure and f"{failure}; serving the last good rules, and trying again")
        self._health.report("stale", overdue)

    def check_lag(self, lag: int) -> None:
        """A large backlog is a trouble if it is no smaller than it was ten minutes ago."""
        lags, now = self._lags, monotonic()
        if lag <= SMALL_LAG:
            lags.clear()
        elif not lags or now - lags[-1][0] >= 1:
            lags.append((now, lag))
        while len(lags) > 1 and now - lags[1][0] >= BEHIND_SECONDS:
            lags.popleft()
        behind = lags and now - lags[0][0] >= BEHIND_SECONDS and lag >= lags[0][1]
        self._health.report("lag", "the backlog in Kafka has not shrunk in ten minutes" if behind else None)

    def check_log(self, age: float) -> None:
        held = "a reader has held the model for over ten minutes, so its -wal file cannot be emptied"
        self._health.report("reader", held if age > BEHIND_SECONDS else None)

    def log_once(self, notes: Iterable[str]) -> None:
        for note in sorted(set(notes) - self._noted):
            log.info("note", extra={"text": note})
            self._noted.add(note)

    def _warn(self, event: str, **fields: object) -> None:
        if monotonic() >= self._logged.get(event, -inf) + LOG_SECONDS:
            log.warning(event, extra=fields)
            self._logged[event] = monotonic()
