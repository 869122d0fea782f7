"""What a model of one graph stores beside its rules."""

from dataclasses import dataclass, field
from typing import Any, Self

import orjson

from rulestream.inference.graph.program import Calibration, GraphProgram, Similarities
from rulestream.inference.program import Program
from rulestream.models.graph.records import TripleWindow
from rulestream.models.settings import Settings
from rulestream.ontology.constraints import Constraints
from rulestream.rules.relational.rules import Cardinality
from rulestream.storage.blobs import unpack
from rulestream.storage.store import Store
from rulestream.stream.windows import Window


@dataclass(frozen=True)
class GraphState:
    learned: int = 0
    """How many of the published rules were learned. Imported ones follow them."""
    room: Cardinality = field(default_factory=dict)
    """The factors that came with the imported rules."""
    joins: dict[str, str] = field(default_factory=dict)
    depth: int = 1
    """The rounds of the imported rules."""
    left: int = 0
    """How many records had left the window, or been retracted, when the rules were fitted."""

    @classmethod
    def stored(cls, store: Store) -> Self:
        return cls(**store.get("graph", {}))

    def save(self, store: Store) -> None:
        store.set("graph", vars(self))


def publish_beliefs(store: Store, program: GraphProgram) -> None:
    calibration = vars(program.calibration) if program.calibration else {}
    store.publish("beliefs", {"constraints": program.constraints.stored(), "room": program.ranking_room, **calibration})
    store.publish("similarities", vars(program.similarities))


def constraints(store: Store) -> Constraints:
    return Constraints.restore((store.published("beliefs") or {}).get("constraints", []))


def with_beliefs(store: Store, learned: Program, imported: Program) -> GraphProgram:
    """A model of format 1 has only its rules until it is fitted again."""
    values, similarities = store.published("beliefs") or {}, Similarities(**store.published("similarities") or {})
    known, room = Constraints.restore(values.pop("constraints", [])), values.pop("room", {})
    return GraphProgram(learned, imported, known, Calibration(**values) if values else None, room, similarities)


def snapshot(store: Store) -> dict[str, Any]:
    """The triples in the window, under the settings that they were learned with. It reads and checks all of them."""
    saved, log = store.published("triples"), store.sql.execute("SELECT batch FROM triples ORDER BY number")
    if saved and "clock" in saved and not store.sql.execute("SELECT 1 FROM triples").fetchone():
        return saved
    settings = Settings.stored(store).input
    records = TripleWindow(Window.parse(settings.window), bool(settings.ignore_case))
    if saved:
        saved.pop("newest", None)  # format 1's clock, which a stray may have set
        records.restore(**saved)
    for (batch,) in log:
        records.add(orjson.loads(batch) if batch.startswith(b"[[[") else unpack(batch)["statements"])  # or format 1
    return records.snapshot()
