"""What any model tells a reader."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rulestream.errors import RulestreamError
from rulestream.models.settings import Settings
from rulestream.rules.association.itemsets import Itemsets
from rulestream.storage.store import Store
from rulestream.stream.settings import Kind


@contextmanager
def read(path: Path, kind: Kind) -> Iterator[Store]:
    """Open a model for a job that only one kind can do."""
    with Store(path) as store:
        need_kind(store, kind)
        yield store


def need_kind(store: Store, kind: Kind) -> None:
    if (found := Settings.stored(store).kind) != kind:
        raise RulestreamError(f"{store.path} is a {found} model, and this needs a {kind} model")


def need_records(store: Store, job: str) -> None:
    if store.get("combined"):
        raise RulestreamError(f"{store.path} combines the counts of shards, and {job} needs their records; use a shard")


def status(store: Store) -> dict[str, Any]:
    """The figures describe the published rules; `pending` records are committed, and will be in the next ones."""
    settings, published = Settings.stored(store), store.get("status")
    return {
        "kind": settings.kind,
        "tuned": None,
        **published,
        "pending": store.get("totals").get("records", 0) - published["records"],
        "window": settings.window or "all",
        **{name: value for name in ("shard", "combined") if (value := store.get(name))},
        "settings": settings.given(),
        "positions": {source: at.get("offset", at.get("lines")) for source, at in store.positions().items()},
    }


def rejects(store: Store) -> Iterator[dict[str, Any]]:
    """Those that there are now, a page at a time, so that no query stays open while they are shown."""
    query = "SELECT id, source, position, reason, raw FROM rejects WHERE id > ? AND id <= ? ORDER BY id LIMIT 1000"
    shown, (last,) = 0, store.sql.execute("SELECT max(id) FROM rejects").fetchone()
    while page := store.sql.execute(query, [shown, last]).fetchall():
        shown = page[-1][0]
        yield from (dict(zip(("source", "position", "reason", "raw"), row[1:], strict=True)) for row in page)


def itemsets(store: Store) -> Itemsets:
    """The published counts of a transactions model."""
    published = store.published("itemsets")
    assert published is not None, "a writer publishes in the transaction that creates the model"
    return Itemsets.from_arrays(published)
