"""The model's SQLite file. One process writes it, and any number read it meanwhile."""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from typing import Any, Self
from uuid import uuid4

from rulestream.errors import RulestreamError
from rulestream.storage import wal
from rulestream.storage.blobs import pack, unpack
from rulestream.storage.checksums import DamagedError, pack_json, unpack_json
from rulestream.storage.migrations import FORMAT_VERSION, KindStep, migrate

APPLICATION_ID = 0x52554C45  # "RULE"
PART_BYTES = 64_000_000
"""SQLite holds no value over a gigabyte, so what is published is stored in parts."""
FINE_CLOCK_SECONDS, COARSE_CLOCK_SECONDS = 0.05, 2
"""More than the steps of a file's time, where it has fractions of a second and where it has none."""

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE state (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE positions (source TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE rejects (id INTEGER PRIMARY KEY, source TEXT, position INTEGER, reason TEXT, raw TEXT,
    records INTEGER, time INTEGER, owner INTEGER);
CREATE TABLE published (name TEXT PRIMARY KEY, arrays BLOB NOT NULL);
{wal.SCHEMA};
CREATE INDEX rejects_by_records ON rejects (records);
CREATE INDEX rejects_by_time ON rejects (time);
CREATE INDEX rejects_by_owner ON rejects (owner);
"""
"""Indexes come last, as in a vacuumed copy, so that the anchors lie on the same pages in both."""
_PARTS = "name BETWEEN ?1 AND ?1 || '/999999'"


class NoModelError(RulestreamError):
    """There is no model yet."""


class Store:
    """The tables that every model has. Each kind of model adds its own through `sql`.

    A reading store sees the file as it was when opened, whatever is committed afterwards. It reads an earlier format
    as it is, and a writing store migrates it in its first transaction.
    """

    def __init__(self, path: Path, write: bool = False) -> None:
        self.path = path
        self.migrate_kind: KindStep = lambda sql, version: None
        if path.is_dir() or not (write or path.exists()):
            raise NoModelError(f"there is no model at {path}; learning creates one")
        self.sql = sqlite3.connect(
            f"{path.resolve().as_uri()}?{_mode(path, write)}", wal.BUSY_SECONDS, isolation_level=None, uri=True
        )
        self.log = wal.WriteAheadLog(self.sql)
        try:
            self._open(write)
        except BaseException:
            self.close()
            raise

    def _open(self, write: bool) -> None:
        if not write:
            self.sql.executescript("PRAGMA query_only = ON; BEGIN")
        try:
            tables, application, version = self.sql.execute(
                "SELECT (SELECT count(*) FROM sqlite_master), * FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
                raise
            tables, application, version = 1, None, None
        except UnicodeDecodeError:  # of SQLite's message, which quotes the damage
            raise DamagedError("its schema cannot be read") from None
        # SQLite takes a file of one byte for an empty database.
        self.is_new = not tables and self.path.stat().st_size != 1
        if self.is_new and not write:
            raise NoModelError(f"{self.path} has learned nothing yet")
        if not self.is_new and application != APPLICATION_ID:
            raise RulestreamError(f"{self.path} is not a rulestream model; the model comes first, before any file")
        if version > FORMAT_VERSION:
            raise RulestreamError(
                f"{self.path} has model format {version}, newer than our {FORMAT_VERSION}; upgrade rulestream"
            )
        if not self.is_new:
            wal.check_own_log(self.sql, version)
        if write:
            if self.is_new:
                self.sql.executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")
                _ = self.version  # a read opens the log; until then, a reader that closes would delete it
            # A power cut may lose the last commits, but each goes with its position, so they are read again.
            self.sql.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16000000")
            self.sql.execute("PRAGMA secure_delete = ON")

    @property
    def version(self) -> int:
        """The file's format, or 0 while it is new."""
        return int(self.sql.execute("PRAGMA user_version").fetchone()[0])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.release()  # a connection outlives `close`, with its transaction, for as long as any cursor does
        self.sql.close()

    def release(self) -> None:
        """Give up the snapshot before waiting for anyone, since the log cannot be emptied while it is held.

        Each later read sees the latest commit.
        """
        self.sql.rollback()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A write transaction. One inside another is part of it."""
        if self.sql.in_transaction:
            yield
            return
        if is_old := 0 < self.version < FORMAT_VERSION:
            self.check_structure()
            self.sql.execute("VACUUM")  # format 1 left what it deleted in free pages
        elif self.version:
            self.log.begin()
        with self.sql:
            self.sql.execute("BEGIN IMMEDIATE")
            if is_old:
                migrate(self.sql, self.version, self.migrate_kind)
            yield
            self.log.stamp()

    def check_structure(self) -> None:
        (finding,) = self.sql.execute("PRAGMA integrity_check(1)").fetchone()
        if finding != "ok":
            raise DamagedError(finding.splitlines()[-1])

    def create(self, schema: str = _SCHEMA) -> None:
        """Run a script inside the open transaction, which `executescript` would commit."""
        for statement in schema.split(";"):
            self.sql.execute(statement)

    def copy_to(self, path: Path) -> None:
        """The whole model as this store sees it. A reader of `path` finds all of it, or else what was there before."""
        with nullcontext(path) if path.exists() else replacing_model(path) as file:
            file.touch(self.path.stat().st_mode & 0o666 | 0o600)  # no more readable than the model
            with closing(sqlite3.connect(file)) as copy:
                self.sql.backup(copy)
                copy.execute("VACUUM")  # drops every trace of what was deleted
                for _ in range(2 if self.version > 1 else 0):  # so that the model's log cannot pass for the copy's
                    wal.renew_anchor(copy)

    def get(self, name: str, default: Any = None) -> Any:
        row = self.sql.execute("SELECT json FROM state WHERE name = ?", [name]).fetchone()
        return unpack_json(row[0], name) if row else default

    @property
    def records(self) -> int:
        """How many the model has learned in its life."""
        return int(self.get("totals", {}).get("records", 0))

    @property
    def dialect(self) -> dict[str, Any]:
        """What the model's files have shown of how they are written."""
        return dict(self.get("habits", {}))

    @dialect.setter
    def dialect(self, dialect: Mapping[str, Any]) -> None:
        self.set("habits", dialect)

    def set(self, name: str, value: Any) -> None:
        self.sql.execute("REPLACE INTO state VALUES (?, ?)", [name, pack_json(value, name)])

    @property
    def publication(self) -> tuple[Any, Any]:
        """Readers keep what they have built from the results until this changes."""
        return self.get("publication_id"), self.get("status")

    def renew_publication(self) -> None:
        self.set("publication_id", uuid4().hex)

    def positions(self) -> dict[str, Any]:
        return {source: unpack_json(json, source) for source, json in self.sql.execute("SELECT * FROM positions")}

    def set_positions(self, positions: Mapping[str, Any]) -> None:
        rows = [(source, pack_json(position, source)) for source, position in positions.items()]
        self.sql.executemany("REPLACE INTO positions VALUES (?, ?)", rows)

    def published(self, name: str) -> dict[str, Any] | None:
        parts = self.sql.execute(f"SELECT arrays FROM published WHERE {_PARTS} ORDER BY name", [name]).fetchall()
        return unpack(b"".join(part for (part,) in parts)) if parts else None

    def publish(self, name: str, values: Mapping[str, Any]) -> None:
        self.withdraw(name)
        blob = memoryview(pack(values))
        for number, start in enumerate(range(0, len(blob), PART_BYTES)):
            part = f"{name}/{number:06}" if number else name
            self.sql.execute("INSERT INTO published VALUES (?, ?)", [part, blob[start : start + PART_BYTES]])

    def withdraw(self, name: str) -> None:
        self.sql.execute(f"DELETE FROM published WHERE {_PARTS}", [name])


def version_at_rest(path: Path) -> tuple[int, int, int] | None:
    """What any later commit will change. None if the file is open, or too new for its time to tell two writes apart."""
    try:
        file = path.stat()
    except OSError:
        return None
    is_settled = time() - file.st_ctime > (FINE_CLOCK_SECONDS if file.st_ctime % 1 else COARSE_CLOCK_SECONDS)
    is_open = Path(f"{path.resolve()}-wal").exists()
    return (file.st_ino, file.st_mtime_ns, file.st_ctime_ns) if is_settled and not is_open else None


def need_folder(path: Path) -> None:
    if not path.parent.is_dir():
        raise RulestreamError(f"cannot create {path}: there is no folder {path.parent}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if all goes well."""
    need_folder(path)
    with TemporaryDirectory(prefix=".rulestream-", dir=path.parent) as folder:
        yield (draft := Path(folder, path.name))
        draft.replace(path)


@contextmanager
def replacing_model(path: Path) -> Iterator[Path]:
    """A model's file to write in place of `path`. Any log there goes, or SQLite would apply it to the new file."""
    with replacing(path) as draft:
        yield draft
        for suffix in ("-wal", "-shm"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)


def _mode(path: Path, write: bool) -> str:
    if write:
        return "mode=rwc"
    # A reader that may write tidies away the -wal and -shm files; in a read-only folder it cannot even make them.
    sealed = not os.access(path.resolve().parent, os.W_OK) and not Path(f"{path.resolve()}-wal").exists()
    return "immutable=1" if sealed else "mode=rw"
