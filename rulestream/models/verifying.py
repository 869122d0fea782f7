"""Reading the whole of a model's file, to find any damage."""

import sqlite3
from collections import deque

from rulestream.models import reading
from rulestream.models.association import basket_rows
from rulestream.models.documents.store import StoredDocuments
from rulestream.models.facts import state as fact_reading
from rulestream.models.graph import state as graph_reading
from rulestream.models.settings import Settings
from rulestream.storage.checksums import DamagedError
from rulestream.storage.outbox import Outbox
from rulestream.storage.store import Store


def verify(store: Store) -> None:
    """Raises a `sqlite3.Error` at the first damage."""
    store.check_structure()
    try:
        for (name,) in store.sql.execute("SELECT name FROM state"):
            store.get(name)
        for (name,) in store.sql.execute("SELECT name FROM published WHERE name NOT LIKE '%/%'"):
            store.published(name)
        reading.status(store)
        deque(reading.rejects(store), 0)
        Outbox(store).verify()
        _verify_kind(store)
    except (sqlite3.Error, MemoryError, OSError):
        raise
    except Exception as error:  # with a damaged key or type, a reader can fail in any way
        raise DamagedError(f"a part of it is missing or cannot be read ({error!r:.200})") from None


def _verify_kind(store: Store) -> None:
    settings = Settings.stored(store)
    if settings.kind == "transactions":
        reading.itemsets(store)
    else:
        fact_reading.program(store)
    if store.get("combined"):
        return
    if settings.kind == "transactions":
        basket_rows.verify(store)
    elif settings.format == "triples":
        graph_reading.snapshot(store)
    else:
        StoredDocuments(store.sql).verify()
