import logging
import sqlite3
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Annotated

from cyclopts import Group, Parameter

from rulestream.cli.configuration import NO_SETTINGS, ConfigFile, Discard, GivenSettings, attachments
from rulestream.cli.options import ModelPath
from rulestream.cli.serve import LOOPBACK, GivenServing, Logging, until_signalled
from rulestream.errors import RulestreamError, UsageError
from rulestream.model.settings import Settings
from rulestream.model.sharding import check_share
from rulestream.model.writer import Writer
from rulestream.service.chores import repeating
from rulestream.service.daemon import Daemon
from rulestream.service.health import Health
from rulestream.service.logs import log_to_stderr
from rulestream.service.metrics import Metrics
from rulestream.service.outputs import Outputs, OutputTopics
from rulestream.service.rule_watch import RuleWatch
from rulestream.service.server import serving
from rulestream.stream.connection import Connection
from rulestream.stream.formats import FORMATS
from rulestream.stream.kafka import KafkaSource, Subscription
from rulestream.stream.kafka_sink import KafkaSink

DAEMON_WINDOW = "1000000"
NO_OUTPUTS = OutputTopics()

log = logging.getLogger("rulestream")


def run(
    model: ModelPath,
    /,
    *,
    connection: Annotated[Connection, Parameter(name="*", group=Group("Kafka", sort_key=1))],
    wanted: Annotated[Subscription, Parameter(name="*", group=Group("Reading", sort_key=2))],
    writing: Annotated[OutputTopics, Parameter(name="*", group=Group("Writing", sort_key=3))] = NO_OUTPUTS,
    http: GivenServing = LOOPBACK,
    settings: GivenSettings = NO_SETTINGS,
    log_format: Logging = "auto",
    discard: Discard = False,
    config: ConfigFile = None,
) -> int:
    stopping, health = until_signalled(), Health()
    log_to_stderr(log_format)
    with Writer(model) as writer, ExitStack() as stack:
        merged = _settled(writer, writer.settings.updated(settings, discard), bool(wanted.shard))
        assert merged.format
        share = check_share(writer.store, merged, wanted.shard, wanted.topics)
        topics = writing.checked(wanted.topics, merged.format)
        format, metrics = FORMATS[merged.format](merged), Metrics(model, health)
        format.recall(writer.habits)
        url = stack.enter_context(serving(model, http, health, metrics.registry))
        source = stack.enter_context(closing(KafkaSource(connection, wanted, format, writer.positions)))
        sinks = {name: stack.enter_context(closing(KafkaSink(connection, topic))) for name, topic in topics.items()}
        writer.start(merged, attachments(settings) | share)

        if sinks:
            metrics.outputs = Outputs(writer.store, sinks)
            stack.enter_context(metrics.outputs.sending(health))
        metrics.watch = RuleWatch(model, announces="changes" in topics)
        stack.enter_context(repeating(metrics.watch.look, "rules", health))
        group = None if wanted.group == "none" else wanted.group or f"rulestream-{model.stem}"
        started = {"format": merged.format, "topics": wanted.topics, "window": merged.window or "all", "url": url}
        log.info("started", extra=started)
        try:
            Daemon(source, writer, metrics.outputs, group, health, metrics, stopping).run()
        except (RulestreamError, sqlite3.Error) as error:
            log.critical("failed", extra={"reason": str(error)})
            return 1
    log.info("stopped", extra={"records": writer.totals["records"]})
    return 0


def _settled(writer: Writer, settings: Settings, sharded: bool) -> Settings:
    if not settings.format:
        raise UsageError(f"a new model needs --format, one of {', '.join(FORMATS)}")
    if writer.store.is_new and settings.kind == "transactions" and not settings.window and not sharded:
        return replace(settings, window=DAEMON_WINDOW)
    return settings
