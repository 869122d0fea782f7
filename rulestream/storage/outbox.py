"""What is to be sent to Kafka. It is committed with the records that caused it, and removed once Kafka has it."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import orjson

from rulestream.storage.checksums import with_checksum, without_checksum
from rulestream.storage.store import Store

Output = Literal["facts", "changes", "rejects", "alerts"]

_SCHEMA = """
CREATE TABLE IF NOT EXISTS outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT, output TEXT, needs INTEGER, key BLOB, value BLOB, headers BLOB);
CREATE INDEX IF NOT EXISTS outbox_by_output ON outbox (output, id)
"""
_ROW_BYTES = 100


class OutboxMessage(NamedTuple):
    key: bytes
    value: bytes | None
    headers: Mapping[str, str] = {}

    @property
    def size(self) -> int:
        return _ROW_BYTES + len(self.key) + len(self.value or b"")


class Outbox:
    def __init__(self, store: Store) -> None:
        self._store = store

    def create(self) -> None:
        self._store.create(_SCHEMA)

    def put(self, output: Output, messages: Iterable[OutboxMessage], needs: int = 0) -> None:
        """The messages wait until the published rules have seen `needs` records."""
        rows = (
            (output, needs, key, None if value is None else with_checksum(value), orjson.dumps(headers))
            for key, value, headers in messages
        )
        self._store.sql.executemany("INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?, ?)", rows)

    def ready(self, output: Output, after: int, most_bytes: int) -> dict[int, OutboxMessage]:
        """The messages after that number, by their numbers, up to the first that must wait."""
        seen, messages = self._store.get("status")["records"], dict[int, OutboxMessage]()
        query = "SELECT id, needs, key, value, headers FROM outbox WHERE output = ? AND id > ? ORDER BY id"
        for number, needs, key, value, headers in self._store.sql.execute(query, [output, after]):
            if needs > seen or most_bytes <= 0:
                break
            value = None if value is None else bytes(without_checksum(value))
            messages[number] = OutboxMessage(key, value, orjson.loads(headers))
            most_bytes -= messages[number].size
        return messages

    def remove(self, output: Output, last: int) -> None:
        self._store.sql.execute("DELETE FROM outbox WHERE output = ? AND id <= ?", [output, last])

    def keys(self, output: Output) -> list[bytes]:
        return [key for (key,) in self._store.sql.execute("SELECT key FROM outbox WHERE output = ?", [output])]

    def verify(self) -> None:
        if self._store.version > 1 and self._store.sql.execute("PRAGMA table_info(outbox)").fetchall():
            for (value,) in self._store.sql.execute("SELECT value FROM outbox WHERE value NOTNULL"):
                without_checksum(value)

    def size(self, output: Output) -> int:
        query = "SELECT total(? + length(key) + ifnull(length(value), 0)) FROM outbox WHERE output = ?"
        return int(self._store.sql.execute(query, [_ROW_BYTES, output]).fetchone()[0])
