"""A fact learner joined to the store. Counts keep up with every batch; weights are fitted on a thread behind them."""

from collections.abc import Callable
from dataclasses import fields
from time import monotonic
from typing import TYPE_CHECKING, Any

from rulestream.inference.program import Program
from rulestream.models.documents.fitting import MOST_RULES, DocumentFitter
from rulestream.models.documents.learner import FactLearner
from rulestream.models.facts import state as fact_reading
from rulestream.models.facts.settings import FactOptions
from rulestream.models.facts.writer import Refitted, wordnet_notes
from rulestream.models.settings import Settings
from rulestream.rules.classification.search import Parameters
from rulestream.rules.relational.counts import MAX_COMBINATIONS, RuleCounts
from rulestream.rules.relational.parsing import Parsed
from rulestream.rules.relational.rules import HornRules
from rulestream.storage.store import Store
from rulestream.stream.facts import Change
from rulestream.stream.windows import Clock

if TYPE_CHECKING:
    from rulestream.models.graph.writer import GraphModel
    from rulestream.rules.classification.devices import Device
    from rulestream.rules.classification.tuning import Cell

LONG_INPUT = 1000
"""A batch this large is likely to have more behind it, which gives WordNet time to load meanwhile."""


class FactModel(Refitted[tuple[DocumentFitter, Program]]):
    learner: FactLearner

    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store)
        before = Settings.stored(store)
        options = settings.given(*(field.name for field in fields(FactOptions)))
        self.learner = learner = FactLearner(labels=store.get("labels"), database=store.sql, **options)
        learner.lexicon.words = store.get("words", {})
        tuned = store.get("fit", {}).get("tuned")
        learner.search = Parameters(**tuned or {})
        learner.imported = fact_reading.rules(store, "imported")
        # Counts are saved at a clean stop. After a crash they are made again from the documents.
        saved = store.published("counts") if settings.ignore_case == before.ignore_case else None
        if saved and saved.pop("limit", None) == MAX_COMBINATIONS:
            learner.counts = RuleCounts(fact_reading.schema_from(saved), **saved)
        else:
            learner.recount()
        learner.late = store.get("late", 0)
        if state := store.get("clock"):
            learner.clock = Clock(learner.clock.span, **state)
        elif learner.clock.span:
            learner.clock.advance(learner.store.times())
        self._tuned, self._period, self._device = (
            bool(tuned),
            settings.tuning_period("never"),
            settings.device or "auto",
        )
        self._last_turn = store.get("totals", {}).get("records", 0), monotonic()
        self.add([])

    @property
    def clock(self) -> Clock:
        return self.learner.clock

    @property
    def late(self) -> int:
        return self.learner.late

    def refusals(self, batch: list[Change]) -> dict[int, str]:
        return self.learner.refusals(batch)

    def add(self, batch: list[Change]) -> int:
        self.learner.apply(batch)
        self._store.set("clock", self.learner.clock.state() if self.learner.clock.span else None)
        self._store.set("late", self.late)
        if len(batch) >= LONG_INPUT and not self._fitting.running:
            self.learner.lexicon.prefetch([*self.learner.counts.schema.predicates, *self.learner.counts.schema.types])
        self._store.withdraw("counts")
        self._changed = True
        return len(batch)

    def publish(self, wait: bool) -> dict[str, Any]:
        if wait:
            counts = self.learner.counts
            saved = fact_reading.packed(counts.schema, rows=counts.rows, count=counts.count, limit=MAX_COMBINATIONS)
            self._store.publish("counts", saved)
        return super().publish(wait)

    def tune(self, device: "Device", advance: Callable[[float], None]) -> list["Cell"]:
        """The best cell is saved with the next rules that are published."""
        self._tuned = self._changed = True
        return self.learner.tune(device, advance)

    def import_rules(self, parsed: Parsed, replace: bool) -> None:
        self.learner.imported = (HornRules.of([]) if replace else self.learner.imported) | HornRules.of(parsed.rules)
        self._changed = True

    def notes(self) -> list[str]:
        notes = list(self.learner.remarks.values())
        if self._status.get("rules", 0) >= MOST_RULES:
            notes.append(f"Only the {MOST_RULES:,} best supported rules are kept; a higher --min-count gives fewer.")
        if unpaired := self.learner.store.unpaired:
            notes.append(
                f"Reviewed documents with no earlier version of the same id ({unpaired:,}) are counted, but cannot "
                "calibrate the weights; learn the extracted version first."
            )
        return notes + wordnet_notes(self.learner.options)

    def _job(self, is_awaited: bool) -> Callable[[], tuple[DocumentFitter, Program]]:
        fitter, retune = self.learner.fitter(), not is_awaited and self._take_turn_to_tune()

        def fit() -> tuple[DocumentFitter, Program]:
            chosen = fitter.retuned(self._device) if retune else fitter
            return chosen, chosen.program()

        return fit

    def _take_turn_to_tune(self) -> bool:
        """The first turn comes a period after the start."""
        now = self._store.get("totals", {}).get("records", 0), monotonic()
        if is_due := self._period.has_passed(now[0] - self._last_turn[0], now[1] - self._last_turn[1]):
            self._last_turn = now
        return is_due

    def _save(self, fitted: tuple[DocumentFitter, Program]) -> dict[str, Any]:
        fitter, program = fitted
        if fitter.is_retuned:
            self.learner.search, self._tuned = fitter.search, True
        fitter.lexicon.keep_only(fitter.counts.schema | fitter.imported.schema)
        stated = dict(zip(fitter.counts.schema.predicates, fitter.counts.stated().tolist(), strict=True))
        return self._save_program(program, fitter.imported, stated, fitter.options, fitter.lexicon) | {
            "tuned": fitter.search._asdict() if self._tuned else None,
            "reviews": sum(after is not None for _, _, after in fitter.judged),
            "verdicts": len(fitter.verdicts),
        }


def model_for(store: Store, settings: Settings) -> "FactModel | GraphModel":
    if settings.format != "triples":
        return FactModel(store, settings)
    from rulestream.models.graph.writer import GraphModel  # loads numba

    return GraphModel(store, settings)


MODEL = model_for
