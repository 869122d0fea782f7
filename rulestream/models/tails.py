"""Committing the unterminated tail of a file so that it can be taken back, should it have been half written.

What it takes is kept in the file's position.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, Protocol

from rulestream.models.writer import Writer
from rulestream.stream.chunks import Chunk, UnterminatedTail

HELD_BACK = "it would replace or retract a record, and may be half written; end it with a line feed, and learn again"


class Withdrawal(Protocol):
    """The module that takes records back from one kind of model."""

    commit: Callable[[Writer, Chunk, int], Any]
    """Commit a chunk, and return as plain JSON what it takes to withdraw its records from this index on."""
    withdraw: Callable[[Writer, Any], int]
    """Take those records back, and return how many records fewer the model has."""


def commit(writer: Writer, chunk: Chunk) -> Chunk:
    """Commit a file's chunk, after taking back any half-written tail that it replaces."""
    with writer.transaction():
        if chunk.withdrawn:
            _withdraw(writer, chunk.withdrawn["open"]["learned"])
        return _commit_tail(writer, chunk, chunk.tail) if chunk.tail else writer.commit(chunk)


def _commit_tail(writer: Writer, chunk: Chunk, end: UnterminatedTail) -> Chunk:
    chunk = writer.admitted(chunk)
    [position] = chunk.positions.values()
    first, records = bisect_left(chunk.places, end.place), None
    if end.cuts_name and first < len(chunk.batch) and writer.model.removes(chunk.batch[first]):
        chunk, position["open"]["held_back"] = chunk.without({first: HELD_BACK}), True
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


def _withdraw(writer: Writer, learned: dict[str, Any]) -> None:
    if learned["records"] and (withdrawal := _withdrawal(writer)):
        fewer = withdrawal.withdraw(writer, learned["records"])
        writer.totals["records"] -= fewer
    writer.totals.subtract(learned["totals"])
    last, rejects = learned["last_reject"], learned["totals"]["rejected"]
    writer.store.sql.execute("DELETE FROM rejects WHERE id > ? AND id <= ?", [last - rejects, last])


def _withdrawal(writer: Writer) -> Withdrawal | None:
    module = writer.settings.kind.withdrawal
    return resolve_name(module) if module else None
