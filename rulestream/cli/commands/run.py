import logging
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from threading import Event
from time import time
from typing import Annotated

from cyclopts import Group, Parameter

from rulestream.cli.commands.serve import LOOPBACK, LogFormatFlag, ServerFlags, until_signalled
from rulestream.cli.options import ConfigFile, Discard, ModelPath
from rulestream.cli.settings import NO_SETTINGS, SettingFlags
from rulestream.errors import RulestreamError, UsageError
from rulestream.models import registry
from rulestream.models.settings import Settings
from rulestream.models.shards import check_shard
from rulestream.models.writer import LockedError, Writer
from rulestream.service.daemon import Daemon
from rulestream.service.health import Health
from rulestream.service.http.server import serving
from rulestream.service.logs import log_to_stderr
from rulestream.service.metrics import Metrics
from rulestream.service.outputs import Outputs, OutputTopics
from rulestream.service.rule_watch import ChangesTopic, RuleWatch
from rulestream.storage.background import describe
from rulestream.storage.store import NoModelError, Store
from rulestream.stream.base import Decoder
from rulestream.stream.decoders.framed import FramedDecoder
from rulestream.stream.decoders.json import JSON
from rulestream.stream.decoders.registry import RegistryOptions
from rulestream.stream.kafka.connection import Connection
from rulestream.stream.kafka.replay import replay
from rulestream.stream.kafka.sink import KafkaSink
from rulestream.stream.kafka.source import KafkaSource, Subscription

STANDBY_SECONDS = 0.1
NO_OUTPUTS, NO_REGISTRY = OutputTopics(), RegistryOptions()

log = logging.getLogger("rulestream")


def run(
    model: ModelPath,
    /,
    *,
    connection: Annotated[Connection, Parameter(name="*", group=Group("Kafka", sort_key=1))],
    subscription: Annotated[Subscription, Parameter(name="*", group=Group("Reading", sort_key=2))],
    schemas: Annotated[RegistryOptions, Parameter(name="*", group=Group("Schemas", sort_key=2))] = NO_REGISTRY,
    output_topics: Annotated[OutputTopics, Parameter(name="*", group=Group("Writing", sort_key=3))] = NO_OUTPUTS,
    http: ServerFlags = LOOPBACK,
    flags: SettingFlags = NO_SETTINGS,
    log_format: LogFormatFlag = "auto",
    standby: Annotated[bool, Parameter(help="If another process is writing the model, wait and take over.")] = False,
    discard: Discard = False,
    config: ConfigFile = None,
) -> int:
    stopping, health, settings = until_signalled(), Health(), Settings(**vars(flags))
    log_to_stderr(log_format)
    metrics, decoder = Metrics(model, health), _decoder(schemas, connection)
    with ExitStack() as stack:
        serve = cache(lambda: stack.enter_context(serving(model, http, health, metrics.registry)))

        def stand_by() -> None:
            # What would fail at the takeover is better refused now, while the writer still runs.
            with suppress(NoModelError), Store(model) as store:
                output_topics.checked(subscription.topics, Settings.stored(store).updated(settings, discard))
            connection.options  # noqa: B018
            metrics.standby, url = True, None
            with suppress(RulestreamError):  # the writer may have the same --listen, which is ours once it ends
                url = serve()
            log.info("standing by", extra={"url": url})

        if not (writer := _take_over(model, stand_by, stopping) if standby else Writer(model)):
            log.info("stopped", extra={"standby": True})
            return 0
        metrics.standby, metrics.progress = False, time()
        # The lock goes last, so that a standby finds the port free.
        resources = stack.pop_all()
        stack.enter_context(writer)
        stack.enter_context(resources)

        merged = _with_defaults(writer, writer.settings_with(settings, discard), bool(subscription.shard))
        shard = check_shard(writer.store, merged, subscription.shard, subscription.topics)
        topics = output_topics.checked(subscription.topics, merged)
        format = merged.new_format()
        format.restore_dialect(writer.dialect)
        url = serve()
        subscription = replace(subscription, group=subscription.group or f"rulestream-{model.stem}")
        source = KafkaSource(connection, subscription, format, writer.positions, decoder)
        stack.callback(source.close)
        sinks = {name: stack.enter_context(closing(KafkaSink(connection, topic))) for name, topic in topics.items()}
        writer.start(merged, settings.attachments(merged.kind) | shard)

        changes = None
        if name := topics.get("changes"):
            sender = " ".join(filter(None, [model.stem, ",".join(sorted(subscription.topics)), subscription.shard]))
            changes, writer.announces = ChangesTopic(name, sender, partial(replay, connection, name)), True
        metrics.outputs, metrics.watch = Outputs(writer.store, sinks), RuleWatch(model, changes)
        started = {"format": merged["format"], "topics": subscription.topics, "window": merged.get("window", "all")}
        log.info("started", extra=started | {"url": url})
        try:
            Daemon(source, writer, metrics.outputs, metrics.watch, health, metrics, stopping).run()
        except (RulestreamError, sqlite3.Error, MemoryError) as error:
            log.critical("failed", extra={"reason": describe(error)})
            return 1
    log.info("stopped", extra={"records": writer.totals["records"]})
    return 0


def _decoder(schemas: RegistryOptions, connection: Connection) -> Decoder:
    if not (schema_registry := schemas.registry(connection.ssl_ca_file)):
        return JSON
    schema_registry.check()
    return FramedDecoder(schema_registry)


def _take_over(model: Path, stand_by: Callable[[], None], stopping: Event) -> Writer | None:
    """The model's writer, once there is no other. None if the daemon is stopped before that."""
    with suppress(LockedError):
        return Writer(model)
    stand_by()
    while not stopping.wait(STANDBY_SECONDS):
        with suppress(LockedError):
            return Writer(model)
    return None


def _with_defaults(writer: Writer, settings: Settings, sharded: bool) -> Settings:
    if "format" not in settings:
        raise UsageError(f"a new model needs --format, one of {', '.join(registry.formats())}")
    is_new = writer.store.is_new or writer.settings.conflict(settings)
    if is_new and "window" not in settings and not sharded:
        return settings.replace(window=settings.kind.daemon_window)
    return settings
