"""The class rules of a transactions model with a target. In the daemon they are fitted and tuned on another thread."""

import logging
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import replace
from threading import Event
from time import monotonic, time
from typing import Any

from rulestream.errors import RulestreamError
from rulestream.learners.association import AssociationLearner
from rulestream.learners.classes import Advance, Choice, ClassLearner, Lesson
from rulestream.learners.targets import split_target
from rulestream.model.class_reading import examples_under
from rulestream.model.settings import Settings
from rulestream.model.store import Store
from rulestream.rules.classification.devices import Device
from rulestream.rules.classification.search import Parameters
from rulestream.rules.classification.tuning import Cell
from rulestream.stream.batches import Baskets
from rulestream.stream.times import format_time
from rulestream.stream.windows import Window

State = dict[str, Any]
"""What readers see: the cards, the types of the columns, the parameters and how they did."""

TUNE_FROM = 200
"""The daemon tunes for the first time once the window has this many records."""
REST = 3
"""After fitting, the daemon waits this many times as long before it fits again."""

log = logging.getLogger("rulestream")


class ClassModel:
    def __init__(self, store: Store, settings: Settings, source: AssociationLearner) -> None:
        self._store, self._settings, self._source = store, settings, source
        options = "method", "max_rules", "beta", "min_recall", "min_local_support", "min_risk", "device"
        self._learner, self._period = ClassLearner(**settings.given(*options)), settings.tuning_period("10m")
        before = Settings.stored(store)
        self._state: State = (store.get("classes") or {}) if before.target == settings.target else {}
        if before != settings:
            self._state.pop("serial", None)
        self._pool = ThreadPoolExecutor(1, "classes")
        self._job: Future[State] | None = None
        self._cancelled, self._rest_until = Event(), monotonic() + 1

    @property
    def stale(self) -> bool:
        if self._job:
            return self._job.done()
        return monotonic() >= self._rest_until and (self._behind() or self._tuning_due())

    def publish(self, wait: bool) -> dict[str, Any]:
        if self._job and (wait or self._job.done()):
            self._collect(self._job)
        if wait and self._behind():
            self._state = self._fitted(self._source.baskets.contents(), self._source.next_serial, tune=False)
        elif not wait and self.stale:
            snapshot = self._source.baskets.contents(), self._source.next_serial
            self._job = self._pool.submit(self._fitted, *snapshot, tune=self._tuning_due())
        self._store.set("classes", self._state)
        return {
            "target": self._settings.target,
            "rules": sum(len(card["rules"]) for card in self._state.get("cards", {}).values()),
            **{name: self._state.get(name) for name in ("tuned", "tuning", "held_out")},
        }

    def tune(self, device: Device, advance: Advance) -> list[Cell]:
        """Tune on the whole window, and take the best cell at the next `publish`."""
        started, lesson = monotonic(), self._lesson(self._source.baskets.contents())
        cells = replace(self._learner, device=device).tune(lesson, advance)
        best = Choice(cells[0].parameters, grid=cells)
        self._state = self._tuning(best, cells[0].score, started, self._source.next_serial)
        return cells

    def notes(self) -> list[str]:
        if problem := self._state.get("problem"):
            return [f"There are no class rules: {problem}."]
        scores = ", ".join(
            f"{name} {self._state['held_out'][name]:.3f}" for name in ("f1", "sensitivity", "specificity")
        )
        advice = (
            "" if self._state.get("tuned") or self._learner.method == "rare" else " `rulestream tune` may do better."
        )
        rules = sum(len(card["rules"]) for card in self._state["cards"].values())
        return [f"Class rules for {self._settings.target}: {rules}. On held-out records: {scores}.{advice}"]

    def _collect(self, job: Future[State]) -> None:
        self._cancelled.set()
        try:
            self._state = job.result()
        except CancelledError:
            pass
        except Exception as error:  # the daemon's first duty is to go on ingesting
            log.error("Fitting class rules failed, and is put off for a minute: %s", error)
            self._rest_until = monotonic() + 60
        self._job = None
        self._cancelled.clear()

    def _behind(self) -> bool:
        return self._state.get("serial") != self._source.next_serial

    def _tuning_due(self) -> bool:
        if (
            self._learner.method == "rare"
            or self._period == Window()
            or self._state.get("problem")
            or len(self._source.baskets) < TUNE_FROM
        ):
            return False
        if not (last := self._state.get("last_tuned")):
            return True
        records, seconds = self._source.next_serial - last["serial"], time() - last["time"]
        return bool(records > 0 and self._period.has_passed(records, seconds))

    def _lesson(self, window: Baskets) -> Lesson:
        assert self._settings.target
        codes = [column for column, cuts in list(self._source.baskets.ranges.fixed.items()) if cuts is None]
        return Lesson(*split_target(examples_under(self._settings, window, codes), self._settings.target))

    def _fitted(self, window: Baskets, serial: int, tune: bool) -> State:
        """A new state. This changes neither the store nor the live window, so it may run on any thread."""
        started, state = monotonic(), self._state
        try:
            lesson = self._lesson(window)
            self._learner.budget(lesson)
        except RulestreamError as error:
            return self._without_rules(str(error), serial)
        if tune and (outcome := self._learner.retune(lesson, _choice(state), self._check_cancelled)):
            state = self._tuning(*outcome, started, serial)
        fitting = monotonic()
        classifier, held_out = self._learner.fit(lesson, _choice(state))
        self._rest_until = monotonic() + max(1, REST * (monotonic() - fitting))
        types = {"numeric": list(lesson.examples.numbers), "text": list(lesson.examples.labels)}
        results = {"cards": classifier.to_json(), "held_out": held_out, "curves": classifier.curves}
        return _tuned_part(state) | types | results | {"serial": serial}

    def _without_rules(self, problem: str, serial: int) -> State:
        self._rest_until = monotonic() + 1
        return _tuned_part(self._state) | {"problem": problem, "serial": serial}

    def _tuning(self, choice: Choice, score: float, started: float, serial: int) -> State:
        tuning = {
            "objective": str(self._learner.objective),
            "score": score,
            "changed": choice != _choice(self._state),
            "history": choice.history,
            "seconds": round(monotonic() - started, 3),
            "at": format_time(round(time()) * 1000),
            "runs": (self._state.get("tuning") or {}).get("runs", 0) + 1,
        }
        return {
            "tuned": choice.parameters._asdict(),
            "tuning": tuning,
            "grid": [cell.as_row() for cell in choice.grid],
            "last_tuned": {"serial": serial, "time": time()},
        }

    def _check_cancelled(self, _: float) -> None:
        if self._cancelled.is_set():
            raise CancelledError


def forget_classes(store: Store) -> None:
    store.set("classes", None)


def _tuned_part(state: State) -> State:
    return {name: state[name] for name in ("tuned", "tuning", "grid", "last_tuned") if name in state}


def _choice(state: State) -> Choice:
    return Choice(Parameters(**state["tuned"]), state["tuning"]["history"]) if "tuned" in state else Choice()
