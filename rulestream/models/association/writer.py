"""An association learner joined to the store."""

import sqlite3
from collections.abc import Callable, Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from rulestream.errors import UsageError
from rulestream.models.association import basket_rows
from rulestream.models.association.learner import SALES, AssociationLearner
from rulestream.models.association.mining_writer import MiningWriter, case_notes
from rulestream.models.association.refitting import Refitting
from rulestream.models.association.state import Fit, Progress, Publication, publication
from rulestream.models.association.tables import NEARLY_ALL
from rulestream.models.inspection import need_records
from rulestream.models.results import plural
from rulestream.models.settings import Settings
from rulestream.rules.arrays import Ints
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.suggestions import did_you_mean, nearest
from rulestream.storage.blobs import pack, unpack
from rulestream.storage.migrations import rewrite
from rulestream.storage.store import Store
from rulestream.stream.batches import Baskets
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import column_name
from rulestream.stream.values.ranges import parse_cuts
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Clock

Mined = tuple[Publication, Fit | None]


class AssociationWriter(MiningWriter[Mined]):
    def __init__(self, store: Store, settings: Settings) -> None:
        store.create(basket_rows.SCHEMA)
        before, progress = Settings.stored(store), Progress.stored(store)
        if settings.only("bins", "binning", "cuts") != before.only("bins", "binning", "cuts"):
            progress = replace(progress, cuts={}, checked=0)
        if settings.get("window") != before.get("window"):  # a wider one brings nothing back
            progress = replace(progress, held_from=progress.cutoff, cutoff=NO_TIME)
        self.learner = _restore(store, settings, progress)
        added = [name for name in SALES if name in settings and name not in before]
        self._added_settings, self._records_before = added, len(self.learner.baskets)
        self._refitting = Refitting(store, self.learner.baskets, Fit.stored(store) if settings == before else None)
        super().__init__(store, settings)

    @property
    def stale(self) -> bool:
        return super().stale or self._mining.may_start(self._refitting.is_due(self.learner.next_serial))

    def publish(self, wait: bool) -> dict[str, Any]:
        self._changed |= self._mining.may_start(self._refitting.is_due(self.learner.next_serial))
        return super().publish(wait)

    @property
    def clock(self) -> Clock:
        return self.learner.baskets.clock

    @property
    def late(self) -> int:
        return self.learner.late

    def refusals(self, batch: Baskets) -> dict[int, str]:
        return self.learner.refusals(batch)

    def names(self, batch: Baskets) -> list[str]:
        return batch.names + list(set(batch.segments or ()))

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
        self._note_change()
        self._refitting.has_learned = True
        return self.learner.records - records

    def notes_on(self, given: Container[str]) -> list[str]:
        window, ignored = self.learner.baskets, Settings.stored(self._store).input.ignore
        if "ignore" not in given or not ignored:
            return []
        known = {*self._store.dialect.get("headings", ()), *map(column_name, window.columns())}
        unknown = [name for name in ignored if not any(InputSettings(ignore=[name]).ignores(c) for c in known)]
        return [f"`ignore` names {name!r}, which no record has{did_you_mean(nearest(name, known))}" for name in unknown]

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
        if self._added_settings and self._records_before:
            options, records = " or ".join(f"`{name}`" for name in self._added_settings), self._records_before
            notes.append(
                f"The {plural(records, 'record')} learned before have no {options}; learn them into a new model."
            )
        unpriced, items = window.unpriced()
        if unpriced:
            notes.append(
                f"{unpriced:,} of the {items:,} items in baskets have no price. They count in the rules, but not in "
                "revenue or in what an item brings in on average."
            )
        if behind := self._refitting.behind(self.learner.next_serial):
            notes.append(
                f"Recommendations do not weigh the last {plural(behind, 'record')} yet, which change little; "
                "`rulestream learn MODEL` with no file fits them again."
            )
        notes += case_notes(window.names.names) + case_notes(window.segments.names, "segments")
        if len(window) and window.hierarchy and window.hierarchy.items.isdisjoint(window.names.names):
            notes.append("No item in the window is in the first column of the hierarchy.")
        if len(window) and (unknown := {c for c, cuts in window.ranges.fixed.items() if cuts} - window.cells.columns()):
            notes.append(f"`cuts` names {', '.join(map(repr, sorted(unknown)))}, but no such column holds numbers.")
        shares = {name: itemsets.counts[single] / itemsets.records for name, single in itemsets.singles.items()}
        if wide := [name for name, share in shares.items() if share >= NEARLY_ALL and window.is_range(name)]:
            more = f", and so do {len(wide) - 1:,} others" if len(wide) > 1 else ""
            notes.append(
                f"The range {wide[0]} holds {shares[wide[0]]:.0%} of the rows, so it tells little{more}; "
                "`cuts` sets other cut points."
            )
        return notes

    def _miner(self, at_once: bool) -> Callable[[], Mined]:
        if self._mining.failure:  # which may have left the replica half updated
            self.learner.baskets.drop_replica()
        mine: Callable[[], Itemsets]
        mine = (lambda: self.learner.counts) if at_once else self.learner.baskets.itemsets_later()
        cuts = dict(self.learner.baskets.ranges.cuts)
        weigh = self._refitting.job(self.learner.next_serial, at_once)

        def side_by_side() -> Mined:
            with ThreadPoolExecutor(1, "weighing") as thread:
                fit = thread.submit(weigh)
                return publication(mine(), cuts), fit.result()

        # A running daemon leaves its other core to ingestion.
        return side_by_side if at_once else lambda: (publication(mine(), cuts), weigh())

    def _store_results(self, mined: Mined) -> dict[str, Any]:
        results, fit = mined
        self._refitting.publish(fit)
        return results.save(self._store)

    def _save_progress(self) -> None:
        progress = self.learner.progress
        self._store.set("progress", vars(progress))
        basket_rows.drop_expired(self._store, progress.first_serial, progress.held_from)

    def _erase(self) -> None:
        """Update the cut points, and erase what has left the window from the rows that it shares with live baskets."""
        if self.learner.update_cuts():
            self._changed = self._refitting.is_void = True
        self._save_progress()
        basket_rows.keep_only(self._store, self.learner.held())
        self._forget_columns()

    def _forget_columns(self) -> None:
        """The name of a column leaves with its last cell."""
        dialect, window = self._store.dialect, self.learner.baskets
        if "text" in dialect and len(window) < self.learner.next_serial:
            columns, headings = window.columns() | window.cells.columns(), dialect.get("headings", {})
            kept = {name: heading for name, heading in headings.items() if name in columns}
            self._store.dialect = dialect | {"text": sorted(columns.intersection(dialect["text"])), "headings": kept}


def restore(store: Store) -> AssociationLearner:
    """The learner of the stored window, for a reader that needs more than the published counts."""
    need_records(store, "this")
    return _restore(store, Settings.stored(store), Progress.stored(store))


def restore_segments(store: Store) -> AssociationLearner:
    """The same, except that a combined model with segments has the baskets of its shards."""
    if (arrays := store.published("segments")) is None:
        return restore(store)
    empty = _restore(store, Settings.stored(store), Progress())
    empty.baskets.ranges.cuts = arrays["cuts"]
    return empty.copy_with(Baskets.from_arrays(arrays))


def _restore(store: Store, settings: Settings, progress: Progress) -> AssociationLearner:
    learner = AssociationLearner(
        **settings.only("min_support", "min_count", "max_length", "max_itemsets"),
        **settings.only("window", "ignore_case", "bins", "binning"),
        gap=settings.input.pause,
        cuts=dict.fromkeys(store.dialect.get("text", ())) | parse_cuts(settings.get("cuts", [])),
        hierarchy=store.get("hierarchy"),
    )
    window, learner.is_table = learner.baskets, settings["format"] == "table"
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
