"""The facts that each row of a database has stated, so that an update or a delete retracts just those.

A change event often has only the row's key and not its old values, and several rows may state one fact.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from hashlib import blake2b
from typing import Any

from rulestream.models.graph.records import TripleWindow
from rulestream.storage.checksums import pack_json, unpack_json
from rulestream.storage.store import Store
from rulestream.stream.chunks import Chunk
from rulestream.stream.facts import Fact, RowChange, Statement
from rulestream.stream.values.names import clean
from rulestream.stream.values.times import NO_TIME

SCHEMA = """
CREATE TABLE IF NOT EXISTS table_rows (row BLOB, name BLOB, fact BLOB NOT NULL, number INTEGER, time INTEGER);
CREATE INDEX IF NOT EXISTS table_rows_by_row ON table_rows (row) WHERE row IS NOT NULL;
CREATE INDEX IF NOT EXISTS table_rows_by_name ON table_rows (name)
"""
_IN_WINDOW = "number > ? AND time >= ?"


class TableRows:
    """It follows the window through one chunk, so that nothing depends on where chunks end."""

    def __init__(self, store: Store, records: TripleWindow, ignore_case: bool) -> None:
        self._sql, self._window, self._ignore_case = store.sql, records.window, ignore_case
        self._arrived, self._clock = records.arrived, deepcopy(records.clock)

    def resolved(self, chunk: Chunk) -> Chunk:
        """The chunk with plain statements for its changes. It stores what the rows state now."""
        if not any(type(record) is RowChange for record in chunk.batch):
            self._forget(fact for fact, _, is_retraction in chunk.batch if is_retraction)
            return chunk
        statements, places, skipped = list[Statement](), list[Any](), chunk.skipped
        for record, place in zip(chunk.batch, chunk.all_places, strict=True):
            found = list(self._apply(record) if type(record) is RowChange else self._plain(record))
            statements += found
            places += [place] * len(found)
            skipped += not found
        return replace(chunk, batch=statements, places=places, skipped=skipped)

    def expire(self) -> None:
        """Forget the rows whose facts have left the window."""
        if self._window.records or self._window.span:
            self._sql.execute(f"DELETE FROM table_rows WHERE NOT ({_IN_WINDOW})", self._bounds)

    @property
    def _bounds(self) -> tuple[int, int]:
        return self._arrived - self._window.records if self._window.records else 0, self._clock.cutoff

    def _plain(self, statement: Statement) -> Iterator[Statement]:
        fact, time, is_retraction = statement
        if is_retraction:
            self._forget([fact])
        else:
            self._count(time)
        yield statement

    def _apply(self, change: RowChange) -> Iterator[Statement]:
        """What the row states as it did before stays as it is."""
        row = None if change.row is None else _digest(change.row)
        known = list(self._of_row(row) if row else self._like(change.before))
        new = Counter((fact, time if self._window.span else NO_TIME) for fact, time, _ in change.after)
        gone = [] if known else list(change.before)  # the row may have been learned from a file
        for id, fact, time in known:
            if new[fact, time]:
                new[fact, time] -= 1
            else:
                self._sql.execute("DELETE FROM table_rows WHERE rowid = ?", [id])
                gone.append(fact)
        yield from ((fact, NO_TIME, True) for fact in dict.fromkeys(gone) if not self._is_stated(fact))
        for fact, time in new.elements():
            self._count(time)
            values = row, self._name(fact), pack_json(fact), self._arrived, time
            self._sql.execute("INSERT INTO table_rows VALUES (?, ?, ?, ?, ?)", values)
            yield fact, time, False

    def _of_row(self, row: bytes) -> Iterator[tuple[int, Fact, int]]:
        return self._select("row = ?", row, limit=-1)

    def _like(self, facts: Iterable[Fact]) -> Iterator[tuple[int, Fact, int]]:
        """For each fact, one of the rows without a key that state it."""
        for name, count in Counter(map(self._name, facts)).items():
            yield from self._select("name = ? AND row IS NULL", name, limit=count)

    def _is_stated(self, fact: Fact) -> bool:
        return any(self._select("name = ?", self._name(fact), limit=1))

    def _select(self, condition: str, digest: bytes, limit: int) -> Iterator[tuple[int, Fact, int]]:
        query = f"SELECT rowid, fact, time FROM table_rows WHERE {condition} AND {_IN_WINDOW} ORDER BY rowid LIMIT ?"
        for id, fact, time in self._sql.execute(query, [digest, *self._bounds, limit]).fetchall():
            yield id, tuple(unpack_json(fact)), time

    def _forget(self, facts: Iterable[Fact]) -> None:
        self._sql.executemany("DELETE FROM table_rows WHERE name = ?", ([self._name(fact)] for fact in facts))

    def _count(self, time: int) -> None:
        self._arrived += 1
        self._clock.tick(time)

    def _name(self, fact: Fact) -> bytes:
        return _digest("\x1f".join(clean(name, self._ignore_case) for name in fact[:3]))


def verify(store: Store) -> None:
    """A model has no such table until it next learns."""
    if store.sql.execute("SELECT 1 FROM sqlite_schema WHERE name = 'table_rows'").fetchone():
        for (fact,) in store.sql.execute("SELECT fact FROM table_rows"):
            unpack_json(fact)


def _digest(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=16).digest()
