"""Committing the open end of a file so that it can be taken back, should it turn out to have been half written.

What it takes is kept in the file's position.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from typing import Any, Protocol

from rulestream.models.documents.store import StoredDocuments
from rulestream.models.writer import Writer
from rulestream.stream.chunks import Chunk, UnterminatedTail
from rulestream.stream.facts import Document, Retraction

UNENDED = "it would replace or retract a record, and may be half written; end it with a line feed, and learn again"


class Withdrawal(Protocol):
    """The module that takes records back from one kind of model."""

    commit: Callable[[Writer, Chunk, int], Any]
    """Commits a chunk, and returns as plain JSON what it takes to withdraw its records from this index on."""
    withdraw: Callable[[Writer, Any], int]
    """Returns how many records fewer the model has."""


def commit(writer: Writer, chunk: Chunk) -> Chunk:
    """Like `Writer.commit`, for the chunks of a file."""
    with writer.transaction():
        if chunk.withdrawn:
            _withdraw(writer, chunk.withdrawn["open"]["learned"])
        return _commit_open(writer, chunk, chunk.tail) if chunk.tail else writer.commit(chunk)


def _commit_open(writer: Writer, chunk: Chunk, end: UnterminatedTail) -> Chunk:
    chunk = chunk.without(writer.model.refusals(chunk.batch)) if len(chunk.batch) else chunk
    [position] = chunk.positions.values()
    first, records = bisect_left(chunk.places, end.place), None
    if end.cuts_name and first < len(chunk.batch) and _removes(writer, chunk.batch[first]):
        chunk, position["open"]["held_back"] = chunk.without({first: UNENDED}), True
    if first < len(chunk.batch) and (withdrawal := _withdrawal(writer)):
        records = withdrawal.commit(writer, chunk, first)
    else:
        writer.commit(chunk)
    rejects = [reject for reject in chunk.rejects if reject.position > position["open"]["after"]]
    causes = Counter(f"rejected {reject.cause}" for reject in rejects)
    position["open"]["learned"] = {
        "records": records,
        "totals": {"rejected": len(rejects), "skipped": end.skipped, **causes},
        "last_reject": writer.store.sql.execute("SELECT max(id) FROM rejects").fetchone()[0] or 0,
    }
    writer.store.set_positions(chunk.positions)
    writer.positions |= chunk.positions
    return chunk


def _removes(writer: Writer, record: Any) -> bool:
    """Whether a last row would retract a triple or replace a document, which could not be taken back."""
    if isinstance(record, Document):
        return len(record.facts) > 1 or any(StoredDocuments(writer.store.sql).documents(record.id))
    return not isinstance(record, Retraction) and bool(record[2])


def _withdraw(writer: Writer, learned: dict[str, Any]) -> None:
    if learned["records"] and (withdrawal := _withdrawal(writer)):
        fewer = withdrawal.withdraw(writer, learned["records"])
        writer.totals["records"] -= fewer
    writer.totals.subtract(learned["totals"])
    last, rejects = learned["last_reject"], learned["totals"]["rejected"]
    writer.store.sql.execute("DELETE FROM rejects WHERE id > ? AND id <= ?", [last - rejects, last])


def _withdrawal(writer: Writer) -> Withdrawal | None:
    """Documents need none, as a later version replaces them."""
    if writer.settings.format == "documents":
        return None
    return import_module(
        f"rulestream.models.{'graph' if writer.settings.format == 'triples' else 'association'}.withdrawal"
    )
