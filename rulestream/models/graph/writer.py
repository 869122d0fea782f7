"""A graph learner joined to the store. Its triples are a snapshot, and a log of the batches since."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rulestream.inference.program import Program
from rulestream.models.facts import state
from rulestream.models.facts.joins import join_remarks
from rulestream.models.facts.settings import ATTACHMENTS
from rulestream.models.facts.spelling import case_remark
from rulestream.models.facts.verdicts import Mismatch, mismatch
from rulestream.models.facts.writer import FactWriter, wordnet_notes
from rulestream.models.graph import table_rows
from rulestream.models.graph.fitting import GraphFitter
from rulestream.models.graph.learner import GraphLearner
from rulestream.models.graph.quota import refusals
from rulestream.models.graph.records import without_unused_names
from rulestream.models.graph.refitting import Refitting
from rulestream.models.graph.settings import GraphSettings
from rulestream.models.graph.state import GraphState, publish_beliefs, snapshot
from rulestream.models.graph.terms import literal_forms, namespaces, own_labels
from rulestream.models.graph_stores import with_namespaces
from rulestream.models.results import plural
from rulestream.models.settings import Settings
from rulestream.rules.relational.graph.counts import MAX_COUNTS
from rulestream.rules.relational.graph.edges import HUB
from rulestream.rules.relational.parsing import Parsed, parse
from rulestream.storage.blobs import pack
from rulestream.storage.store import Store
from rulestream.stream.chunks import Chunk
from rulestream.stream.facts import CONFIRMED, REFUTED, Statement, Verdict
from rulestream.stream.windows import Clock

_LOG_SHARE = 0.25
"""Before readers are told of it, a new snapshot replaces a log of more than this share of the last one's bytes."""
_LONGEST_LOG, _LOG_SLACK = 2, 1_000_000
"""And at any time one of more than so many times those, plus so many."""


