"""What the two kinds of facts model share: records are taken at once, and rules are fitted on a thread behind them."""

from abc import abstractmethod
from collections.abc import Callable, Container, Iterable, Mapping, Sized
from typing import Any, Generic, TypeVar

from rulestream.inference.program import Program
from rulestream.models.base import KindWriter
from rulestream.models.facts import state
from rulestream.models.facts.background import Background
from rulestream.models.facts.names import Names
from rulestream.models.facts.settings import FactSettings
from rulestream.models.facts.verdicts import VerdictTally
from rulestream.models.settings import Settings
from rulestream.ontology import wordnet
from rulestream.ontology.similarity import Lexicon
from rulestream.rules.relational.rules import HornRules
from rulestream.storage.background import BackgroundJob
from rulestream.storage.store import Store

Fitted = TypeVar("Fitted")


class FactWriter(KindWriter, Generic[Fitted]):
    learner: Sized

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._fitting = BackgroundJob[Fitted]("fitting")
        self.jobs = [self._fitting]
        self._fit_records, self._remarks = 0, list[str]()
        self._status: dict[str, Any] = store.get("fit", {})
        self._just_started = self._changed = True
        self._ontology_remarks, self._tally = list[str](), VerdictTally()

    @abstractmethod
    def _job(self, is_awaited: bool) -> Callable[[], Fitted]:
        """A fit of the records so far, which touches neither the learner nor the store."""

    @abstractmethod
    def _save(self, fitted: Fitted) -> dict[str, Any]:
        """Returns the fields for `status`."""

    def _wants_fit(self, is_awaited: bool) -> bool:
        return self._changed

    @property
    def stale(self) -> bool:
        return self._fitting.needs_attention(self._wants_fit(is_awaited=False))

    def publish(self, wait: bool) -> dict[str, Any]:
        records, fitting = self._store.records, self._fitting
        if (fitted := fitting.collect(wait)) is not None:
            self._keep(fitted, self._fit_records)
        self._changed |= bool(fitting.failure and not fitting.running)
        wanted = self._wants_fit(is_awaited=wait)
        if wanted and (wait or not (len(self.learner) or fitting.running)):
            self._keep(self._job(is_awaited=True)(), records)
            fitting.clear()
            self._changed = False
        elif fitting.may_start(wanted) and not self._just_started:  # `learn` is about to change it anyway
            fitting.start(self._job(is_awaited=False))
            self._fit_records, self._changed = records, False
        self._just_started = False
        refitting = fitting.running or (self._changed and not wait)
        return {"window_records": len(self.learner), **self._status, "refitting": refitting}

    def notes_on(self, given: Container[str]) -> list[str]:
        return self._ontology_remarks if "ontology" in given else []

    def _predicates(self, names: Names, spellings: Iterable[str]) -> set[str]:
        """Those that the records spell so, and those that only rules give."""
        rules = state.rules(self._store)
        heads = (rules.schema.predicates[head] for head in set(rules.head.tolist()))
        return {*map(names.predicate, spellings), *heads}

    def _keep(self, fitted: Fitted, records: int) -> None:
        self._status = {"records": records, **self._save(fitted)}  # the records that these rules have seen
        self._store.set("fit", self._status)

    def _save_program(
        self,
        program: Program,
        imported: HornRules,
        stated: Mapping[str, int],
        settings: FactSettings,
        lexicon: Lexicon,
        background: Background,
        joins: Mapping[str, str],
    ) -> dict[str, Any]:
        store = self._store
        state.publish_rules(store, "rules", program.rules)
        state.publish_rules(store, "imported", imported)
        store.set(
            "program",
            {
                "depth": program.depth,
                "each_grounding": program.each_grounding,
                "room": program.cardinality,
                "learned_depth": program.learned_depth,
            },
        )
        store.set("calibration", [list(tenth) for tenth in program.calibration])
        store.set("stated", stated)
        store.set("imports_chain", background.imports_chain)
        self._remarks = list(background.remarks(stated, joins))
        self._ontology_remarks = list(background.ontology_remarks([*stated, *joins])) if background.ontology else []
        store.set("words", lexicon.words)
        return {
            "min_count": settings.min_count,
            "rules": len(program.rules),
            "facts": sum(stated.values()),
            "weights": settings.weights,
            "prior": "WordNet" if wordnet.is_set_up() else f"neutral, as WordNet is missing; {wordnet.REMEDY}",
            "depth": program.depth,
            "probability": program.meaning,
        }


def wordnet_notes(settings: FactSettings) -> list[str]:
    if settings.weights == "fitted" and not wordnet.is_set_up():
        return [f"WordNet is missing, so the weights have a neutral prior; {wordnet.REMEDY}."]
    return []
