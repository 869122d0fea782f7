"""The rejects in a model's file. A reject's text and reason can hold names, so they go when a record's names would."""

from collections.abc import Iterable
from zlib import crc32

import orjson

from rulestream.models.base import KindWriter
from rulestream.storage.store import Store
from rulestream.stream.chunks import Chunk
from rulestream.stream.values.names import clean
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Clock, Window

KEPT_REJECTS = 100_000
UNKNOWN_OWNER = -1
EXPIRED = "its text and reason have left the window"
RETRACTED = "its text and reason were erased by a retraction"


def add(store: Store, model: KindWriter, chunk: Chunk, records: int, total: int) -> None:
    """Store a chunk's rejects, after which the model has had so many `records` and rejects in `total`."""
    messages = [(message.value, message.key) for message in chunk.rejected_messages]
    messages = messages or [(reject.raw.encode(), None) for reject in chunk.rejects]
    rows = (
        (reject.source, reject.position, reject.reason, reject.raw, records, NO_TIME, _owner(model, value, key))
        for reject, (value, key) in zip(chunk.rejects, messages, strict=True)
    )
    store.sql.executemany("INSERT INTO rejects VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", rows)
    store.sql.execute("DELETE FROM rejects WHERE id <= ?", [total - KEPT_REJECTS])


def expire(store: Store, window: Window, records: int, clock: Clock) -> None:
    """Erase the text of the rejects whose chunks have left the window. New ones first get the clock's time."""
    if window.records:
        _erase(store, EXPIRED, "records <= ?", [records - window.records])
    elif clock.now > NO_TIME:
        store.sql.execute("UPDATE rejects SET time = ? WHERE time = ?", [clock.now, NO_TIME])
        _erase(store, EXPIRED, "time < ?", [clock.cutoff])


def retract(store: Store, owners: Iterable[str]) -> None:
    """Erase the text of the rejects that belong to these retracted names, and of those whose owner is unknown."""
    if digests := set(map(_digest, owners)):
        _erase(store, RETRACTED, "owner = ?", [UNKNOWN_OWNER, *digests])


def _erase(store: Store, reason: str, condition: str, values: Iterable[int]) -> None:
    store.sql.executemany(
        f"UPDATE rejects SET reason = ?, raw = '', records = NULL, time = NULL, owner = NULL WHERE {condition}",
        ((reason, value) for value in values),
    )


def _owner(model: KindWriter, value: bytes | None, key: bytes | None) -> int:
    try:
        fields = orjson.loads(value or b"")
    except orjson.JSONDecodeError:
        return UNKNOWN_OWNER
    name = model.owner(fields, key) if isinstance(fields, dict) else None
    return _digest(str(name)) if name and isinstance(name, str | int) else UNKNOWN_OWNER


def _digest(name: str) -> int:
    return crc32(clean(name, ignore_case=True).encode())
