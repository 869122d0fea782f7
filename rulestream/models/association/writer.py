"""An association learner joined to the store."""

import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np

from rulestream.errors import UsageError
from rulestream.models.association import basket_rows
from rulestream.models.association.learner import AssociationLearner
from rulestream.models.association.state import Progress, Publication, publication
from rulestream.models.association.tables import NEARLY_ALL
from rulestream.models.base import KindWriter
from rulestream.models.inspection import need_records
from rulestream.models.settings import Settings
from rulestream.rules.arrays import Ints
from rulestream.rules.association.itemsets import Itemsets
from rulestream.storage.background import BackgroundJob
from rulestream.storage.blobs import pack, unpack
from rulestream.storage.migrations import rewrite
from rulestream.storage.store import Store
from rulestream.stream.batches import Baskets
from rulestream.stream.values.names import case_twins
from rulestream.stream.values.ranges import parse_cuts
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Clock

PAUSE_FACTOR = 20
"""After compacting, the daemon waits this many times as long before it compacts again."""


class AssociationWriter(KindWriter):
    """In the daemon, itemsets are brought up to date on a thread behind the window."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        store.create(basket_rows.SCHEMA)
        before, progress = Settings.stored(store), Progress.stored(store)
        if settings.only("bins", "binning", "cuts") != before.only("bins", "binning", "cuts"):
            progress = replace(progress, cuts={}, checked=0)
        if settings.get("window") != before.get("window"):  # a wider one brings nothing back
            progress = replace(progress, held_from=progress.cutoff, cutoff=NO_TIME)
        self.learner = _restore(store, settings, progress)
        self._changed, self._needs_compaction, self._next_compaction = True, True, 0.0
        self._compact()
        self._mining = BackgroundJob[Publication]("mining")
        self.jobs = [self._mining]
        self._status: dict[str, Any] = store.get("mined", {}) if settings == before else {}

    @property
    def stale(self) -> bool:
        return self._mining.needs_attention(self._changed) or self._compaction_due

    @property
    def clock(self) -> Clock:
        return self.learner.baskets.clock

    @property
    def late(self) -> int:
        return self.learner.late

    def refusals(self, batch: Baskets) -> dict[int, str]:
        return self.learner.refusals(batch)

    def names(self, batch: Baskets) -> list[str]:
        return batch.names

    @staticmethod
    def migrate(sql: sqlite3.Connection, version: int) -> None:
        if version == 1:
            rewrite(sql, "baskets", "last", "arrays", lambda _, blob: pack(unpack(blob)))

    def add(self, batch: Baskets) -> int:
        records, serial = self.learner.records, self.learner.next_serial
        self.learner.baskets.keep_values(self._store.dialect.get("text", ()))
        batch = self.learner.add(batch)
        basket_rows.append(self._store, batch, serial + np.arange(len(batch)))
        self._save_progress()
        self._changed = self._needs_compaction = True
        return self.learner.records - records

    def publish(self, wait: bool) -> dict[str, Any]:
        if self._compaction_due or (wait and self._needs_compaction):
            self._compact()
        if wait or not self._status:
            self._mining.clear()
            self._save(*self._publisher(lambda: self.learner.counts)())
            self._changed = False
        if mined := self._mining.collect():
            self._save(*mined)
        if self._mining.failure and not self._mining.running:  # which may have left the replica half updated
            self.learner.baskets.drop_replica()
            self._changed = True
        if self._mining.may_start(self._changed):
            self._mining.start(self._publisher(self.learner.baskets.itemsets_later()))
            self._changed = False
        return dict(self._status)

    def notes(self) -> list[str]:
        window, itemsets = self.learner.baskets, self.learner.counts
        notes = []
        if itemsets.limited:
            notes.append(
                f"The itemset limit of {window.limits.max_itemsets:,} (`max_itemsets`) raised the minimum count to "
                f"{itemsets.min_count:,}; a lower `max_length` would need fewer."
            )
        if itemsets.giants:
            notes.append(
                f"{itemsets.giants:,} giant baskets would make too many itemsets frequent by themselves, so they count "
                "only in single items and in what is frequent without them."
            )
        if self.learner.late:
            notes.append(f"So far {self.learner.late:,} records were already older than the window when they came.")
        if twins := case_twins(window.names.names):
            examples = "; ".join(" and ".join(map(repr, names)) for names in twins[:3])
            notes.append(f"Some items differ only by case, such as {examples}; `ignore_case` merges them.")
        if len(window) and window.hierarchy and window.hierarchy.items.isdisjoint(window.names.names):
            notes.append("No item in the window is in the first column of the hierarchy.")
        if len(window) and (unknown := {c for c, cuts in window.ranges.fixed.items() if cuts} - window.cells.columns()):
            notes.append(f"`cuts` names {', '.join(map(repr, sorted(unknown)))}, but no such column holds numbers.")
        shares = {name: itemsets.counts[single] / itemsets.records for name, single in itemsets.singles.items()}
        notes += [
            f"The range {name} holds {share:.0%} of the rows, so it tells little; `cuts` sets other cut points."
            for name, share in shares.items()
            if share >= NEARLY_ALL and window.is_range(name)
        ]
        return notes

    def _publisher(self, mine: Callable[[], Itemsets]) -> Callable[[], Publication]:
        """Takes the figures of this moment, so that they go with the itemsets whenever those are ready."""
        cuts, records = dict(self.learner.baskets.ranges.cuts), self._store.records
        figures = {"records": records, "late": self.learner.late}
        return lambda: publication(mine(), cuts, **figures)

    def _save(self, arrays: dict[str, Any], status: dict[str, Any]) -> None:
        self._store.publish("itemsets", arrays)
        # Events that join open baskets change the counts and none of the other figures.
        self._status = status | {"revision": self._store.get("mined", {}).get("revision", 0) + 1}
        self._store.set("mined", self._status)

    def _save_progress(self) -> None:
        progress = self.learner.progress
        self._store.set("progress", vars(progress))
        basket_rows.drop_expired(self._store, progress.first_serial, progress.held_from)

    def _compact(self) -> None:
        """Update the cut points, and erase what has left the window from the rows that it shares with live baskets."""
        started = monotonic()
        self._changed |= self.learner.update_cuts()
        self._save_progress()
        basket_rows.keep_only(self._store, self.learner.held())
        self._forget_text_columns()
        self._needs_compaction, self._next_compaction = False, monotonic() + PAUSE_FACTOR * (monotonic() - started)

    def _forget_text_columns(self) -> None:
        """The name of a column leaves with its last cell."""
        dialect, window = self._store.dialect, self.learner.baskets
        if dialect.get("text") and len(window) < self.learner.next_serial:
            self._store.dialect = dialect | {"text": sorted(window.columns().intersection(dialect["text"]))}

    @property
    def _compaction_due(self) -> bool:
        return self._needs_compaction and monotonic() >= self._next_compaction


def restore(store: Store) -> AssociationLearner:
    """The learner of the stored window, for a reader that needs more than the published counts."""
    need_records(store, "this")
    return _restore(store, Settings.stored(store), Progress.stored(store))


def _restore(store: Store, settings: Settings, progress: Progress) -> AssociationLearner:
    learner = AssociationLearner(
        **settings.only("min_support", "min_count", "max_length", "max_itemsets"),
        **settings.only("window", "ignore_case", "bins", "binning"),
        gap=settings.input.pause,
        cuts=dict.fromkeys(store.dialect.get("text", ())) | parse_cuts(settings.get("cuts", [])),
        hierarchy=store.get("hierarchy"),
    )
    window = learner.baskets
    window.ranges.cuts = {column: points for column, points in progress.cuts.items() if points} | window.ranges.fixed
    window.checked, window.check_due = progress.checked, progress.check_due
    if span := window.window.span:
        known = progress.cutoff + span - 1 if progress.cutoff > NO_TIME else NO_TIME  # format 1 has only the cutoff
        window.clock = Clock(span, **progress.clock or {"now": known})

    def stored() -> Iterator[tuple[Baskets, Ints]]:
        for batch, serials in basket_rows.read(store, progress.first_serial, progress.held_from):
            if span and (batch.times == NO_TIME).any():
                raise UsageError("the model's records have no times, which a window of event time needs")
            if not progress.clock and progress.cutoff == NO_TIME:
                window.clock.advance(batch.times)
            yield batch, serials

    learner.restore(stored())
    learner.next_serial, learner.late = progress.next_serial, progress.late
    learner.update_cuts()
    return learner
