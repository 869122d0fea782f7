"""A sequences model: the records in its window, as they came, and the results that readers answer from."""

from collections.abc import Callable
from time import monotonic
from typing import Any

import numpy as np
import orjson

from rulestream.errors import UsageError
from rulestream.models.association import basket_rows
from rulestream.models.association.mining_writer import MiningWriter, case_notes
from rulestream.models.inspection import need_records
from rulestream.models.results import plural
from rulestream.models.sequence import alerts
from rulestream.models.sequence.learner import SequenceLearner
from rulestream.models.sequence.outcomes import outcome_named
from rulestream.models.sequence.settings import SequenceSettings
from rulestream.models.sequence.state import LAST_ALERTS, Checkpoint, Results
from rulestream.models.sequence.window import WindowSnapshot
from rulestream.models.settings import Settings
from rulestream.rules.association.naming import not_found
from rulestream.rules.sequential.analysis import Analysis
from rulestream.storage.outbox import OutboxMessage
from rulestream.storage.store import Store
from rulestream.stream.batches import MOST_ITEMS, Baskets
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Clock

NOTABLE_TIES = 0.1
MINING_PAUSE = 3
"""After mining, the daemon waits this many times as long before it mines again, which leaves time for alerts."""


class SequenceWriter(MiningWriter[Results]):
    def __init__(self, store: Store, settings: Settings) -> None:
        store.create(basket_rows.SCHEMA)
        store.create(LAST_ALERTS)
        before = Settings.stored(store)
        self.learner = _restore(store, settings, before)
        if settings.get("watch") != before.get("watch"):
            store.sql.execute("DELETE FROM last_alerts")
        self._last_alerts = dict[str, int](store.sql.execute("SELECT key, time FROM last_alerts"))
        self._alert_rules = store.get("alert rules")
        self._analysis = self.learner.new_analysis()
        super().__init__(store, settings)

    @property
    def clock(self) -> Clock:
        return self.learner.window.clock

    @property
    def late(self) -> int:
        return self.learner.window.late

    def refusals(self, batch: Baskets) -> dict[int, str]:
        return self.learner.refusals(batch)

    def names(self, batch: Baskets) -> list[str]:
        return batch.names

    def add(self, batch: Baskets) -> int:
        records = self.learner.window.records
        basket_rows.append(self._store, *self.learner.add(batch))
        self._note_change()
        return self.learner.window.records - records

    @staticmethod
    def has_alerts(settings: Settings) -> bool:
        return bool(settings.typed(SequenceSettings).watched)

    def alerts(self) -> list[OutboxMessage]:
        found = alerts.raised(self.learner.window, self._alert_rules, self.learner.settings, self._last_alerts)
        self.learner.window.grown = {}
        times = [(key, self._last_alerts[key]) for key, _ in found]
        self._store.sql.executemany("INSERT OR REPLACE INTO last_alerts VALUES (?, ?)", times)
        return [OutboxMessage(alert["key"].encode(), orjson.dumps(alert)) for _, alert in found]

    def notes(self) -> list[str]:
        learner, window, notes = self.learner, self.learner.window, self.warnings()
        notes += case_notes(window.names.names)
        if self._status.get("limited"):
            notes.append(
                f"The limit of {learner.settings.max_itemsets:,} patterns (`max_itemsets`) raised the minimum count to "
                f"{self._status['min_count']:,}; a lower `max_length`, or `within`, would need fewer."
            )
        sequences = learner.contents.sequences
        tied = np.count_nonzero((np.diff(sequences.times) == 0) & (sequences.depths[1:] > 0))
        if window.of_key and tied > NOTABLE_TIES * len(sequences.times):
            notes.append(
                f"{tied / len(sequences.times):.0%} of the events are at the same time as the one before, so no rule "
                "puts them in order. A new model with `time=none` takes the order of the rows."
            )
        if window.late:
            notes.append(f"So far {window.late:,} records were already older than the window when they came.")
        for text in dict.fromkeys(filter(None, [learner.target, learner.settings.watched])):
            outcome, names = outcome_named(text, window.names.names, recurs=False)
            if window.size and outcome.event >= len(window.names.names):
                notes.append(not_found(names[outcome.event], window.names.names, 1))
            if outcome.is_absence and window.of_key and not window.gap:
                notes.append(f"With no `gap`, each sequence without {names[outcome.event]!r} is taken to have ended.")
        if (rules := self._status.get("alert_rules")) is not None:
            hint = "" if rules else "; `within` says how soon it must follow, and `alert_probability` how likely"
            notes.append(f"Found {plural(rules, 'rule')} to raise alerts for {learner.settings.watched!r}{hint}.")
            for rule in (self._alert_rules or ())[: alerts.NAMED_RULES]:
                notes.append(f"After {', '.join(rule['if'])}, its probability is {rule['probability']:.2f}.")
        return notes

    def warnings(self) -> list[str]:
        if not self.learner.window.cuts:
            return []
        return [
            f"A sequence may have {MOST_ITEMS:,} events, so longer ones were cut in two; `gap` ends them at pauses."
        ]

    def _erase(self) -> None:
        """Erase the records that have left the window, and what was kept about their keys."""
        window = self.learner.window
        basket_rows.keep_only(self._store, window.serials())
        Checkpoint.of(window, self.learner.next_serial).save(self._store)
        for key in [key for key in self._last_alerts if key not in window.of_key]:
            self._store.sql.execute("DELETE FROM last_alerts WHERE key = ?", [key])
            del self._last_alerts[key]

    def _miner(self, at_once: bool) -> Callable[[], Results]:
        if self._mining.running:  # it goes on with the analysis that it has
            self._analysis = self.learner.new_analysis()
        contents, analysis = self.learner.contents, self._analysis

        def mine() -> Results:
            started, results = monotonic(), results_of(self.learner, contents, analysis)
            self._mining.postpone(0 if at_once else MINING_PAUSE * (monotonic() - started))
            return results

        return mine

    def _store_results(self, mined: Results) -> dict[str, Any]:
        self._alert_rules = mined.alert_rules
        return mined.save(self._store)


