"""The documents in the window, with their reviews and verdicts, in SQLite: a model's file, or memory."""

import sqlite3
from collections.abc import Iterable, Iterator
from zlib import crc32

import orjson

from rulestream.stream.facts import Document, Fact, Verdict
from rulestream.stream.names import clean
from rulestream.stream.times import NO_TIME
from rulestream.stream.windows import Window

# `lot` is a hash of the id. The lowest lots are a sample that does not depend on arrival order.
# `mentions` is in lower case, so that it serves with and without --ignore-case.
# A review with no `after` keeps a document that left the window, for the sake of its verdicts.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS documents (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, lot INTEGER, time INTEGER, reviewed INTEGER, facts BLOB);
CREATE INDEX IF NOT EXISTS documents_by_lot ON documents (reviewed, lot, id);
CREATE INDEX IF NOT EXISTS documents_by_time ON documents (time);
CREATE TABLE IF NOT EXISTS mentions (entity TEXT, document INTEGER, PRIMARY KEY (entity, document)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS reviews (id TEXT PRIMARY KEY, lot INTEGER, before BLOB, after BLOB);
CREATE TABLE IF NOT EXISTS verdicts (
    id TEXT, subject TEXT, predicate TEXT, object TEXT, truth INTEGER, PRIMARY KEY (id, subject, predicate, object)
) WITHOUT ROWID
"""


class Shelf:
    """What can be read."""

    def __init__(self, sql: sqlite3.Connection) -> None:
        self.sql = sql

    def documents(self, id: str | None = None, entities: Iterable[str] = ()) -> Iterator[Document]:
        """In order of arrival: all of them, or those with this id that mention these entities in any letter case."""
        names = [_indexed(name) for name in entities]
        tests = ["number IN (SELECT document FROM mentions WHERE entity = ?)"] * len(names)
        if id is not None:
            tests, names = ["id = ?"], [clean(id)]
        return self._documents(f"WHERE {' AND '.join(tests) or 'true'} ORDER BY number", *names)

    def sample(self, size: int, reviewed: bool = False) -> Iterator[Document]:
        return self._documents("WHERE reviewed = ? ORDER BY lot, id LIMIT ?", reviewed, size)

    def judged(self, size: int) -> Iterator[tuple[str, list[Fact], list[Fact] | None]]:
        """Each document that has a review or a verdict: its id, and its facts before and after any review."""
        rows = self.sql.execute(
            """SELECT lot, id, before, after FROM reviews WHERE after NOTNULL OR id NOT IN (SELECT id FROM documents)
            UNION ALL SELECT lot, id, facts, NULL FROM documents
            WHERE id IN (SELECT id FROM verdicts) AND id NOT IN (SELECT id FROM reviews WHERE after NOTNULL)
            ORDER BY lot, id LIMIT ?""",
            [size],
        )
        return ((id, orjson.loads(before), after and orjson.loads(after)) for _, id, before, after in rows)

    def verdicts(self, ids: Iterable[str]) -> Iterator[Verdict]:
        wanted = orjson.dumps(list(ids)).decode()
        rows = self.sql.execute("SELECT * FROM verdicts WHERE id IN (SELECT value FROM json_each(?))", [wanted])
        return (Verdict(id, subject, predicate, object, bool(truth)) for id, subject, predicate, object, truth in rows)

    def entities(self) -> Iterator[str]:
        return (name for (name,) in self.sql.execute("SELECT DISTINCT entity FROM mentions"))

    def ids(self) -> Iterator[str]:
        return (id for (id,) in self.sql.execute("SELECT id FROM documents"))

    def _documents(self, clause: str, *values: object) -> Iterator[Document]:
        rows = self.sql.execute(f"SELECT id, facts, reviewed, time FROM documents {clause}", values)
        return (Document(id, orjson.loads(facts), bool(reviewed), time) for id, facts, reviewed, time in rows)


class Library(Shelf):
    """What can be changed. Each method returns the documents that it took out, so that they can be uncounted."""

    def __init__(self, sql: sqlite3.Connection) -> None:
        super().__init__(sql)
        sql.execute("PRAGMA cache_size = -131072")  # a batch's mentions land all over their index
        for statement in _SCHEMA.split(";"):
            sql.execute(statement)
        self.size: int = sql.execute("SELECT count(*) FROM documents").fetchone()[0]
        self.unpaired = 0
        """How many reviews have arrived with no earlier version."""

    def put(self, document: Document) -> list[Document]:
        id, lot, facts = document.id, crc32(document.id.encode()), orjson.dumps(document.facts)
        replaced = self._take("id = ?", id)
        if document.reviewed:
            for earlier in (earlier for earlier in replaced if not earlier.reviewed):
                self.sql.execute("REPLACE INTO reviews VALUES (?, ?, ?, NULL)", [id, lot, orjson.dumps(earlier.facts)])
            self.unpaired += not self.sql.execute("UPDATE reviews SET after = ? WHERE id = ?", [facts, id]).rowcount
        row = id, lot, document.time, document.reviewed, facts
        number = self.sql.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        self.sql.execute("INSERT INTO mentions SELECT value, ? FROM json_each(?)", [number, _entities(document.facts)])
        self.size += 1
        return replaced

    def judge(self, verdict: Verdict) -> None:
        self.sql.execute("REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?)", verdict)

    def retract(self, id: str) -> list[Document]:
        for table in ("reviews", "verdicts"):
            self.sql.execute(f"DELETE FROM {table} WHERE id = ?", [id])
        return self._take("id = ?", id)

    def expire(self, window: Window) -> list[Document]:
        if window.span is not None:
            newest = self.sql.execute("SELECT max(time) FROM documents").fetchone()[0]
            test, value = "time < ?", window.cutoff(NO_TIME if newest is None else newest)
        elif window.records is not None and self.size > window.records:
            test, value = "number IN (SELECT number FROM documents ORDER BY number LIMIT ?)", self.size - window.records
        else:
            return []
        self.sql.execute(
            f"""INSERT OR IGNORE INTO reviews SELECT id, lot, facts, NULL FROM documents
            WHERE {test} AND EXISTS (SELECT * FROM verdicts WHERE verdicts.id = documents.id)""",
            [value],
        )
        return self._take(test, value)

    def _take(self, test: str, value: object) -> list[Document]:
        taken = []
        rows = self.sql.execute(f"SELECT number, id, facts, reviewed FROM documents WHERE {test}", [value])
        for number, id, facts, reviewed in rows.fetchall():
            taken.append(Document(id, orjson.loads(facts), bool(reviewed)))
            self.sql.execute("DELETE FROM documents WHERE number = ?", [number])
            self.sql.execute(
                "DELETE FROM mentions WHERE document = ? AND entity IN (SELECT value FROM json_each(?))",
                [number, _entities(taken[-1].facts)],
            )
        self.size -= len(taken)
        return taken


def _entities(facts: list[Fact]) -> str:
    spellings = {fact[0] for fact in facts} | {fact[2] for fact in facts}
    return orjson.dumps(list(set(map(_indexed, spellings)))).decode()


def _indexed(name: str) -> str:
    return clean(name, ignore_case=True).partition("\0")[0]  # where SQLite's JSON reader would cut it
