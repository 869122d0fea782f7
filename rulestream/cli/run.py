import logging
import signal
from contextlib import closing
from dataclasses import replace
from threading import Event
from typing import Annotated, Literal

from cyclopts import Parameter

from rulestream.cli.configuration import NO_SETTINGS, ConfigFile, Discard, GivenSettings, attachments
from rulestream.cli.options import ModelPath
from rulestream.errors import UsageError
from rulestream.model.writer import Writer
from rulestream.service.daemon import ingest
from rulestream.service.metrics import Metrics
from rulestream.stream.formats import FORMATS
from rulestream.stream.kafka import KafkaSource

DAEMON_WINDOW = "1000000"

log = logging.getLogger("rulestream")


def run(
    model: ModelPath,
    /,
    *,
    kafka: Annotated[str, Parameter(help="HOST:PORT of a broker, or several with commas between.")],
    topic: Annotated[str, Parameter(help="The topic to read.")],
    from_: Annotated[
        Literal["earliest", "latest"], Parameter(name="--from", help="Where a new model starts.")
    ] = "earliest",
    listen: Annotated[str, Parameter(help="HOST:PORT for Prometheus's /metrics.")] = "127.0.0.1:9464",
    skip_lost: Annotated[bool, Parameter(help="Go on even if Kafka no longer has the messages due next.")] = False,
    settings: GivenSettings = NO_SETTINGS,
    discard: Discard = False,
    config: ConfigFile = None,
) -> None:
    stopping = Event()
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, lambda *_: stopping.set())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.INFO)
    logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)  # its failures reach us as errors; its log is tracebacks

    with Writer(model) as writer:
        merged = writer.settings.updated(settings, discard)
        if not merged.format:
            raise UsageError(f"a new model needs --format, one of {', '.join(FORMATS)}")
        format = FORMATS[merged.format](merged)
        format.recall(writer.habits)
        if writer.store.is_new and merged.kind == "transactions" and not merged.window:
            merged = replace(merged, window=DAEMON_WINDOW)
        with (
            Metrics(listen) as metrics,
            closing(KafkaSource(kafka, topic, format, writer.positions, from_, skip_lost)) as source,
        ):
            writer.start(merged, attachments(settings))
            log.info(
                "Learning %s from %s, with a window of %s; metrics at %s",
                merged.format,
                topic,
                merged.window or "all",
                metrics.url,
            )
            ingest(source, writer, metrics, stopping)
        log.info("Stopped, with %s records learned", f"{writer.totals['records']:,}")