def results_of(learner: SequenceLearner, contents: WindowSnapshot, analysis: Analysis) -> Results:
    watched = learner.settings.watched
    alert_rules = learner.alert_rules_of(contents, watched) if watched else None
    return Results(learner.patterns_of(contents, analysis), learner.predictor_of(contents), alert_rules, len(contents))


def restore(store: Store) -> SequenceLearner:
    """The learner of the stored window, for a reader that needs more than the published results."""
    need_records(store, "this")
    return _restore(store, Settings.stored(store), Settings.stored(store))


def new_learner(settings: Settings) -> SequenceLearner:
    given = settings.only("window", "gap", "target", "ignore_case")
    return SequenceLearner(**vars(settings.typed(SequenceSettings)), **given)


def _restore(store: Store, settings: Settings, before: Settings) -> SequenceLearner:
    """What the window held when it was last compacted comes back as it was, and later records are replayed."""
    learner, progress = new_learner(settings), Checkpoint.stored(store)
    window, span = learner.window, learner.window.window.span
    same_window = settings.get("window") == before.get("window")
    if span and same_window and progress.clock:
        window.clock = Clock(span, **progress.clock)
    learner.next_serial, cuts = progress.serial, 0
    for batch, serials in basket_rows.read(store, 0, NO_TIME):
        if learner.refusals(batch) or (span and (batch.times == NO_TIME).any()):
            raise UsageError("the model's events have no times, which `gap`, `within` and a window of time need")
        held = int(np.searchsorted(serials, progress.serial))
        if held:
            window.add(batch if held == len(batch) else batch[np.arange(held)], serials[:held], expire=False)
            cuts = window.cuts
            if not same_window:
                window.clock.advance(batch.times[:held])
        if held < len(batch):
            window.add(batch[np.arange(held, len(batch))], serials[held:])
            learner.next_serial = int(serials[-1]) + 1
    window.late, window.cuts, window.grown = window.late + progress.late, window.cuts - cuts + progress.cuts, {}
    return learner
