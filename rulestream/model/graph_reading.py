"""Reading back what a triples model holds."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import orjson

from rulestream.inference.program import Program
from rulestream.learners.graph_records import Records, as_graph
from rulestream.model import fact_reading
from rulestream.model.settings import Settings
from rulestream.model.store import Store
from rulestream.rules.relational.graph import Graph
from rulestream.stream.windows import Window

if TYPE_CHECKING:
    from rulestream.learners.graph_answers import GraphReasoner

_latest: dict[str, "GraphReasoner"] = {}


def snapshot(store: Store) -> dict[str, Any]:
    """The triples in the window, under the settings that they were learned with."""
    settings = Settings.stored(store)
    records = Records(Window.parse(settings.window), bool(settings.ignore_case))
    if saved := store.published("triples"):
        records.restore(**saved)
    for (batch,) in store.sql.execute("SELECT batch FROM triples ORDER BY number"):
        records.add(orjson.loads(batch))
    return records.snapshot()


def graph(store: Store) -> Graph:
    return as_graph(snapshot(store), store.get("graph")["joins"])


def reasoner(store: Store) -> "GraphReasoner":
    """The last one is kept until its model publishes again, since indexing a graph costs a thousand questions."""
    from rulestream.learners.graph_answers import GraphReasoner  # loads numba

    edition = store.get("edition")
    if not (found := _latest.get(edition)):
        program, own = fact_reading.program(store), store.get("graph")
        learned = replace(program, rules=program.rules[: own["learned"]])
        imported = Program(program.rules[own["learned"] :], room=own["room"])
        _latest.clear()
        ignore_case = bool(Settings.stored(store).ignore_case)
        found = _latest[edition] = GraphReasoner(snapshot(store), own["joins"], learned, imported, ignore_case)
    return found
