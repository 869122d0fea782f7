"""The ingest loop: commit what arrives, publish the rules as often as is cheap, and wait out what may pass."""

import logging
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf
from threading import Event
from time import monotonic

from rulestream.errors import RulestreamError
from rulestream.model.writer import Writer
from rulestream.service.health import Health
from rulestream.service.metrics import Metrics
from rulestream.service.outputs import MOST_WAITING_BYTES, Outputs
from rulestream.stream.kafka import CHUNK_SECONDS, KafkaSource
from rulestream.stream.records import Chunk

PUBLISH_SECONDS = 0.4
PUBLISH_SHARE = 0.1
"""The most of its time that a busy daemon spends on publishing."""
REPORT_SECONDS = 5
"""How often offsets go to Kafka, and rejects to the log."""
LONGEST_RETRY_SECONDS = 30

_DISK_ERRORS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY)

log = logging.getLogger("rulestream")


@dataclass
class Daemon:
    source: KafkaSource
    writer: Writer
    outputs: Outputs | None
    group: str | None
    health: Health
    metrics: Metrics
    stopping: Event

    def __post_init__(self) -> None:
        self._publish_due = self._report_due = 0.0
        self._rejects_logged, self._unpublished = -inf, True
        self._noted = set[str]()
        self._group_problem: str | None = None

    def run(self) -> None:
        """Until `stopping` is set. Whatever was committed is published on the way out, also after a Kafka error."""
        self._durably(self._publish)
        self.health.report("startup", None)
        try:
            while not self.stopping.is_set():
                self._turn()
        except RulestreamError:
            self.writer.publish()
            raise
        self._publish(wait=True)
        self._report_offsets()
        self._log_notes(self.writer.model.notes())

    def _turn(self) -> None:
        self.health.beat()
        started, chunk = monotonic(), self._poll()
        if chunk:
            with self.metrics.commit.time():
                self._durably(lambda: self._commit(chunk))
            self.metrics.batch.observe(monotonic() - started)
            self._log_rejects(chunk)
            self._log_notes(self.source.format.notes)
        self.metrics.lag = self.source.lag()
        if chunk or not (any(self.metrics.lag.values()) or self.health.troubles.keys() & {"kafka", "backlog"}):
            self.metrics.progress.set_to_current_time()
        # With nothing to read, publishing holds nothing up.
        if (self._unpublished or self.writer.model.stale) and (chunk is None or monotonic() >= self._publish_due):
            self._durably(self._publish)
        if monotonic() >= self._report_due:
            self._report_offsets()

    def _poll(self) -> Chunk | None:
        backed_up = bool(self.outputs and self.outputs.waiting_bytes > MOST_WAITING_BYTES)
        self.health.report("backlog", "reading waits until Kafka has taken the outbox" if backed_up else None)
        if backed_up:
            self.stopping.wait(CHUNK_SECONDS)
            return None
        chunk = self.source.poll()
        self.health.report("kafka", None if self.source.connected else "no broker answers")
        return chunk

    def _commit(self, chunk: Chunk) -> None:
        if chunk.positions.items() <= self.writer.positions.items():  # an attempt that seemed to fail went through
            return
        with self.writer.store.transaction():
            self.writer.commit(chunk)
            if self.outputs:
                self.outputs.note(chunk, self.writer.totals["records"])
        self.metrics.totals, self._unpublished = dict(self.writer.totals), True

    def _publish(self, wait: bool = False) -> None:
        started = monotonic()
        self.metrics.totals, self.metrics.status = dict(self.writer.totals), self.writer.publish(wait)
        seconds, self._unpublished = monotonic() - started, False
        self.metrics.publish.observe(seconds)
        self._publish_due = started + max(PUBLISH_SECONDS, seconds / PUBLISH_SHARE)

    def _durably(self, write: Callable[[], None]) -> None:
        """Write, and if the disk will not have it, try again from what the file holds, until it does."""
        pause = 0
        while True:
            try:
                if pause:
                    self.writer.recover()
                write()
                return self.health.report("disk", None)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF not in _DISK_ERRORS:
                    raise
                self.health.report("disk", f"cannot write {self.writer.store.path}: {error}; trying again")
                pause = min(2 * pause or 1, LONGEST_RETRY_SECONDS)
                if self.stopping.wait(pause):
                    raise

    def _log_rejects(self, chunk: Chunk) -> None:
        if chunk.rejects and monotonic() >= self._rejects_logged + REPORT_SECONDS:
            source, offset, reason, _ = chunk.rejects[0]
            example = {"source": source, "offset": offset, "reason": reason[:200]}
            log.warning("rejected", extra={"total": self.writer.totals["rejected"], **example})
            self._rejects_logged = monotonic()

    def _log_notes(self, notes: Iterable[str]) -> None:
        for note in sorted(set(notes) - self._noted):
            log.info("note", extra={"text": note})
            self._noted.add(note)

    def _report_offsets(self) -> None:
        if self.group and self.source.connected:
            problem = self.source.report_offsets(self.group)
            if problem and problem != self._group_problem:
                log.warning("offsets not reported", extra={"group": self.group, "reason": problem})
            self._group_problem = problem
        self._report_due = monotonic() + REPORT_SECONDS
