"""What a model must keep to, if it is to be one shard of several, and what its kind supplies to combine them."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol, cast

from rulestream.errors import UsageError
from rulestream.models.inspection import need_records
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.storage.store import Store
from rulestream.stream.kafka.shard import Shard
from rulestream.stream.windows import Window

OnShards = Callable[..., list[Any]]
"""A function that calls a method of every shard, wherever it is. Each further argument has a value for each shard."""


class ShardSummary(NamedTuple):
    path: Path
    settings: Settings
    attachments: dict[str, Any]
    shard: str | None
    positions: dict[str, Any]
    totals: dict[str, int]
    mode: int


class ShardContents(Protocol):
    """One shard's model at one moment, in the memory of whichever process works on it."""

    def __init__(self, store: Store) -> None: ...

    @staticmethod
    def combine(writer: Writer, summaries: Sequence[ShardSummary], on_shards: OnShards) -> dict[str, Any]:
        """Publish the results of the whole in a model that has no records, and return its status."""


def contents_class(settings: Settings) -> type[ShardContents]:
    """The kind's `ShardContents`. It is an error if a model with these settings cannot be a shard."""
    if Window.parse(settings.get("window")).records:
        raise UsageError(
            f"the last {settings['window']} records of each shard are not the last of the stream; "
            "shards need `window=all`, or a span of time"
        )
    if not settings.kind.shard:
        raise UsageError(settings.kind.why_no_shards)
    return cast(type[ShardContents], resolve_name(settings.kind.shard))


def load(path: Path) -> tuple[ShardSummary, ShardContents]:
    with Store(path) as store:
        need_records(store, "combining")
        settings = Settings.stored(store)
        attachments = {name: store.get(name) for name in (*settings.kind.attachments, "topic")}
        progress = store.get("shard"), store.positions(), store.get("totals")
        summary = ShardSummary(path, settings, attachments, *progress, path.stat().st_mode)
        return summary, contents_class(settings)(store)


def check_shard(store: Store, settings: Settings, shard: str | None, topics: Iterable[str]) -> dict[str, Any]:
    """What a shard is to remember. Its share is fixed: another would read some partitions a second time."""
    share = Shard.parse(shard)
    if share.shards > 1:
        contents_class(settings)
    if not store.is_new and (before := Shard.parse(store.get("shard"))) != share:
        remedy = f"give --shard {before}" if before.shards > 1 else "leave --shard out"
        raise UsageError(f"{store.path} cannot change its share of the partitions; {remedy}, or start a new model")
    return {"shard": str(share), "topic": sorted(topics)} if share.shards > 1 else {}
