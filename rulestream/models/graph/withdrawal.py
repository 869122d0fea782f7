"""Taking the last triples of a chunk back from a graph."""

from typing import Any

import numpy as np

from rulestream.models.graph.records import TripleWindow, stance
from rulestream.models.graph.writer import GraphWriter
from rulestream.models.writer import Writer
from rulestream.rules.relational.graph.edges import unpacked
from rulestream.stream.chunks import Chunk
from rulestream.stream.files.cursor import checksum
from rulestream.stream.windows import Window

_MERGED = ("number", "time", "confidence")


def commit(writer: Writer, chunk: Chunk, first: int) -> dict[str, Any]:
    """Commit a chunk, and return what undoes its triples from `first` on. A retraction cannot be undone."""
    first = max([first, *(index + 1 for index in range(first, len(chunk.batch)) if chunk.batch[index][2])])
    writer.commit(chunk.only(range(first)))
    records = _records(writer)
    before, arrived = records.rows, records.arrived
    writer.commit(Chunk(chunk.batch[first:], {}))
    rows, changed = records.rows, []
    for place in np.flatnonzero(rows["number"] > arrived).tolist():
        earlier = before[place] if records.window == Window() and place < len(before) else None
        added = int(rows["records"][place] - (0 if earlier is None else earlier["records"]))
        old = {} if earlier is None else {name: earlier[name].item() for name in _MERGED}
        number = int(rows["number"][place])
        changed.append({"fact": _checksum(records, rows[place]), "number": number, "records": added, "before": old})
    return {"numbers": [arrived, records.arrived], "rows": changed}


def withdraw(writer: Writer, learned: dict[str, Any]) -> int:
    records, (arrived, last) = _records(writer), learned["numbers"]
    snapshot, is_merged = records.snapshot(), records.window == Window()
    rows = snapshot["rows"].copy()
    later = np.flatnonzero((rows["number"] > arrived) & (is_merged | (rows["number"] <= last))).tolist()
    places = {(_checksum(records, rows[place]), is_merged or int(rows["number"][place])): place for place in later}
    for changed in learned["rows"]:
        if (place := places.get((changed["fact"], is_merged or changed["number"]))) is not None:
            rows["records"][place] -= changed["records"]
            if rows["number"][place] == changed["number"]:
                for name, value in changed["before"].items():
                    rows[name][place] = value
    snapshot |= {"rows": rows[rows["records"] > 0], "arrived": arrived if records.arrived == last else records.arrived}
    writer.store.sql.execute("DELETE FROM triples")
    writer.store.publish("triples", snapshot)
    # The count of records may end as it was, and then would not show that the rules are out of date.
    writer.store.set("status", writer.store.get("status") | {"refitting": True})
    writer.recover()
    return int(last - arrived)


def _checksum(records: TripleWindow, row: Any) -> int:
    subject, step, object = unpacked(row["fact"])
    entities, types = records.entities.names, [records.types.names[type] for type in row["types"] if type >= 0]
    names = entities[subject], records.predicates.names[step // 2], entities[object], *types
    return checksum("\n".join([*names, str(stance(row["confidence"]))]))


def _records(writer: Writer) -> TripleWindow:
    assert isinstance(writer.model, GraphWriter)
    return writer.model.learner.records
