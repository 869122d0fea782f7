"""Bringing a model's file from each released format to the next. The steps run inside one transaction."""

import sqlite3
from collections.abc import Callable

from rulestream.storage import wal
from rulestream.storage.blobs import pack, unpack
from rulestream.storage.checksums import pack_json, unpack_json, with_checksum
from rulestream.stream.values.times import NO_TIME

KindStep = Callable[[sqlite3.Connection, int], None]
"""A function that brings the tables of the model's kind from a format to the next."""


def _from_format_1(sql: sqlite3.Connection) -> None:
    """Format 2 adds checksums and anchors, dates its rejects, and never uses an outbox message's number again."""
    tables = {name for (name,) in sql.execute("SELECT name FROM sqlite_master")}
    (totals,) = sql.execute("SELECT json FROM state WHERE name = 'totals'").fetchone()
    # The old rejects count as arriving now, with no known owner.
    for column, value in (("records", unpack_json(totals).get("records", 0)), ("time", NO_TIME), ("owner", -1)):
        sql.execute(f"ALTER TABLE rejects ADD COLUMN {column} INTEGER")
        sql.execute(f"UPDATE rejects SET {column} = ?", [value])
        sql.execute(f"CREATE INDEX rejects_by_{column} ON rejects ({column})")
    rewrite(sql, "state", "name", "json", lambda name, text: pack_json(unpack_json(text), name))
    rewrite(sql, "positions", "source", "json", lambda source, text: pack_json(unpack_json(text), source))
    rewrite(sql, "published", "name", "arrays", lambda _, blob: pack(unpack(blob)))
    if "outbox" in tables:
        rewrite(sql, "outbox", "id", "value", lambda _, value: None if value is None else with_checksum(value))
        sql.execute("DROP INDEX outbox_by_output")
        sql.execute("ALTER TABLE outbox RENAME TO outbox_1")
        sql.execute(
            """CREATE TABLE outbox (
            id INTEGER PRIMARY KEY AUTOINCREMENT, output TEXT, needs INTEGER, key BLOB, value BLOB, headers BLOB)"""
        )
        sql.execute("INSERT INTO outbox SELECT * FROM outbox_1")
        sql.execute("DROP TABLE outbox_1")
    for statement in wal.SCHEMA.split(";"):
        sql.execute(statement)


def rewrite(sql: sqlite3.Connection, table: str, key: str, column: str, convert: Callable[..., bytes | None]) -> None:
    for (name,) in sql.execute(f"SELECT {key} FROM {table}").fetchall():
        (value,) = sql.execute(f"SELECT {column} FROM {table} WHERE {key} = ?", [name]).fetchone()
        sql.execute(f"UPDATE {table} SET {column} = ? WHERE {key} = ?", [convert(name, value), name])


STEPS = {1: _from_format_1}
"""The steps, by the format that each starts from."""

FORMAT_VERSION = len(STEPS) + 1


def migrate(sql: sqlite3.Connection, version: int, kind_step: KindStep) -> None:
    for step in range(version, FORMAT_VERSION):
        STEPS[step](sql)
        kind_step(sql, step)
    sql.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
