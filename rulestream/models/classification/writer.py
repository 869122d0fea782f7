"""The class rules of a transactions model with a target. In the daemon they are fitted and tuned on other threads."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import partial
from threading import Event
from time import monotonic, time
from typing import Any

from rulestream.errors import RulestreamError
from rulestream.models.association.learner import AssociationLearner
from rulestream.models.classification.learner import Advance, ClassLearner, TrainingSet, TunedParameters
from rulestream.models.classification.reader import examples_under
from rulestream.models.classification.targets import split_target, stray_notes, without_stray_labels
from rulestream.models.settings import Settings
from rulestream.rules.classification.devices import Device
from rulestream.rules.classification.search import Parameters
from rulestream.rules.classification.tuning import Cell
from rulestream.storage.background import BackgroundJob
from rulestream.storage.store import Store
from rulestream.stream.values.times import format_time
from rulestream.stream.windows import Window

State = dict[str, Any]
"""What readers see: the cards, the types of the columns, the parameters and how they did."""
Snapshot = Callable[[], tuple[TrainingSet, list[str]]]
"""Gives the window of some moment as examples, with the stray labels that were left out. It may run on any thread."""

TUNE_FROM = 200
"""The daemon tunes for the first time once the window has this many records."""
REST = 3
"""After fitting, the daemon waits this many times as long before it fits again."""
NAMED_STRAYS = 30


class ClassModel:
    def __init__(self, store: Store, settings: Settings, source: AssociationLearner) -> None:
        self._store, self._settings, self._source = store, settings, source
        options = "method", "max_rules", "beta", "min_recall", "min_local_support", "min_risk", "device"
        self._learner, self._period = ClassLearner(**settings.given(*options)), settings.tuning_period("10m")
        before = Settings.stored(store)
        self._state: State = (store.get("classes") or {}) if before.target == settings.target else {}
        if before != settings:
            self._state.pop("serial", None)
        self._tuned = _tuned_part(self._state)
        """The last tuning. Readers see it once a fit has used it."""
        self._fitting, self._tuning = (
            BackgroundJob[State]("fitting"),
            BackgroundJob[State]("tuning", may_take_long=True),
        )
        self.jobs = self._fitting, self._tuning
        self._fitting.rest(1)
        self._cancelled = Event()

    @property
    def stale(self) -> bool:
        return self._fitting.needs_attention(self._behind()) or self._tuning.needs_attention(self._tuning_due())

    def publish(self, wait: bool) -> dict[str, Any]:
        if wait:
            self._cancelled.set()
        self._tuned = self._tuning.collect(wait) or self._tuned
        self._cancelled.clear()
        self._state = self._fitting.collect(wait) or self._state
        if wait and self._behind():
            self._state = self._fit_later()()
            self._fitting.clear()
        elif not wait and self._fitting.may_start(self._behind()):
            self._fitting.start(self._fit_later())
        if not wait and self._tuning.may_start(self._tuning_due()):
            self._tuning.start(partial(self._retune, self._snapshot(), self._tuned, self._records()))
        self._store.set("classes", self._state)
        return {
            "target": self._settings.target,
            "rules": sum(len(card["rules"]) for card in self._state.get("cards", {}).values()),
            **{name: self._state.get(name) for name in ("tuned", "tuning", "held_out")},
            **{name: value for name in ("stray_labels", "problem") if (value := self._state.get(name))},
        }

    def tune(self, device: Device, advance: Advance) -> list[Cell]:
        """Tune on the whole window, and take the best cell at the next `publish`."""
        started, (training, _) = monotonic(), self._snapshot()()
        cells = replace(self._learner, device=device).tune(training, advance)
        best = TunedParameters(cells[0].parameters, grid=cells)
        self._tuned = self._outcome(best, cells[0].score, self._tuned, started, self._records())
        return cells

    def notes(self) -> list[str]:
        if "cards" not in self._state:
            return [f"There are no class rules: {self._state.get('problem', 'they have yet to be fitted')}."]
        scores = ", ".join(
            f"{name} {self._state['held_out'][name]:.3f}" for name in ("f1", "sensitivity", "specificity")
        )
        advice = (
            "" if self._state.get("tuned") or self._learner.method == "rare" else " `rulestream tune` may do better."
        )
        rules = sum(len(card["rules"]) for card in self._state["cards"].values())
        notes = [f"Class rules for {self._settings.target}: {rules}. On held-out records: {scores}.{advice}"]
        notes += stray_notes(self._state.get("stray_labels"))
        if problem := self._state.get("problem"):
            notes.append(f"These rules are from before the last records, as {problem}.")
        return notes

    def _records(self) -> int:
        return int(self._store.get("totals", {}).get("records", 0))

    def _behind(self) -> bool:
        return self._state.get("serial") != self._source.next_serial or _tuned_part(self._state) != self._tuned

    def _tuning_due(self) -> bool:
        if (
            self._learner.method == "rare"
            or self._period == Window()
            or self._state.get("problem")
            or "cards" not in self._state
            or len(self._source.baskets) < TUNE_FROM
        ):
            return False
        if not (last := self._tuned.get("last_tuned")):
            return True
        records, seconds = self._records() - last.get("records", 0), time() - last["time"]
        return bool(records > 0 and self._period.has_passed(records, seconds))

    def _snapshot(self) -> Snapshot:
        window, target = self._source.baskets.contents(), self._settings.target or ""
        codes = [column for column, cuts in self._source.baskets.ranges.fixed.items() if cuts is None]

        def training() -> tuple[TrainingSet, list[str]]:
            examples, strays = without_stray_labels(examples_under(self._settings, window, codes=codes), target)
            return TrainingSet(*split_target(examples, target)), strays

        return training

    def _fit_later(self) -> Callable[[], State]:
        return partial(self._fit, self._snapshot(), self._state, self._tuned | {"serial": self._source.next_serial})

    def _fit(self, snapshot: Snapshot, before: State, state: State) -> State:
        """A new state. This changes neither the store nor the live window, so it may run on any thread."""
        started = monotonic()
        self._fitting.rest(1)
        try:
            training, strays = snapshot()
            if training.lack:
                return state | {"problem": training.lack}
            self._learner.budget(training)
        except RulestreamError as error:  # too many classes, which says nothing against the rules so far
            return before | state | {"problem": str(error)}
        classifier, held_out = self._learner.fit(training, _choice(state))
        self._fitting.rest(max(1, REST * (monotonic() - started)))
        types = {"numeric": list(training.examples.numbers), "text": list(training.examples.labels)}
        results = {"cards": classifier.to_json(), "held_out": held_out, "curves": classifier.curves}
        return state | types | results | {"stray_labels": [label[:100] for label in strays[:NAMED_STRAYS]]}

    def _retune(self, snapshot: Snapshot, before: State, records: int) -> State:
        started, (training, _) = monotonic(), snapshot()
        if outcome := self._learner.retune(training, _choice(before), self._check_cancelled):
            return self._outcome(*outcome, before, started, records)
        self._tuning.rest(max(1, REST * (monotonic() - started)))
        return before

    def _outcome(self, choice: TunedParameters, score: float, before: State, started: float, records: int) -> State:
        tuning = {
            "objective": str(self._learner.objective),
            "score": score,
            "changed": choice != _choice(before),
            "history": choice.history,
            "seconds": round(monotonic() - started, 3),
            "at": format_time(round(time()) * 1000),
            "runs": (before.get("tuning") or {}).get("runs", 0) + 1,
        }
        return {
            "tuned": choice.parameters._asdict(),
            "tuning": tuning,
            "grid": [cell.as_row() for cell in choice.grid],
            "last_tuned": {"records": records, "time": time()},
        }

    def _check_cancelled(self, _: float) -> None:
        if self._cancelled.is_set():
            raise CancelledError


def forget_classes(store: Store) -> None:
    store.set("classes", None)


def _tuned_part(state: State) -> State:
    return {name: state[name] for name in ("tuned", "tuning", "grid", "last_tuned") if name in state}


def _choice(state: State) -> TunedParameters:
    return (
        TunedParameters(Parameters(**state["tuned"]), state["tuning"]["history"])
        if "tuned" in state
        else TunedParameters()
    )
