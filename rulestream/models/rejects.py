"""The rejects in a model's file. A reject's text and reason can hold names, so they go when a record's names would."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import unquote
from zlib import crc32

import orjson

from rulestream.models.settings import Settings
from rulestream.storage.store import Store
from rulestream.stream.chunks import Chunk
from rulestream.stream.facts import Retraction
from rulestream.stream.values.names import clean
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Window

KEPT_REJECTS = 100_000
UNKNOWN_OWNER = -1
EXPIRED = "its text and reason have left the window"
RETRACTED = "its text and reason were erased by a retraction"


def add(store: Store, settings: Settings, chunk: Chunk, records: int, total: int) -> None:
    """Store a chunk's rejects, after which the model has had so many `records` and rejects in `total`."""
    messages = [(message.value, message.key) for message in chunk.rejected_messages]
    messages = messages or [(reject.raw.encode(), None) for reject in chunk.rejects]
    rows = (
        (*reject, records, NO_TIME, _owner(settings, value, key))
        for reject, (value, key) in zip(chunk.rejects, messages, strict=True)
    )
    store.sql.executemany("INSERT INTO rejects VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", rows)
    store.sql.execute("DELETE FROM rejects WHERE id <= ?", [total - KEPT_REJECTS])


def expire(store: Store, window: Window, records: int, now: int) -> None:
    """Erase the text of the rejects whose chunks have left the window. New ones first get the stream's time, `now`."""
    if window.records:
        _erase(store, EXPIRED, "records <= ?", [records - window.records])
    elif now > NO_TIME:
        store.sql.execute("UPDATE rejects SET time = ? WHERE time = ?", [now, NO_TIME])
        _erase(store, EXPIRED, "time < ?", [window.cutoff(now)])


def retract(store: Store, settings: Settings, batch: Any) -> None:
    """Erase the text of the rejects that belong to what a batch retracts, and of those whose owner cannot be told."""
    if owners := set(map(_digest, _retracted_names(settings, batch))):
        _erase(store, RETRACTED, "owner = ?", [UNKNOWN_OWNER, *owners])


def _erase(store: Store, reason: str, condition: str, values: Iterable[int]) -> None:
    store.sql.executemany(
        f"UPDATE rejects SET reason = ?, raw = '', records = NULL, time = NULL, owner = NULL WHERE {condition}",
        ((reason, value) for value in values),
    )


def _retracted_names(settings: Settings, batch: Sequence[Any]) -> Iterator[str]:
    if settings.format == "triples":
        yield from (fact[0] for fact, _, is_retraction in batch if is_retraction)
    elif settings.format == "documents":
        for id in (change.id for change in batch if isinstance(change, Retraction)):
            yield id
            if len(settings.key or ()) > 1:  # a reject is known by the first part of a compound key
                yield unquote(id.partition("/")[0])


def _owner(settings: Settings, value: bytes | None, key: bytes | None) -> int:
    """The digest of a rejected document's id, or of a rejected triple's subject."""
    if settings.kind != "facts":
        return UNKNOWN_OWNER
    try:
        fields = orjson.loads(value or b"")
    except orjson.JSONDecodeError:
        return UNKNOWN_OWNER
    if not isinstance(fields, dict):
        return UNKNOWN_OWNER
    if settings.format == "triples":
        name = fields.get("subject")
    else:
        ids = (fields[field] for field in settings.key or ("id", "document", "title") if field in fields)
        name = next(ids, None) or (key or b"").decode(errors="backslashreplace")
    return _digest(str(name)) if name and isinstance(name, str | int) else UNKNOWN_OWNER


def _digest(name: str) -> int:
    return crc32(clean(name, ignore_case=True).encode())
