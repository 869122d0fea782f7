"""Inspecting a model's file, whatever its kind: its status, its rejects, and any damage."""

import sqlite3
from collections import deque
from collections.abc import Iterator
from typing import Any

from rulestream.errors import RulestreamError
from rulestream.models.results import ListTable, Text, plural
from rulestream.models.settings import Settings
from rulestream.storage.checksums import DamagedError
from rulestream.storage.outbox import Outbox
from rulestream.storage.store import Store

REJECT_COLUMNS = ("source", "position", "reason", "raw")


def need_records(store: Store, job: str) -> None:
    if store.get("combined"):
        raise RulestreamError(f"{store.path} combines the counts of shards, and {job} needs their records; use a shard")


def status(store: Store) -> dict[str, Any]:
    """The figures describe the published rules; `pending` records are committed, and will be in the next ones."""
    settings, published = Settings.stored(store), store.get("status")
    return {
        "kind": settings.kind.family,
        "tuned": None,
        **published,
        "pending": store.records - published["records"],
        "unapplied": store.get("totals").get("unapplied", 0),
        "window": settings.get("window", "all"),
        **{name: value for name in ("shard", "combined") if (value := store.get(name))},
        "settings": dict(settings),
        "positions": {source: at.get("offset", at.get("lines")) for source, at in store.positions().items()},
    }


def rejects(store: Store) -> Iterator[ListTable]:
    """The rejects that there are now, a page at a time, so that no snapshot is held while they are shown."""
    query = "SELECT id, source, position, reason, raw FROM rejects WHERE id > ? AND id <= ? ORDER BY id LIMIT 1000"
    shown, (last,) = 0, store.sql.execute("SELECT max(id) FROM rejects").fetchone()
    heading = ListTable([], REJECT_COLUMNS, "reject")
    heading.total = store.get("totals").get("rejected", 0)
    store.release()
    yield heading if heading.total else heading.noting("No record was rejected.")
    while page := store.sql.execute(query, [shown, last]).fetchall():
        shown = page[-1][0]
        yield ListTable(dict(zip(REJECT_COLUMNS, row[1:], strict=True)) for row in page)


def verify(store: Store) -> Text:
    """Read the whole file, and raise a `sqlite3.Error` at the first damage."""
    store.check_structure()
    try:
        for (name,) in store.sql.execute("SELECT name FROM state"):
            store.get(name)
        for (name,) in store.sql.execute("SELECT name FROM published WHERE name NOT LIKE '%/%'"):
            store.published(name)
        status(store)
        Outbox(store).verify()
        Settings.stored(store).kind.reader_class(store).verify()
        deque(store.sql.execute("SELECT * FROM rejects"), 0)
    except (sqlite3.Error, MemoryError, OSError):
        raise
    except Exception as error:  # with a damaged key or type, a reader can fail in any way
        raise DamagedError(f"a part of it is missing or cannot be read ({error!r:.200})") from None
    old = "It has format 1, whose values have no checksums; they are added when it next learns."
    notes = [old] if store.version == 1 else []
    return Text(f"{store.path} is sound, with {plural(store.records, 'record')} learned.", notes)