class GraphWriter(FactWriter[GraphFitter]):
    learner: GraphLearner
    _log_bytes: int
    _snapshot_bytes: int

    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store, settings)
        store.create("CREATE TABLE IF NOT EXISTS triples (number INTEGER PRIMARY KEY, batch BLOB NOT NULL)")
        store.create(table_rows.SCHEMA)
        attached = {name: store.get(name) for name in ATTACHMENTS}
        self.learner = learner = GraphLearner(**vars(settings.typed(GraphSettings)) | attached)
        learner.lexicon.words = store.get("words", {})
        learner.imported = Program(state.rules(store, "imported"), cardinality=GraphState.stored(store).room)
        learner.background = replace(learner.background, imports_chain=state.imports_chain(store))
        learner.records.restore(**snapshot(store))
        self._checkpoint()
        self._notes: list[str] = []
        is_void = not self._status or store.get("status", {}).get("refitting", True)
        is_void |= settings != Settings.stored(store) or bool(settings.only(*ATTACHMENTS))
        self._refitting, self._changed = Refitting(is_urgent=is_void), is_void or self._pending > 0

    @property
    def stale(self) -> bool:
        return super().stale or self._refitting.is_showing_due

    @property
    def clock(self) -> Clock:
        return self.learner.records.clock

    @property
    def late(self) -> int:
        return self.learner.records.late

    def resolved(self, chunk: Chunk) -> Chunk:
        return self._table_rows().resolved(chunk)

    def _table_rows(self) -> table_rows.TableRows:
        return table_rows.TableRows(self._store, self.learner.records, bool(self.learner.settings.ignore_case))

    def refusals(self, batch: list[Statement]) -> dict[int, str]:
        return refusals(self.learner.records, batch)

    def removes(self, record: Statement) -> bool:
        return record[2]

    def retracted(self, batch: list[Statement]) -> Iterator[str]:
        return (fact[0] for fact, _, is_retracted in batch if is_retracted)

    def owner(self, fields: Mapping[str, Any], key: bytes | None) -> object:
        return fields.get("subject")

    def names(self, batch: list[Statement]) -> Iterator[str]:
        return (name for fact, _, is_retracted in batch if not is_retracted for name in fact[:3])

    def add(self, batch: list[Statement]) -> int:
        predicates = len(self.learner.records.predicates.names)
        self.learner.apply(statements := self.learner.with_every_spelling(batch))
        self._refitting.note_records()
        self._refitting.is_urgent |= len(self.learner.records.predicates.names) != predicates or any(
            is_retracted or fact[5] in (CONFIRMED, REFUTED) for fact, _, is_retracted in batch
        )
        blob = pack({"statements": statements})
        self._changed, self._log_bytes = True, self._log_bytes + len(blob)
        if self._log_bytes > _LONGEST_LOG * self._snapshot_bytes + _LOG_SLACK:
            self._checkpoint()
        else:
            self._store.sql.execute("INSERT INTO triples VALUES (NULL, ?)", [blob])
        return len(batch)

    def publish(self, wait: bool) -> dict[str, Any]:
        if self._log_bytes > (0 if wait else _LOG_SHARE * self._snapshot_bytes):
            self._checkpoint()
        self._table_rows().expire()
        shown, fit, is_due = self._store.get("status", {}), self._status, self._refitting.is_showing_due
        status = super().publish(wait)
        if wait or is_due or self._status is not fit or not shown:
            self._store.renew_publication()
            self._refitting.note_showing(status["window_records"])
            return status
        return status | {"window_records": shown["window_records"]}  # any change would have readers index again

    @staticmethod
    def parse_rules(text: str) -> Parsed:
        return replace(parse(text, shared=True), depth=None)

    def import_rules(self, parsed: Parsed, replace: bool) -> None:
        self.learner.add_rules(parsed, replace)
        self._changed = self._refitting.is_urgent = True

    def tally(self, batch: list[Statement]) -> None:
        judged = (fact for fact, _, _ in batch if fact[5] in (CONFIRMED, REFUTED))
        self._tally.add([Verdict("", *fact[:3], fact[5] == CONFIRMED) for fact in judged])

    def _mismatches(self, verdicts: list[Verdict]) -> Iterator[Mismatch | None]:
        """A verdict is a record of the graph too, but does not make its own names known."""
        whole, names = self.learner.records.snapshot(), self.learner.fitter.names
        others = whole["rows"][~np.isin(whole["rows"]["confidence"], (CONFIRMED, REFUTED))]
        ends, spellings, _ = without_unused_names(whole | {"rows": others})["names"]
        entities, predicates = set(map(names.entity, ends)), self._predicates(names, spellings)
        return (mismatch(verdict, names, entities, predicates) for verdict in verdicts)

    def notes(self) -> list[str]:
        tally = self._tally.remarks(self._mismatches)
        behind = f"The rules do not count the last {plural(self._pending, 'record')} yet, though answers use them; "
        pending = [f"{behind}`rulestream learn MODEL` with no file fits them again."] if self._pending else []
        return [*tally, *pending, *self._notes, *self._remarks, *wordnet_notes(self.learner.settings)]

    def _checkpoint(self) -> None:
        self._store.sql.execute("DELETE FROM triples")
        triples = without_unused_names(self.learner.records.snapshot())
        self._store.publish("triples", triples)
        self._log_bytes = 0
        self._snapshot_bytes = triples["rows"].nbytes + self.learner.records.characters

    @property
    def _pending(self) -> int:
        """The records that the rules have not seen."""
        return self._store.records - int(self._status.get("records", 0))

    def _wants_fit(self, is_awaited: bool) -> bool:
        if not self._changed or self._fitting.failure:
            return self._changed
        size = len(self.learner)
        if not is_awaited:
            return not self._refitting.may_rest(self._pending, size)
        has_lost = self.learner.records.arrived - size != GraphState.stored(self._store).left
        return has_lost or not self._refitting.may_skip(self._pending, size)

    def _job(self, is_awaited: bool) -> Callable[[], GraphFitter]:
        learner = self.learner
        if learner.settings.ban or len(learner.imported.rules):  # they may name predicates as `rules` shows them
            labels = own_labels(triples := learner.records.snapshot()) | dict(learner.background.labels or {})
            prefixes = with_namespaces(self._store.dialect.get("prefixes", {}), namespaces(triples))
            learner.background = replace(learner.background, shown=(labels, prefixes))
        return self._refitting.timed(learner.fitter.done)

    def _save(self, fitted: GraphFitter) -> dict[str, Any]:
        learned, imported, graph = fitted.learned, fitted.imported, fitted.graph
        self.learner.counted = fitted.counts
        if self._log_bytes:  # the log and the old snapshot may name what has left
            self._checkpoint()
        fitted.lexicon.keep_only(graph.schema | imported.rules.schema)
        rules = learned.rules + imported.rules if len(imported.rules) else learned.rules
        stated = dict(zip(graph.schema.predicates, fitted.stated.tolist(), strict=True))
        left = fitted.snapshot["arrived"] - int(fitted.snapshot["rows"]["records"].sum())
        GraphState(len(learned.rules), fitted.imports.cardinality, fitted.joins, imported.depth, left).save(self._store)
        publish_beliefs(self._store, fitted.program)
        terms = {"labels": own_labels(fitted.snapshot), "namespaces": namespaces(fitted.snapshot)}
        self._store.publish("terms", terms | literal_forms(fitted.snapshot))
        self._notes = _remarks(fitted)
        status = self._save_program(
            replace(learned, rules=rules),
            fitted.imports.rules,
            stated,
            fitted.settings,
            fitted.lexicon,
            fitted.background,
            fitted.joins,
        )
        sizes = {"entities": len(graph.name), "predicates": len(stated), "hubs": len(fitted.hubs())}
        return status | sizes | {"depth": imported.depth} | {"uncounted_predicates": len(fitted.uncounted())}


def _remarks(fitted: GraphFitter) -> list[str]:
    remarks = [
        f"No path goes through {hub!r:.100}, nor any other entity with over {HUB:,} facts." for hub in fitted.hubs()[:1]
    ]
    if uncounted := fitted.uncounted():
        remarks.append(
            f"The graph has over {MAX_COUNTS:,} counts of paths and rules, so no rule uses {len(uncounted):,} of its "
            f"predicates, such as {uncounted[0]!r:.100}: those with the fewest facts on the most crowded entities."
        )
    remarks += join_remarks(fitted.names.joins, fitted.snapshot["names"][1])
    return remarks + case_remark([*fitted.graph.name, *fitted.graph.schema.predicates])
