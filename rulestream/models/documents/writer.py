"""A fact learner joined to the store. Counts keep up with every batch; weights are fitted on a thread behind them."""

import dataclasses
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from rulestream.inference.context import Context
from rulestream.inference.program import Program
from rulestream.models.documents.fitting import MOST_RULES, DocumentFitter
from rulestream.models.documents.importing import parse_program
from rulestream.models.documents.learner import FactLearner
from rulestream.models.documents.settings import DocumentSettings
from rulestream.models.documents.state import context, save_context
from rulestream.models.documents.store import add_checksums
from rulestream.models.facts import state
from rulestream.models.facts.joins import join_remarks
from rulestream.models.facts.questions import LEAST_PROBABILITY
from rulestream.models.facts.settings import ATTACHMENTS
from rulestream.models.facts.verdicts import Mismatch, mismatch
from rulestream.models.facts.writer import FactWriter
from rulestream.models.settings import Settings, tuning_period
from rulestream.rules.classification.search import Parameters
from rulestream.rules.relational.counts import MAX_COMBINATIONS, RuleCounts
from rulestream.rules.relational.parsing import Parsed
from rulestream.rules.relational.rules import HornRules
from rulestream.storage.store import Store
from rulestream.stream.facts import Change, Document, Retraction, Verdict
from rulestream.stream.windows import Clock

if TYPE_CHECKING:
    from rulestream.rules.classification.tuning import Cell, Resources

RECURRING = 3
"""The documents for each entity, on average, from which a graph may learn more than documents do."""
LONG_INPUT = 1000
"""A batch this large is likely to have more behind it, which gives WordNet time to load meanwhile."""


