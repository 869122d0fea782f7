"""Reading back what a triples model holds."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import orjson

from rulestream.inference.program import Program
from rulestream.models.facts import state as fact_reading
from rulestream.models.graph.records import Records, as_graph
from rulestream.models.settings import Settings
from rulestream.rules.relational.facts import Graph
from rulestream.storage.blobs import unpack
from rulestream.storage.store import Store
from rulestream.stream.windows import Window

if TYPE_CHECKING:
    from rulestream.models.graph.reasoner import GraphReasoner

_latest: dict[str, "GraphReasoner"] = {}


def snapshot(store: Store) -> dict[str, Any]:
    """The triples in the window, under the settings that they were learned with. It reads and checks all of them."""
    saved, log = store.published("triples"), store.sql.execute("SELECT batch FROM triples ORDER BY number")
    if saved and "clock" in saved and not store.sql.execute("SELECT 1 FROM triples").fetchone():
        return saved
    settings = Settings.stored(store)
    records = Records(Window.parse(settings.window), bool(settings.ignore_case))
    if saved:
        saved.pop("newest", None)  # format 1's clock, which a stray may have set
        records.restore(**saved)
    for (batch,) in log:
        records.add(orjson.loads(batch) if batch.startswith(b"[[[") else unpack(batch)["statements"])  # or format 1
    return records.snapshot()


def graph(store: Store) -> Graph:
    return as_graph(snapshot(store), store.get("graph")["joins"])


def reasoner(store: Store) -> "GraphReasoner":
    """The last one is kept until its model publishes again, since indexing a graph costs a thousand questions."""
    from rulestream.models.graph.reasoner import GraphReasoner  # loads numba

    edition = store.get("edition")
    if not (found := _latest.get(edition)):
        program, own = fact_reading.program(store), store.get("graph")
        learned = replace(program, rules=program.rules[: own["learned"]])
        imported = Program(program.rules[own["learned"] :], cardinality=own["room"])
        _latest.clear()
        ignore_case = bool(Settings.stored(store).ignore_case)
        found = _latest[edition] = GraphReasoner(snapshot(store), own["joins"], learned, imported, ignore_case)
    return found
