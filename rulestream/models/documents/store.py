"""The documents in the window, with their reviews and verdicts, in SQLite: a model's file, or memory."""

import sqlite3
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, islice
from operator import itemgetter
from typing import Any
from zlib import crc32

import orjson

from rulestream.models.documents.anonymous import ANONYMOUS, anonymised, anonymous_id, sample_key
from rulestream.models.facts.names import Names
from rulestream.storage.checksums import DamagedError, pack_json, unpack_json, with_checksum
from rulestream.stream.facts import Document, Fact, ReviewedDocument, Verdict, within_budget
from rulestream.stream.values.names import clean
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Window

# `mentions` is in lower case, so that it serves with and without `ignore_case`.
# `lot` is the `sample_key` of the id.
# A review with no `after` keeps a document that left the window, for the sake of its verdicts.
# `awaited` has the ids of verdicts that came without their document, each with the number of the next to arrive.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS documents (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, lot INTEGER, time INTEGER, reviewed INTEGER, facts BLOB);
CREATE INDEX IF NOT EXISTS documents_by_lot ON documents (reviewed, lot, id);
CREATE INDEX IF NOT EXISTS documents_by_time ON documents (time);
CREATE TABLE IF NOT EXISTS mentions (entity TEXT, document INTEGER, PRIMARY KEY (entity, document)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS reviews (id TEXT PRIMARY KEY, lot INTEGER, before BLOB, after BLOB);
CREATE TABLE IF NOT EXISTS verdicts (
    id TEXT, subject TEXT, predicate TEXT, object TEXT, truth INTEGER, PRIMARY KEY (id, subject, predicate, object)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS awaited (id TEXT PRIMARY KEY, number INTEGER) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS awaited_by_number ON awaited (number)
"""
_COLUMNS = "id, lot, time, reviewed, facts"
_MENTIONS_ANY = "number IN (SELECT document FROM mentions WHERE entity IN (SELECT value FROM json_each(?)))"
SAMPLE_DOCUMENTS, COMPARED_FACTS = 2000, 100_000
_LONG_BYTES = 100_000
_NO_LIMIT = 2**62


class StoredDocuments:
    """Read access to the documents, reviews and verdicts. Facts come under the `names`, and denied if refuted."""

    def __init__(self, sql: sqlite3.Connection, names: Names | None = None) -> None:
        self.sql, self.names = sql, names or Names()

    def documents(self, id: str | None = None, entities: Iterable[str] = ()) -> Iterator[Document]:
        """In order of arrival: all of them, or those with this id that mention these entities in any letter case."""
        clause, values = _matching(id, map(self.names.spellings, entities))
        return self._documents(clause, *values)

    def sample(self, size: int, reviewed: bool = False) -> Iterator[Document]:
        """Very long documents come last, so that they take no other's place."""
        clause = f"WHERE reviewed = ? AND (length(facts) > {_LONG_BYTES}) = ? ORDER BY lot, id"
        return islice(chain.from_iterable(self._documents(clause, reviewed, long) for long in (False, True)), size)

    def fitting_sample(self) -> list[Document]:
        """The documents that weights are fitted to: unreviewed ones, if there are any."""
        return within_budget(self.sample(SAMPLE_DOCUMENTS)) or within_budget(self.sample(SAMPLE_DOCUMENTS, True))

    def compared(self) -> list[Document]:
        """The documents that `check` compares names with: all, or a sample of about `COMPARED_FACTS` facts."""
        chosen, facts = [], 0
        for document in chain(self.sample(_NO_LIMIT), self.sample(_NO_LIMIT, reviewed=True)):
            if facts >= COMPARED_FACTS:
                break
            chosen.append(document)
            facts += len(document.facts) + 1
        return chosen

    def judged(self, size: int) -> Iterator[ReviewedDocument]:
        """Each document that has a review or a verdict. Those that have left the window are anonymised."""
        rows = self.sql.execute(
            """SELECT lot, id, true FROM reviews WHERE after NOTNULL OR id NOT IN (SELECT id FROM documents)
            UNION ALL SELECT lot, id, false FROM documents
            WHERE id IN (SELECT id FROM verdicts) AND id NOT IN (SELECT id FROM reviews WHERE after NOTNULL)
            ORDER BY lot, id LIMIT ?""",
            [size],
        )
        for _, id, has_review in rows.fetchall():
            yield self._review(id) if has_review else (id, next(self._documents("WHERE id = ?", id)).facts, None)

    def verdicts(self, ids: Iterable[str]) -> Iterator[Verdict]:
        wanted = orjson.dumps(list(ids)).decode()
        rows = self.sql.execute("SELECT * FROM verdicts WHERE id IN (SELECT value FROM json_each(?))", [wanted])
        for verdict in map(_verdict, rows):
            is_anonymous = verdict.id.startswith(ANONYMOUS)
            yield verdict if is_anonymous else Verdict(verdict.id, *self.names.triple(verdict.fact), verdict.truth)

    def resolved(self, document: Document) -> Document:
        if document.id.startswith(ANONYMOUS):  # it was resolved before it lost its names
            return document
        verdicts = self.verdicts([document.id]) if self._has_verdicts else ()
        return self.names.document(document, {verdict[1:4] for verdict in verdicts if not verdict.truth})

    @cached_property
    def _has_verdicts(self) -> bool:
        return self.sql.execute("SELECT 1 FROM verdicts").fetchone() is not None

    def count(self) -> int:
        return int(self.sql.execute("SELECT count(*) FROM documents").fetchone()[0])

    def entities(self) -> Iterator[str]:
        return (name for (name,) in self.sql.execute("SELECT DISTINCT entity FROM mentions"))

    def documents_per_entity(self) -> float:
        mentions, entities = self.sql.execute("SELECT count(*), count(DISTINCT entity) FROM mentions").fetchone()
        return float(mentions / max(entities, 1))

    def entities_of(self, id: str) -> set[str] | None:
        """A document's entities, before any `sameAs` merges them. None if there is no such document."""
        document = next(self._as_stored("WHERE id = ?", id), None)
        return {self.names.entity(end) for fact in document.facts for end in fact[:3:2]} if document else None

    def ids(self, id: str | None = None, entities: Iterable[str] = ()) -> Iterator[str]:
        """The ids of what `documents` gives."""
        clause, values = _matching(id, map(self.names.spellings, entities))
        return (id for (id,) in self.sql.execute(f"SELECT id FROM documents {clause}", values))

    def times(self) -> list[int]:
        """In order of arrival."""
        return [time for (time,) in self.sql.execute("SELECT time FROM documents ORDER BY number")]

    def verify(self) -> None:
        """Read every document, review and verdict, and compare the index of entities with the documents."""
        expected = 0
        for number, *row in self.sql.execute(f"SELECT number, {_COLUMNS} FROM documents"):
            expected += sum(hash((name, number)) for name in _entities(_document(row).facts))
        if expected != sum(map(hash, self.sql.execute("SELECT * FROM mentions"))):
            raise DamagedError("the index of entities does not match the documents")
        deque(map(self._review, [id for (id,) in self.sql.execute("SELECT id FROM reviews")]), 0)
        deque(map(_verdict, self.sql.execute("SELECT * FROM verdicts")), 0)

    def _documents(self, clause: str, *values: object) -> Iterator[Document]:
        return map(self.resolved, self._as_stored(clause, *values))

    def _as_stored(self, clause: str = "", *values: object) -> Iterator[Document]:
        return map(_document, self.sql.execute(f"SELECT {_COLUMNS} FROM documents {clause}", values))

    def _review(self, id: str) -> ReviewedDocument:
        key, before, after = self.sql.execute("SELECT lot, before, after FROM reviews WHERE id = ?", [id]).fetchone()
        before, after = (
            blob and self.resolved(Document(id, unpack_json(blob, (id, key)))).facts for blob in (before, after)
        )
        return id, before, after


class DocumentStore(StoredDocuments):
    """Write access too. Each method gives the documents that it takes out, so that they can be uncounted."""

    def __init__(self, sql: sqlite3.Connection, names: Names) -> None:
        super().__init__(sql, names)
        sql.execute("PRAGMA cache_size = -131072")  # a batch's mentions land all over their index
        for statement in _SCHEMA.split(";"):
            sql.execute(statement)
        self.size: int = self.count()
        self.unpaired = 0
        """How many reviews have arrived with no earlier version."""
        self.spellings = Counter[str]()
        """How many facts have each spelling of a predicate. For documents that were there before, `recount` tells."""
        # In format 1, reviews kept their names and verdicts waited for ever.
        absent = f"id NOT IN (SELECT id FROM documents) AND substr(id, 1, 1) != '{ANONYMOUS}'"
        for (id,) in sql.execute(f"SELECT id FROM reviews WHERE {absent}").fetchall():
            self._anonymise(self._review(id))
        for (id,) in sql.execute(f"SELECT DISTINCT id FROM verdicts WHERE {absent}").fetchall():
            self._await(id)

    def __reduce__(self) -> tuple[Any, ...]:
        self.sql.commit()
        return _unpickled, (self.sql.serialize(), self.names), {"spellings": self.spellings}

    def recount(self) -> None:
        self.spellings = Counter(fact[1] for document in self._as_stored() for fact in document.facts)

    def copy_into(self, sql: sqlite3.Connection) -> None:
        """Fill the empty tables of another database."""
        for table in ("documents", "mentions", "reviews", "verdicts", "awaited"):
            rows = self.sql.execute(f"SELECT * FROM {table}")
            sql.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """What is changed inside it is undone."""
        before = self.size, self.unpaired, self.spellings.copy()
        self.sql.execute("SAVEPOINT trial")
        try:
            yield
        finally:
            self.size, self.unpaired, self.spellings = before
            if self.sql.in_transaction:  # a full disk has rolled it all back
                self.sql.execute("ROLLBACK TO trial")
                self.sql.execute("RELEASE trial")

    def put(self, document: Document) -> list[Document]:
        id, key = document.id, sample_key(document.id)
        replaced = list(self._take("id = ?", id))
        if document.reviewed:
            for earlier in (earlier for earlier in replaced if not earlier.reviewed):
                self._forget(anonymous_id(id))
                before = _blob(earlier.facts, id, key)
                self.sql.execute("REPLACE INTO reviews VALUES (?, ?, ?, NULL)", [id, key, before])
            after = _blob(document.facts, id, key)
            self.unpaired += not self.sql.execute("UPDATE reviews SET after = ? WHERE id = ?", [after, id]).rowcount
        row = id, key, document.time, int(document.reviewed)
        facts = _blob(document.facts, *row)
        added = self.sql.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?)", [*row, facts])
        entities = orjson.dumps(_entities(document.facts)).decode()
        self.sql.execute("INSERT INTO mentions SELECT value, ? FROM json_each(?)", [added.lastrowid, entities])
        self.size += 1
        self.spellings.update(map(itemgetter(1), document.facts))
        return list(map(self.resolved, replaced))

    def judge(self, verdict: Verdict) -> None:
        self._record(verdict)
        self._await(verdict.id)

    def retract(self, id: str) -> list[Document]:
        taken = list(map(self.resolved, self._take("id = ?", id)))
        self._forget(id)
        self._forget(anonymous_id(id))
        return taken

    def expire(self, window: Window) -> None:
        deque(self.expiring(window), 0)

    def expiring(self, window: Window, cutoff: int = NO_TIME) -> Iterator[Document]:
        """Each is taken out as it is given, since a whole window may not fit in memory."""
        if window.span is not None:
            test, value = "time < ?", cutoff
        elif window.records is not None and self.size > window.records:
            test, value = "number IN (SELECT number FROM documents ORDER BY number LIMIT ?)", self.size - window.records
        else:
            return
        size = self.size
        for document in map(self.resolved, self._take(test, value)):
            self._retire(document)
            yield document
        if self.size < size:
            self._give_up_waiting(cutoff + window.span if window.span else _NO_LIMIT)

    def _take(self, test: str, value: object) -> Iterator[Document]:
        for (number,) in self.sql.execute(f"SELECT number FROM documents WHERE {test}", [value]).fetchall():
            [document] = self._as_stored("WHERE number = ?", number)
            self.sql.execute("DELETE FROM documents WHERE number = ?", [number])
            self.sql.execute(
                "DELETE FROM mentions WHERE document = ? AND entity IN (SELECT value FROM json_each(?))",
                [number, orjson.dumps(_entities(document.facts)).decode()],
            )
            self.size -= 1
            self.spellings.subtract(Counter(map(itemgetter(1), document.facts)))
            yield document

    def _retire(self, document: Document) -> None:
        if self.sql.execute("SELECT 1 FROM reviews WHERE id = ? AND after NOTNULL", [document.id]).fetchone():
            self._anonymise(self._review(document.id))
        elif self.sql.execute("SELECT 1 FROM verdicts WHERE id = ?", [document.id]).fetchone():
            self._anonymise((document.id, document.facts, None))

    def _anonymise(self, judged: ReviewedDocument) -> None:
        id, before, after = judged
        verdicts = list(self.verdicts([id]))
        versions = [before, after or [], [verdict.fact for verdict in verdicts]]
        before, added, claims = versions if id.startswith(ANONYMOUS) else anonymised(versions, self.names.ignore_case)
        self._forget(id)
        self._forget(id := anonymous_id(id))
        key = sample_key(id)
        row = id, key, _blob(before, id, key), None if after is None else _blob(added, id, key)
        self.sql.execute("INSERT INTO reviews VALUES (?, ?, ?, ?)", row)
        for fact, verdict in zip(claims, verdicts, strict=True):
            self._record(Verdict(id, *fact[:3], verdict.truth))

    def _record(self, verdict: Verdict) -> None:
        self._has_verdicts = True
        self.sql.execute("REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?)", [*verdict[:4], _truth(verdict)])

    def _await(self, id: str) -> None:
        self.sql.execute(
            """INSERT OR IGNORE INTO awaited SELECT :id, (SELECT coalesce(max(number), 0) + 1 FROM documents)
            WHERE :id NOT IN (SELECT id FROM documents)""",
            {"id": id},
        )

    def _give_up_waiting(self, end: int) -> None:
        """A verdict whose document never came leaves with the document after it. Times from `end` on are strays."""
        rows = self.sql.execute(
            """SELECT id, id IN (SELECT id FROM documents) FROM awaited WHERE EXISTS (SELECT * FROM awaited) AND
            number < coalesce((SELECT number FROM documents WHERE +time < ? ORDER BY number LIMIT 1), ?)""",
            [end, _NO_LIMIT],
        )
        for id, has_come in rows.fetchall():
            self.sql.execute("DELETE FROM awaited WHERE id = ?", [id])
            if not has_come:
                self._forget(id)

    def _forget(self, id: str) -> None:
        for table in ("reviews", "verdicts", "awaited"):
            self.sql.execute(f"DELETE FROM {table} WHERE id = ?", [id])


def in_memory() -> sqlite3.Connection:
    return sqlite3.connect(":memory:", check_same_thread=False)


def _unpickled(database: bytes, names: Names) -> DocumentStore:
    sql = in_memory()
    sql.deserialize(database)
    return DocumentStore(sql, names)


def add_checksums(sql: sqlite3.Connection) -> None:
    """Add checksums to the rows of format 1."""
    sql.create_function("sealed", -1, lambda json, *columns: json and with_checksum(json, key=columns))
    sql.create_function("checked_truth", 5, lambda *row: _truth(_verdict(row)))
    sql.execute("UPDATE documents SET facts = sealed(facts, id, lot, time, reviewed)")
    sql.execute("UPDATE reviews SET before = sealed(before, id, lot), after = sealed(after, id, lot)")
    sql.execute("UPDATE verdicts SET truth = checked_truth(id, subject, predicate, object, truth)")


def _matching(id: str | None, entities: Iterable[list[str]]) -> tuple[str, list[str]]:
    """Each entity is a list of its spellings."""
    if id is not None:
        return "WHERE id = ?", [clean(id)]
    names = [orjson.dumps(list(map(_indexed, spellings))).decode() for spellings in entities]
    tests = [_MENTIONS_ANY] * len(names)
    return f"WHERE {' AND '.join(tests) or 'true'} ORDER BY number", names


def _blob(facts: list[Fact], *columns: object) -> bytes:
    """The checksum of the facts also covers the rest of its row."""
    return pack_json(facts, columns)


def _document(row: Iterable[Any]) -> Document:
    id, key, time, reviewed, blob = row
    return Document(id, unpack_json(blob, (id, key, time, reviewed)), bool(reviewed), time)


def _truth(verdict: Verdict) -> int:
    """The last bit, under a checksum. Format 1 has the bit alone."""
    return crc32(orjson.dumps(list(verdict))) << 1 | verdict.truth


def _verdict(row: tuple[str, str, str, str, int]) -> Verdict:
    verdict = Verdict(*row[:4], row[4] % 2 == 1)
    if row[4] not in (0, 1, _truth(verdict)):
        raise DamagedError("a stored verdict does not match its checksum")
    return verdict


def _entities(facts: list[Fact]) -> list[str]:
    spellings = {fact[0] for fact in facts} | {fact[2] for fact in facts}
    return list(set(map(_indexed, spellings)))


def _indexed(name: str) -> str:
    return clean(name, ignore_case=True).partition("\0")[0]  # where SQLite's JSON reader would cut it
