"""The ingest loop: commit what arrives, publish the rules as often as is cheap, and wait out what may pass.

It is the model's only writer. Other threads read the file, and hand it what they have to store.
"""

import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from threading import Event
from time import monotonic, time
from typing import Any, TypeVar, cast

from tenacity import Retrying, retry_if_exception, wait_exponential

from rulestream.errors import RulestreamError
from rulestream.models.writer import Writer
from rulestream.service.health import Health, Part
from rulestream.service.metrics import Metrics
from rulestream.service.monitor import Monitor
from rulestream.service.outputs import MOST_WAITING_BYTES, Outputs
from rulestream.service.periodic import repeating
from rulestream.service.rule_watch import RuleWatch
from rulestream.storage.background import backed_off, describe
from rulestream.storage.upkeep import FileLostError
from rulestream.stream.base import Source
from rulestream.stream.chunks import Chunk

Result = TypeVar("Result")

PUBLISH_SECONDS = 0.4
PUBLISH_SHARE = 0.1
"""The most of its time that a busy daemon spends on publishing."""
ACKNOWLEDGE_SECONDS = 5
BACKLOG_WAIT_SECONDS = 0.2
LONGEST_WRITE_RETRY_SECONDS = 30

_DISK_ERRORS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY)


@dataclass
class Daemon:
    source: Source
    writer: Writer
    outputs: Outputs
    watch: RuleWatch
    health: Health
    metrics: Metrics
    stopping: Event

    def __post_init__(self) -> None:
        self._monitor = Monitor(self.health)
        self._publish_due = self._acknowledge_due = self._retry_pause = 0.0
        self._unpublished = True
        self._publish_failure: str | None = None

    def run(self) -> None:
        """Ingest until `stopping` is set. What was committed is published on the way out, even if the source fails."""
        with self.outputs.sending(self.health), ExitStack() as watching:
            self._publish()
            watching.enter_context(repeating(self.watch.poll, "rules", self.health))
            self.health.report("startup", None)
            try:
                while not self.stopping.is_set():
                    self._step()
            except RulestreamError:
                with suppress(RulestreamError):  # the first error is the one to tell
                    self._publish(wait=True)
                raise
            self._publish(wait=True)
            self.source.acknowledge()
            watching.close()  # it polls a last time
            self._update_outbox()
        self._update_outbox()
        self.writer.upkeep.run(final=True)
        self._monitor.log_once([] if self._publish_failure else self.writer.model.notes())

    def _step(self) -> None:
        self.health.beat()
        started, chunk = monotonic(), self._poll()
        if chunk:
            with self.metrics.commit.time():
                self._commit(chunk)
            self.metrics.batch.observe(monotonic() - started)
            self._monitor.log_once(self.source.format.notes)
        self.metrics.lag = self.source.lag()
        stuck = any(self.metrics.lag.values()) or self.health.troubles.keys() & {"kafka", "partitions", "backlog"}
        if chunk or not stuck:
            self.metrics.progress = time()
        # With nothing to read, publishing holds nothing up.
        may_publish = monotonic() >= self._publish_due or (chunk is None and not self._publish_failure)
        if may_publish and (self._unpublished or self.writer.model.stale):
            self._publish()
        self._update_outbox()
        self._durably(self.writer.upkeep.run)
        self._check_health()
        if monotonic() >= self._acknowledge_due:
            self.source.acknowledge()
            self._acknowledge_due = monotonic() + ACKNOWLEDGE_SECONDS

    def _poll(self) -> Chunk | None:
        backed_up = self.outputs.waiting_bytes > MOST_WAITING_BYTES
        self.health.report("backlog", "reading waits until Kafka has taken the outbox" if backed_up else None)
        if backed_up:
            self.stopping.wait(BACKLOG_WAIT_SECONDS)
            return None
        chunk = self.source.poll()
        for part, trouble in self.source.troubles.items():
            self.health.report(cast(Part, part), trouble)
        return chunk

    def _commit(self, chunk: Chunk) -> None:
        committed, late = chunk, self.writer.model.late

        def commit() -> None:
            nonlocal committed
            if chunk.positions.items() <= self.writer.positions.items():  # an attempt that seemed to fail went through
                return
            with self.writer.transaction():
                committed = self.writer.commit(chunk)
                self.outputs.enqueue(committed, self.writer.model, self.writer.totals["records"])

        self._durably(commit)
        self.metrics.totals = totals = self._totals()
        self._monitor.committed(committed, totals["late"] - late, totals, self.source.replaying)
        self._unpublished = True

    def _publish(self, wait: bool = False) -> None:
        """Publish the rules. If that fails, the records are safe and the last results are served."""
        started, before = monotonic(), self.metrics.status
        if status := self._durably(lambda: self._try_to_publish(wait)):
            self._unpublished = False
            # Merely starting a fit shows nothing of whether its result can be published.
            is_new = any(status.get(name) != before.get(name) for name in ("records", "revision"))
            if is_new or not any(job.running for job in self.writer.model.jobs):
                self._publish_failure, self._retry_pause = None, 0
        else:
            self._retry_pause = backed_off(self._retry_pause)
            status = self.writer.store.get("status")
            if not wait:
                self._durably(self.writer.recover)
        self.metrics.totals, self.metrics.status = self._totals(), status
        self.metrics.publish.observe(seconds := monotonic() - started)
        self._publish_due = started + max(PUBLISH_SECONDS, seconds / PUBLISH_SHARE, self._retry_pause)
        self._monitor.published(status)
        self._monitor.log_once(self.writer.model.warnings())
        self._check_health()

    def _try_to_publish(self, wait: bool) -> dict[str, Any] | None:
        try:
            return self.writer.publish(wait)
        except (sqlite3.Error, FileLostError):
            raise
        except Exception as error:
            self._publish_failure = f"publishing failed: {describe(error)}"
            return None

    def _totals(self) -> dict[str, int]:
        return {**self.writer.totals, "late": self.writer.model.late}

    def _update_outbox(self) -> None:
        """Store what the senders have delivered, and what the watcher of rules has to announce."""
        delivered, announcements = self.outputs.delivered(), self.watch.announcements.copy()
        if not (delivered or announcements):
            return

        def update() -> None:
            with self.writer.transaction():
                self.outputs.remove(delivered)
                for announcement in announcements:
                    self.outputs.put("changes", announcement.messages)
                    announcement.announced.save(self.writer.store)

        self._durably(update)
        if self.metrics.status["window_records"] < self.metrics.status["records"]:  # which those messages may name
            self.writer.upkeep.note_removal()
        self.outputs.removed |= delivered
        del self.watch.announcements[: len(announcements)]

    def _check_health(self) -> None:
        status = self.metrics.status
        outdated = status.get("problem") if status.get("rules") else None
        self._monitor.check_fitting(self.writer.model.jobs, self._publish_failure or outdated)
        self._monitor.check_drops()
        self._monitor.check_lag(sum(self.metrics.lag.values()))
        self.health.report("erasure", self.writer.upkeep.trouble)
        self._monitor.check_log(self.writer.store.log.age)

    def _durably(self, write: Callable[[], Result]) -> Result:
        """Write, and for as long as the disk or the memory will not have it, try again from what the file holds."""
        for attempt in Retrying(
            retry=retry_if_exception(self._waits_out),
            wait=wait_exponential(max=LONGEST_WRITE_RETRY_SECONDS),
            sleep=self.stopping.wait,  # type: ignore[arg-type]
        ):
            with attempt:
                if attempt.retry_state.attempt_number > 1:
                    self.writer.recover()
                result = write()
        self.health.report("disk", None)
        self.health.report("memory", None)
        return result

    def _waits_out(self, error: BaseException) -> bool:
        """Whether a write is tried again after this error, which is then reported as a trouble."""
        if self.stopping.is_set():
            return False
        if isinstance(error, MemoryError):
            self.health.report("memory", "there is too little memory for the window; trying again")
        elif isinstance(error, sqlite3.OperationalError) and error.sqlite_errorcode & 0xFF in _DISK_ERRORS:
            self.health.report("disk", f"cannot write {self.writer.store.path}: {error}; trying again")
        else:
            return False
        return True
