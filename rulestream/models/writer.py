"""The one process that writes a model, and the order in which things are committed."""

import gc
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from time import time
from typing import Any, Self

from filelock import FileLock, Timeout

from rulestream.errors import RulestreamError
from rulestream.models import rejects
from rulestream.models.inspection import need_records
from rulestream.models.settings import Settings
from rulestream.storage import announced
from rulestream.storage.store import Store, need_folder
from rulestream.storage.upkeep import Upkeep
from rulestream.stream.chunks import Chunk
from rulestream.stream.values.times import NO_TIME, format_time
from rulestream.stream.windows import Window


class LockedError(RulestreamError):
    """Another process is writing the model."""


@contextmanager
def locked(path: Path) -> Iterator[None]:
    need_folder(path)
    try:
        with FileLock(f"{path.resolve()}.lock").acquire(blocking=False):
            yield
    except Timeout:
        raise LockedError(f"another process is writing {path}; a model has one writer at a time") from None


class Writer:
    """A model's writer, which holds its lock. Nothing changes, and no new file stays, until `start` has succeeded."""

    def __init__(self, path: Path) -> None:
        with ExitStack() as stack:
            stack.enter_context(locked(path))
            if not path.exists():
                stack.callback(lambda: path.unlink(missing_ok=True) if self._unused else None)
            self._unused = True
            self.announces = False
            """Whether changes of the rules are being sent to a topic."""
            self.store = stack.enter_context(Store(path, write=True))
            self.upkeep = Upkeep(self.store)
            self._load()
            self.store.migrate_kind = lambda sql, version: self.settings.kind.writer_class.migrate(sql, version)
            self._resources = stack.pop_all()

    def _load(self) -> None:
        self.settings = Settings.stored(self.store)
        self.positions = {} if self.store.is_new else self.store.positions()
        self.dialect: dict[str, Any] = {} if self.store.is_new else self.store.dialect
        self.totals = Counter[str]({} if self.store.is_new else self.store.get("totals"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def settings_with(self, given: Settings, discard: bool = False) -> Settings:
        """The stored settings overridden by these. A model that has learned nothing may still become another kind."""
        is_blank = not (self.totals["records"] or self.store.is_new or self.store.get("status").get("rules"))
        return (Settings() if is_blank and self.settings.conflict(given) else self.settings).updated(given, discard)

    def start(self, settings: Settings, attachments: Mapping[str, Any] | None = None) -> None:
        """Restore the learner under these settings, and remember them with the contents of any file that they name."""
        if not self.store.is_new:
            need_records(self.store, "learning")
        with self.transaction():
            if self.store.is_new:
                self.store.create()
            elif self.settings.conflict(settings):
                self._clear()
            elif self.settings.kind is not settings.kind:
                self.settings.kind.writer_class.discard(self.store)
            for name, contents in (attachments or {}).items():
                self.store.set(name, contents)
            self.model = settings.kind.writer_class(self.store, settings)
            self.store.set("settings", settings)
            if self.store.is_new or settings != self.settings or attachments:
                self._publish(wait=False)
        self.settings, self._unused, self.store.is_new = settings, False, False

    def _clear(self) -> None:
        """Of a model that has learned nothing, keep only the rejects and its place in Kafka."""
        assert not self.totals["records"], "`settings_with` refuses this"
        self.store.sql.execute("DELETE FROM published")
        self.store.sql.execute("DELETE FROM state WHERE name NOT IN ('totals', 'shard')")
        self.store.sql.execute("DELETE FROM positions WHERE source NOT LIKE 'kafka://%'")
        self.store.set("settings", {})
        self._load()

    def recover(self) -> None:
        """After a transaction has failed, forget what only memory has learned."""
        vars(self).pop("model", None)  # there may not be room for two
        gc.collect()
        self._load()
        self.start(self.settings)

    def commit(self, chunk: Chunk) -> Chunk:
        """Records, rejects and positions go in one transaction, so after any crash each record counts once.

        Returns the chunk as it was committed, with rejects for the records that the model refused.
        """
        with self.transaction():
            if chunk.dialect:
                self.dialect = self.store.dialect = chunk.dialect
            chunk = self.admitted(chunk)
            records = self.model.add(chunk.batch) if len(chunk.batch) else 0
            self.totals.update(records=records, rejected=len(chunk.rejects), skipped=chunk.skipped)
            if chunk.unapplied:
                self.totals["unapplied"] += chunk.unapplied
            if chunk.rejects:
                self.totals.update(f"rejected {reject.cause}" for reject in chunk.rejects)
                rejects.add(self.store, self.model, chunk, self.totals["records"], self.totals["rejected"])
            if self.totals["rejected"]:
                rejects.retract(self.store, self.model.retracted(chunk.batch))
                self._expire_rejects()
            self.store.set_positions(chunk.positions)
            self.positions |= chunk.positions
        return chunk

    def admitted(self, chunk: Chunk) -> Chunk:
        """The chunk with the records that the model will learn, inside the transaction that commits them."""
        if chunk.is_admitted or not len(chunk.batch):
            return chunk
        chunk = self.model.resolved(chunk)
        return replace(chunk.within_limits(self.model.refusals(chunk.batch)), is_admitted=True)

    def publish(self, wait: bool = True) -> dict[str, Any]:
        """Bring what readers see up to date, and return the model's status."""
        with self.transaction():
            status = self._publish(wait)
            self._expire_rejects()
            if status["window_records"] < status["records"]:
                self.upkeep.note_removal()
                if not self.announces:  # no fading will take away the rules that name what has left
                    announced.forget(self.store)
        if wait and not self.store.sql.in_transaction:
            self.upkeep.run(final=True)
        return status

    def _expire_rejects(self) -> None:
        window = Window.parse(self.settings.get("window"))
        rejects.expire(self.store, window, self.totals["records"], self.model.clock)

    def _publish(self, wait: bool) -> dict[str, Any]:
        totals = {name: self.totals[name] for name in ("records", "rejected", "skipped")}
        status, before = totals | self.model.publish(wait), self.store.get("status", {})
        # Without `wait`, the rules may still be those of the last call.
        same = not wait and all(status.get(name) == before.get(name) for name in ("records", "revision"))
        status["published"] = before["published"] if same else format_time(round(time()) * 1000)
        if (now := self.model.clock.now) > NO_TIME:
            status["event_time"] = format_time(now)
        self.store.set("status", status)
        if wait:
            self.store.renew_publication()
        return status

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A transaction that also stores the totals. One inside another is part of it."""
        with self.store.transaction():
            yield
            self.store.set("totals", self.totals)
        if not self.store.sql.in_transaction:
            self.upkeep.run()
