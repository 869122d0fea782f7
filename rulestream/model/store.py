"""The model's SQLite file. One process writes it, and any number read it meanwhile."""

import io
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import orjson

from rulestream.errors import RulestreamError

APPLICATION_ID = 0x52554C45  # "RULE"
FORMAT_VERSION = 1

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE state (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE positions (source TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE rejects (id INTEGER PRIMARY KEY, source TEXT, position INTEGER, reason TEXT, raw TEXT);
CREATE TABLE published (name TEXT PRIMARY KEY, arrays BLOB NOT NULL)
"""


class Store:
    """The tables that every model has. Each kind of model adds its own through `sql`.

    A reading store sees the file as it was when opened, whatever is committed afterwards.
    """

    def __init__(self, path: Path, write: bool = False) -> None:
        self.path = path
        if path.is_dir() or not (write or path.exists()):
            raise RulestreamError(f"there is no model at {path}; `rulestream learn` or `rulestream run` creates one")
        self.sql = sqlite3.connect(
            f"{path.resolve().as_uri()}?{_mode(path, write)}", 30, isolation_level=None, uri=True
        )
        try:
            self._open(write)
        except BaseException:
            self.sql.close()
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
        # SQLite takes a file of one byte for an empty database.
        self.is_new = not tables and self.path.stat().st_size != 1
        if self.is_new and not write:
            raise RulestreamError(f"{self.path} has learned nothing yet")
        if not self.is_new and application != APPLICATION_ID:
            raise RulestreamError(f"{self.path} is not a rulestream model; the model comes first, before any file")
        if version > FORMAT_VERSION:
            raise RulestreamError(
                f"{self.path} has model format {version}, newer than our {FORMAT_VERSION}; upgrade rulestream"
            )
        if write:
            if self.is_new:
                self.sql.executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")
            # A power cut may lose the last commits, but each goes with its position, so they are read again.
            self.sql.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16000000")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.sql.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One inside another is part of it."""
        if self.sql.in_transaction:
            yield
            return
        with self.sql:
            self.sql.execute("BEGIN IMMEDIATE")
            yield

    def create(self, schema: str = _SCHEMA) -> None:
        """Run a script inside the open transaction, which `executescript` would commit."""
        for statement in schema.split(";"):
            self.sql.execute(statement)

    def copy_to(self, path: Path) -> None:
        """The whole model as this store sees it. A reader of `path` finds all of it, or else what was there before."""
        with nullcontext(path) if path.exists() else replacing(path) as file:
            file.touch(self.path.stat().st_mode & 0o666 | 0o600)  # no more readable than the model
            with closing(sqlite3.connect(file)) as copy:
                self.sql.backup(copy)

    def get(self, name: str, default: Any = None) -> Any:
        row = self.sql.execute("SELECT json FROM state WHERE name = ?", [name]).fetchone()
        return orjson.loads(row[0]) if row else default

    def set(self, name: str, value: Any) -> None:
        self.sql.execute("REPLACE INTO state VALUES (?, ?)", [name, orjson.dumps(value).decode()])

    def positions(self) -> dict[str, Any]:
        return {source: orjson.loads(json) for source, json in self.sql.execute("SELECT * FROM positions")}

    def set_positions(self, positions: Mapping[str, Any]) -> None:
        rows = [(source, orjson.dumps(position).decode()) for source, position in positions.items()]
        self.sql.executemany("REPLACE INTO positions VALUES (?, ?)", rows)

    def published(self, name: str) -> dict[str, Any] | None:
        row = self.sql.execute("SELECT arrays FROM published WHERE name = ?", [name]).fetchone()
        return unpack(row[0]) if row else None

    def publish(self, name: str, values: Mapping[str, Any]) -> None:
        self.sql.execute("REPLACE INTO published VALUES (?, ?)", [name, pack(values)])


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


def _mode(path: Path, write: bool) -> str:
    if write:
        return "mode=rwc"
    # A reader that may write tidies away the -wal and -shm files; in a read-only folder it cannot even make them.
    sealed = not os.access(path.resolve().parent, os.W_OK) and not Path(f"{path.resolve()}-wal").exists()
    return "immutable=1" if sealed else "mode=rw"


def pack(values: Mapping[str, Any]) -> bytes:
    """One blob: a line of JSON with the plain values, then each array in numpy's .npy format."""
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in values.items() if name not in arrays}
    blob = io.BytesIO()
    blob.write(orjson.dumps([plain, list(arrays)], option=orjson.OPT_APPEND_NEWLINE))
    for array in arrays.values():
        np.save(blob, array, allow_pickle=False)
    return blob.getvalue()


def unpack(data: bytes) -> dict[str, Any]:
    blob = io.BytesIO(data)
    plain, arrays = orjson.loads(blob.readline())
    return dict(plain, **{name: np.load(blob) for name in arrays})
