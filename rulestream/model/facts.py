"""A fact learner joined to the store. Counts keep up with every batch; weights are fitted on a thread behind them."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from rulestream.inference.program import Program
from rulestream.learners.fact_options import FactOptions
from rulestream.learners.fact_weighing import Weighing
from rulestream.learners.facts import FactLearner
from rulestream.model import fact_reading
from rulestream.model.settings import Settings
from rulestream.model.store import Store
from rulestream.ontology import wordnet
from rulestream.rules.classification.search import Parameters
from rulestream.rules.relational.counts import Counts
from rulestream.rules.relational.rules import Rule, Rules
from rulestream.stream.facts import Change

if TYPE_CHECKING:
    from rulestream.rules.classification.devices import Device
    from rulestream.rules.classification.tuning import Cell

LONG_INPUT = 1000
"""A batch this large is likely to have more behind it, which gives WordNet time to load meanwhile."""


class FactModel:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, before = store, Settings.stored(store)
        options = settings.given(*(field.name for field in fields(FactOptions)))
        self.learner = learner = FactLearner(labels=store.get("labels"), database=store.sql, **options)
        learner.lexicon.words = store.get("words", {})
        tuned = store.get("fit", {}).get("tuned")
        learner.search = Parameters(**tuned or {})
        learner.imported = fact_reading.rules(store, "imported")
        # Counts are saved at a clean stop. After a crash they are made again from the documents.
        if settings.ignore_case == before.ignore_case and (saved := store.published("counts")):
            learner.counts = Counts(fact_reading.schema_from(saved), **saved)
        else:
            learner.counts = learner.count(learner.library.documents(), Counts())
        self._fitter = ThreadPoolExecutor(1, "fit")
        self._fit: Future[tuple[Weighing, Program]] | None = None
        self._fit_records = 0
        self._status: dict[str, Any] = store.get("fit", {})
        self._just_started, self._tuned = True, bool(tuned)
        self.add([])

    @property
    def stale(self) -> bool:
        return self._fit.done() if self._fit else self._changed

    def add(self, batch: list[Change]) -> int:
        self.learner.apply(batch)
        if len(batch) >= LONG_INPUT and not self._fit:
            self.learner.lexicon.look_ahead([*self.learner.counts.schema.predicates, *self.learner.counts.schema.types])
        self._store.sql.execute("DELETE FROM published WHERE name = 'counts'")
        self._changed = True
        return len(batch)

    def publish(self, wait: bool) -> dict[str, Any]:
        records = self._store.get("totals", {}).get("records", 0)
        if self._fit and (wait or self._fit.done()):
            self._save(*self._fit.result(), self._fit_records)
            self._fit = None
        if self._changed and (wait or not len(self.learner)):
            self._save(*_weigh(self.learner.weighing()), records)
            self._changed = False
        elif self._changed and not self._fit and not self._just_started:  # `learn` is about to change it anyway
            self._fit, self._changed = self._fitter.submit(_weigh, self.learner.weighing()), False
            self._fit_records = records
        self._just_started = False
        if wait:
            counts = self.learner.counts
            self._store.publish("counts", fact_reading.packed(counts.schema, rows=counts.rows, count=counts.count))
        return {"window_records": len(self.learner), **self._status, "refitting": self._changed or bool(self._fit)}

    def tune(self, device: "Device", advance: Callable[[float], None]) -> list["Cell"]:
        """The best cell is saved with the next rules that are published."""
        self._tuned = self._changed = True
        return self.learner.tune(device, advance)

    def import_rules(self, rules: list[Rule], replace: bool) -> None:
        """They are saved with the next rules that are published."""
        self.learner.imported = (Rules.of([]) if replace else self.learner.imported) | Rules.of(rules)
        self._changed = True

    def notes(self) -> list[str]:
        notes = list(self.learner.remarks.values())
        if unpaired := self.learner.library.unpaired:
            notes.append(
                f"Reviewed documents with no earlier version of the same id ({unpaired:,}) are counted, but cannot "
                "calibrate the weights; learn the extracted version first."
            )
        if self.learner.options.weights == "fitted" and not wordnet.is_set_up():
            notes.append(f"WordNet is missing, so the weights have a neutral prior; {wordnet.REMEDY}.")
        return notes

    def _save(self, weighing: Weighing, program: Program, records: int) -> None:
        store, counts = self._store, weighing.counts
        for name, rules in (("rules", program.rules), ("imported", weighing.imported)):
            store.publish(name, fact_reading.packed(rules.schema, **rules.columns()))
        store.set("program", {"depth": program.depth, "each_grounding": program.each_grounding})
        store.set("calibration", [list(tenth) for tenth in program.calibration])
        store.set("stated", dict(zip(counts.schema.predicates, counts.stated().tolist(), strict=True)))
        store.set("words", weighing.lexicon.words)
        self._status = {
            "records": records,  # those that these rules have seen
            "min_count": weighing.options.min_count,
            "rules": len(program.rules),
            "facts": int(counts.stated().sum()),
            "weights": weighing.options.weights,
            "prior": "WordNet" if wordnet.is_set_up() else f"neutral, as WordNet is missing; {wordnet.REMEDY}",
            "depth": program.depth,
            "tuned": weighing.search._asdict() if self._tuned else None,
            "reviews": sum(after is not None for _, _, after in weighing.judged),
            "verdicts": len(weighing.verdicts),
            "probability": program.meaning,
        }
        store.set("fit", self._status)


def _weigh(weighing: Weighing) -> tuple[Weighing, Program]:
    return weighing, weighing.program()


MODEL = FactModel
