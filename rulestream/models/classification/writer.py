"""The class rules of a model with a target. In the daemon they are fitted and tuned on other threads."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import partial
from threading import Event
from time import monotonic, time
from typing import Any

from rulestream.errors import RulestreamError
from rulestream.models.association.writer import AssociationWriter
from rulestream.models.classification import remarks
from rulestream.models.classification.learner import ClassLearner, TrainingSet, TunedParameters
from rulestream.models.classification.state import ClassState
from rulestream.models.classification.targets import examples_under, one_of_two, split_target, without_stray_labels
from rulestream.models.settings import Settings, tuning_period
from rulestream.rules.classification.search import Parameters
from rulestream.rules.classification.tuning import Cell, Resources
from rulestream.storage.background import BackgroundJob
from rulestream.storage.store import Store
from rulestream.stream.values.times import format_time
from rulestream.stream.windows import Window

TrainingSnapshot = Callable[[], tuple[TrainingSet, list[str]]]
"""A function that gives one moment's window as examples, and the stray labels left out. It may run on any thread."""

TUNE_FROM = 200
"""The daemon tunes for the first time once the window has this many records."""
PAUSE_FACTOR = 3
"""After fitting, the daemon waits this many times as long before it fits again."""
NEARLY_PERFECT = 0.99
NAMED_STRAYS = 30
REMARKABLE = ("stray_labels", "left_out", "leaks", "problem")
"""The fields of the state that `status` shows, where they are not empty."""


