"""What a model must keep to, if it is to be one shard of several."""

from typing import Any

from rulestream.errors import UsageError
from rulestream.models.settings import Settings
from rulestream.storage.store import Store
from rulestream.stream.kafka.shard import Shard
from rulestream.stream.windows import Window


def check_share(store: Store, settings: Settings, shard: str | None, topics: list[str]) -> dict[str, Any]:
    """What a shard is to remember. Its share is fixed: another would read some partitions a second time."""
    share = Shard.parse(shard)
    if share.shards > 1:
        check_combinable(settings)
    if not store.is_new and (before := Shard.parse(store.get("shard"))) != share:
        remedy = f"give --shard {before}" if before.shards > 1 else "leave --shard out"
        raise UsageError(f"{store.path} cannot change its share of the partitions; {remedy}, or start a new model")
    return {"shard": str(share), "topic": sorted(topics)} if share.shards > 1 else {}


def check_combinable(settings: Settings) -> None:
    if Window.parse(settings.window).records:
        raise UsageError(
            f"the last {settings.window} records of each shard are not the last of the stream; "
            "shards need --window all, or a span of time"
        )
    if settings.format == "triples":
        raise UsageError("triples form one graph, whose paths would cross from shard to shard; use one model")
    if settings.target:
        raise UsageError("class rules are fitted to records, not to counts, so shards cannot have a --target")