class DocumentWriter(FactWriter[tuple[DocumentFitter, Program]]):
    learner: FactLearner

    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store, settings)
        own, self._keys = settings.typed(DocumentSettings), settings.get("key", ())
        parameters = {name: value for name, value in vars(own).items() if name not in ("tune_every", "device")}
        parameters |= {name: store.get(name) for name in ATTACHMENTS}
        self.learner = learner = FactLearner(**parameters, database=store.sql)
        learner.lexicon.words = store.get("words", {})
        tuned = store.get("fit", {}).get("tuned")
        learner.search = Parameters(**tuned or {})
        learner.imported, learner.imported_context = state.rules(store, "imported"), context(store, "imported_context")
        learner.background = dataclasses.replace(learner.background, imports_chain=state.imports_chain(store))
        # Counts are saved at a clean stop. After a crash they are made again from the documents.
        saved = (
            store.published("counts") if own.ignore_case == bool(Settings.stored(store).get("ignore_case")) else None
        )
        if saved and [saved.pop(name, None) for name in ("limit", "aliases")] == [MAX_COMBINATIONS, self._aliases]:
            learner.store.spellings.update(saved.pop("spellings"))
            learner.store.names = dataclasses.replace(learner.store.names, joins=saved.pop("joins"))
            learner.counts = RuleCounts(state.schema_from(saved), **saved)
        else:
            learner.recount()
        learner.late = store.get("late", 0)
        if clock := store.get("clock"):
            learner.clock = Clock(learner.clock.span, **clock)
        elif learner.clock.span:
            learner.clock.advance(learner.store.times())
        self._tuned, self._period, self._device = bool(tuned), tuning_period(own.tune_every), own.device
        self._last_turn, self._infers_nothing = (store.records, monotonic()), False
        self.add([])

    @property
    def clock(self) -> Clock:
        return self.learner.clock

    @property
    def late(self) -> int:
        return self.learner.late

    @property
    def _aliases(self) -> Mapping[str, str]:
        return self.learner.store.names.aliases

    def refusals(self, batch: list[Change]) -> dict[int, str]:
        return self.learner.refusals(batch)

    def removes(self, record: Change) -> bool:
        return isinstance(record, Document) and (len(record.facts) > 1 or any(self.learner.store.documents(record.id)))

    def retracted(self, batch: list[Change]) -> Iterator[str]:
        for id in (change.id for change in batch if isinstance(change, Retraction)):
            yield id
            if len(self._keys) > 1:  # a reject is known by the first part of a compound key
                yield unquote(id.partition("/")[0])

    def owner(self, fields: Mapping[str, Any], key: bytes | None) -> object:
        ids = (fields[field] for field in self._keys or ("id", "document", "title") if field in fields)
        return next(ids, None) or (key or b"").decode(errors="backslashreplace")

    def names(self, batch: list[Change]) -> Iterator[str]:
        documents = (change for change in batch if isinstance(change, Document))
        return (name for document in documents for fact in document.facts for name in fact[:3])

    @staticmethod
    def migrate(sql: sqlite3.Connection, version: int) -> None:
        if version == 1:
            add_checksums(sql)

    def add(self, batch: list[Change]) -> int:
        self.learner.apply(batch)
        self.learner.save_progress(self._store)
        if len(batch) >= LONG_INPUT and not self._fitting.running:
            self.learner.lexicon.prefetch([*self.learner.counts.schema.predicates, *self.learner.counts.schema.types])
        self._store.withdraw("counts")
        self._changed = True
        return len(batch)

    def publish(self, wait: bool) -> dict[str, Any]:
        if wait:
            self.learner.join_predicates()
            counts, documents = self.learner.counts, self.learner.store
            saved = state.packed(counts.schema, rows=counts.rows, count=counts.count, limit=MAX_COMBINATIONS)
            saved |= {"spellings": documents.spellings, "joins": documents.names.joins, "aliases": self._aliases}
            self._store.publish("counts", saved)
        return super().publish(wait)

    def tune(self, resources: "Resources") -> list["Cell"]:
        """The best cell is saved with the next rules that are published."""
        self._tuned = self._changed = True
        return self.learner.tune(resources)

    @staticmethod
    def parse_rules(text: str) -> Parsed:
        return parse_program(text)

    def import_rules(self, parsed: Parsed, replace: bool) -> None:
        if replace:
            self.learner.imported, self.learner.imported_context = HornRules.of([]), Context()
            self.learner.background = dataclasses.replace(self.learner.background, imports_chain=True)
        self.learner.add_rules(parsed)
        self._changed = True

    def tally(self, batch: list[Change]) -> None:
        self._tally.add([change for change in batch if isinstance(change, Verdict)])

    def _mismatches(self, verdicts: list[Verdict]) -> Iterator[Mismatch | None]:
        stored = self.learner.store
        predicates, entities_of = self._predicates(stored.names, stored.spellings), cache(stored.entities_of)
        ids = cache(lambda: list(stored.ids()))
        for verdict in verdicts:
            if (entities := entities_of(verdict.id)) is None:
                yield Mismatch("The model", "document", verdict.id, ids())
            else:
                yield mismatch(verdict, stored.names, entities, predicates, f"The document {verdict.id!r:.100}")

    def notes(self) -> list[str]:
        notes = [*self._tally.remarks(self._mismatches), *self.learner.remarks.values()]
        notes += join_remarks(self.learner.store.names.joins, sorted(self.learner.store.spellings))
        if self._status.get("rules", 0) >= MOST_RULES:
            notes.append(f"Only the {MOST_RULES:,} best supported rules are kept; a higher `min_count` gives fewer.")
        if self._infers_nothing and self.learner.store.documents_per_entity() >= RECURRING:
            notes.append(
                "No rule within a document has much weight, but the same entities recur across documents. "
                "To learn across them, give the same records to a new model with `format=triples`."
            )
        if unpaired := self.learner.store.unpaired:
            notes.append(
                f"Reviewed documents with no earlier version of the same id ({unpaired:,}) are counted, but cannot "
                "calibrate the weights; learn the extracted version first."
            )
        return notes + self._remarks

    def _job(self, is_awaited: bool) -> Callable[[], tuple[DocumentFitter, Program]]:
        fitter, retune = self.learner.fitter(), not is_awaited and self._take_turn_to_tune()

        def fit() -> tuple[DocumentFitter, Program]:
            chosen = fitter.retuned(self._device) if retune else fitter
            return chosen, chosen.program()

        return fit

    def _take_turn_to_tune(self) -> bool:
        """The first turn comes a period after the start."""
        now = self._store.records, monotonic()
        if is_due := self._period.has_passed(now[0] - self._last_turn[0], now[1] - self._last_turn[1]):
            self._last_turn = now
        return is_due

    def _save(self, fitted: tuple[DocumentFitter, Program]) -> dict[str, Any]:
        fitter, program = fitted
        self._infers_nothing = not (program.rules.weight >= LEAST_PROBABILITY).any()
        if fitter.is_retuned:
            self.learner.search, self._tuned = fitter.search, True
        self._store.set("joins", fitter.joins)
        fitter.lexicon.keep_only(fitter.counts.schema | fitter.imported.schema)
        stated = dict(zip(fitter.counts.schema.predicates, fitter.counts.stated().tolist(), strict=True))
        save_context(self._store, program, fitter.imported_context)
        return self._save_program(
            program, fitter.imported, stated, fitter.settings, fitter.lexicon, fitter.background, fitter.joins
        ) | {
            "prior": "each rule's confidence and form",
            "constraints": len(program.context.constraints),
            "tuned": fitter.search._asdict() if self._tuned else None,
            "reviews": sum(after is not None for _, _, after in fitter.judged),
            "verdicts": len(fitter.verdicts),
        }