class ClassWriter(AssociationWriter):
    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store, settings)
        self._input, self._target, self._classes = settings.input, settings["target"], settings.typed(ClassLearner)
        self._period, before = tuning_period(self._classes.tune_every), Settings.stored(store)
        self._state = ClassState.stored(store) if before.get("target") == self._target else ClassState()
        if before != settings:
            self._state = replace(self._state, serial=None)
        self._tuned = ClassState(**self._state.tuning_fields)
        """The last tuning. Readers see it once a fit has used it."""
        self._fitting = BackgroundJob[ClassState]("fitting")
        self._tuning = BackgroundJob[ClassState]("tuning", may_take_long=True)
        self.jobs = [*self.jobs, self._fitting, self._tuning]
        self._fitting.postpone(1)
        self._cancelled = Event()

    @staticmethod
    def discard(store: Store) -> None:
        store.set("classes", None)

    @property
    def stale(self) -> bool:
        is_due = self._fitting.needs_attention(self._fit_due()) or self._tuning.needs_attention(self._tuning_due())
        return super().stale or is_due

    def publish(self, wait: bool) -> dict[str, Any]:
        status = super().publish(wait)
        if wait:
            self._cancelled.set()
        self._tuned = self._tuning.collect(wait) or self._tuned
        self._cancelled.clear()
        if fitted := self._fitting.collect(wait):
            self._state = fitted
            self._store.renew_publication()  # new rules may have the same figures as the old
        if wait and self._fit_due():
            self._state = self._fit_later()()
            self._fitting.clear()
        elif not wait and self._fitting.may_start(self._fit_due()):
            self._fitting.start(self._fit_later())
        if not wait and self._tuning.may_start(self._tuning_due()):
            self._tuning.start(partial(self._retune, self._snapshot(), self._tuned, self._store.records))
        state = self._state
        state.save(self._store)
        status |= {"target": self._target, "rules": state.rule_count}
        status["refitting"] = self._fitting.running or self._fit_due()
        status |= {"tuned": state.tuned, "tuning": state.tuning, "held_out": state.held_out}
        return status | {name: value for name in REMARKABLE if (value := getattr(state, name))}

    def tune(self, resources: Resources) -> list[Cell]:
        if self._store.records < self._state.refit_from:
            raise RulestreamError("these rules were saved without their rows; learn those rows first, to tune on them")
        started, (training, _) = monotonic(), self._snapshot()()
        cells = self._classes.tune(training, resources)
        best = TunedParameters(cells[0].parameters, grid=cells)
        self._tuned = self._outcome(best, cells[0].score, self._tuned, started, self._store.records)
        return cells

    def notes(self) -> list[str]:
        state = self._state
        if not state.held_out:
            return [f"There are no class rules: {state.why_no_rules}.", *super().notes()]
        scores = ", ".join(f"{name} {state.held_out[name]:.3f}" for name in ("f1", "sensitivity", "specificity"))
        is_settled = (
            state.tuned or state.leaks or state.held_out["f1"] > NEARLY_PERFECT or self._classes.method == "rare"
        )
        name, *others = state.classifier.cards
        summary = (
            f"Class rules for {self._target if others else name}: {state.rule_count}. "
            f"On held-out records{', averaged over the classes' if others else ''}: {scores}."
            f"{'' if is_settled or not state.rule_count else ' `rulestream tune` may do better.'}"
        )
        return [summary, *self.warnings(), *super().notes()]

    def warnings(self) -> list[str]:
        state = self._state
        warnings = [*remarks.on_columns(state), *remarks.on_codes(state), *remarks.on_classes(state)]
        if state.problem and state.cards:
            warnings.append(f"These rules are from before the last records, as {state.problem}.")
        elif state.problem:
            warnings.append(f"No class rules could be fitted: {state.problem}.")
        return warnings

    def _fit_due(self) -> bool:
        if self._state.tuning_fields != self._tuned.tuning_fields:
            return True
        return self._state.serial != self.learner.next_serial and self._store.records >= self._state.refit_from

    def _tuning_due(self) -> bool:
        if (
            self._classes.method == "rare"
            or self._period == Window()
            or self._state.problem
            or self._state.cards is None
            or self._store.records < self._state.refit_from
            or len(self.learner.baskets) < TUNE_FROM
        ):
            return False
        if not (last := self._tuned.last_tuned):
            return True
        records, seconds = self._store.records - int(last.get("records", 0)), time() - last["time"]
        return records > 0 and self._period.has_passed(records, seconds)

    def _snapshot(self) -> TrainingSnapshot:
        window = self.learner.contents_later()
        codes = [column for column, cuts in self.learner.baskets.ranges.fixed.items() if cuts is None]

        def training() -> tuple[TrainingSet, list[str]]:
            examples, strays = without_stray_labels(examples_under(self._input, window(), codes=codes), self._target)
            examples, classes = split_target(examples, self._target)
            return TrainingSet(examples, *one_of_two(classes)), strays

        return training

    def _fit_later(self) -> Callable[[], ClassState]:
        return partial(self._fit, self._snapshot(), self._state, replace(self._tuned, serial=self.learner.next_serial))

    def _fit(self, snapshot: TrainingSnapshot, before: ClassState, state: ClassState) -> ClassState:
        """A new state. This changes neither the store nor the live window, so it may run on any thread."""
        started = monotonic()
        self._fitting.postpone(1)
        try:
            training, strays = snapshot()
            if training.problem:
                return replace(state, problem=training.problem)
            self._classes.check(training)
        except RulestreamError as error:  # too many classes, which says nothing against the rules so far
            return replace(before, **state.tuning_fields, serial=state.serial, problem=str(error))
        fitted = self._classes.fit(training, _parameters(state))
        self._fitting.postpone(max(1, PAUSE_FACTOR * (monotonic() - started)))
        strays = [label[:100] for label in strays[:NAMED_STRAYS]]
        return replace(fitted, **state.tuning_fields, serial=state.serial, stray_labels=strays)

    def _retune(self, snapshot: TrainingSnapshot, before: ClassState, records: int) -> ClassState:
        started, (training, _) = monotonic(), snapshot()
        if outcome := self._classes.retune(training, _parameters(before), self._check_cancelled):
            return self._outcome(*outcome, before, started, records)
        self._tuning.postpone(max(1, PAUSE_FACTOR * (monotonic() - started)))
        return before

    def _outcome(
        self, best: TunedParameters, score: float, before: ClassState, started: float, records: int
    ) -> ClassState:
        tuning = {
            "objective": str(self._classes.objective),
            "score": score,
            "changed": best != _parameters(before),
            "history": best.history,
            "seconds": round(monotonic() - started, 3),
            "at": format_time(round(time()) * 1000),
            "runs": (before.tuning or {}).get("runs", 0) + 1,
        }
        grid, last = [cell.as_row() for cell in best.grid], {"records": records, "time": time()}
        return ClassState(tuned=best.parameters._asdict(), tuning=tuning, grid=grid, last_tuned=last)

    def _check_cancelled(self, _: float) -> None:
        if self._cancelled.is_set():
            raise CancelledError


def _parameters(state: ClassState) -> TunedParameters:
    if state.tuned and state.tuning:
        return TunedParameters(Parameters(**state.tuned), state.tuning["history"])
    return TunedParameters()
