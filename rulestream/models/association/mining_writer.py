"""When a writer whose results are mined from its window mines, publishes and compacts."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from time import monotonic
from typing import Any, Generic, TypeVar

from rulestream.models.base import KindWriter
from rulestream.models.settings import Settings
from rulestream.storage.background import BackgroundJob
from rulestream.storage.store import Store
from rulestream.stream.values.names import case_twins

Mined = TypeVar("Mined")

PAUSE_FACTOR = 20
"""After compacting, the daemon waits this many times as long before it compacts again."""


class MiningWriter(KindWriter, Generic[Mined]):
    """In the daemon, results are mined on a thread behind the window. A subclass restores its learner first."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._changed = store, True
        self.compact()
        self._mining = BackgroundJob[tuple[Mined, dict[str, int]]]("mining")
        self.jobs = [self._mining]
        self._status: dict[str, Any] = store.get("mined", {}) if settings == Settings.stored(store) else {}

    @abstractmethod
    def _erase(self) -> None:
        """Erase from the store what has left the window."""

    @abstractmethod
    def _miner(self, at_once: bool) -> Callable[[], Mined]:
        """What mines the window of this moment: `at_once`, perhaps while another runs, or else later on any thread."""

    @abstractmethod
    def _store_results(self, mined: Mined) -> dict[str, Any]:
        """Publish them, and return their fields for `status`."""

    @property
    def stale(self) -> bool:
        return self._mining.needs_attention(self._changed) or self._compaction_due

    def publish(self, wait: bool) -> dict[str, Any]:
        if self._compaction_due or (wait and self._needs_compaction):
            self.compact()
        if wait or not self._status:
            job = self._job(at_once=True)
            self._mining.clear()
            self._save(*job())
        if mined := self._mining.collect():
            self._save(*mined)
        self._changed |= bool(self._mining.failure) and not self._mining.running
        if self._mining.may_start(self._changed):
            self._mining.start(self._job(at_once=False))
        return dict(self._status)

    def compact(self) -> None:
        started = monotonic()
        self._erase()
        self._needs_compaction, self._next_compaction = False, monotonic() + PAUSE_FACTOR * (monotonic() - started)

    def _note_change(self) -> None:
        self._changed = self._needs_compaction = True

    @property
    def _compaction_due(self) -> bool:
        return self._needs_compaction and monotonic() >= self._next_compaction

    def _job(self, at_once: bool) -> Callable[[], tuple[Mined, dict[str, int]]]:
        """Takes the figures of this moment, so that they go with the results whenever those are ready."""
        mine, figures, self._changed = self._miner(at_once), {"records": self._store.records, "late": self.late}, False
        return lambda: (mine(), figures)

    def _save(self, mined: Mined, figures: dict[str, int]) -> None:
        # Events that join open records change the counts and none of the other figures.
        revision = self._store.get("mined", {}).get("revision", 0) + 1
        self._status = figures | self._store_results(mined) | {"revision": revision}
        self._store.set("mined", self._status)


def case_notes(names: Iterable[str], what: str = "items") -> list[str]:
    examples = "; ".join(" and ".join(map(repr, twins)) for twins in case_twins(names)[:3])
    return [f"Some {what} differ only by case, such as {examples}; `ignore_case` merges them."] if examples else []
