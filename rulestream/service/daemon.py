"""The ingest loop: commit what arrives, and publish the rules as often as is cheap."""

import logging
from threading import Event
from time import monotonic

from rulestream.errors import RulestreamError
from rulestream.model.writer import Writer
from rulestream.service.metrics import Metrics
from rulestream.stream.kafka import KafkaSource

PUBLISH_SECONDS = 1.0
PUBLISH_SHARE = 0.1
"""The most of its time that a busy daemon spends on publishing."""

log = logging.getLogger("rulestream")


def ingest(source: KafkaSource, writer: Writer, metrics: Metrics, stopping: Event) -> None:
    """Run until `stopping` is set. Whatever was committed is published on the way out, also after a Kafka error."""

    def publish(wait: bool) -> float:
        """Returns when publishing is next due."""
        started = monotonic()
        metrics.published(writer.publish(wait), monotonic() - started)
        for note in writer.model.notes() if wait else ():
            log.info(note)
        return monotonic() + max(PUBLISH_SECONDS, (monotonic() - started) / PUBLISH_SHARE)

    publish(wait=False)
    due, unpublished = 0.0, False
    while not stopping.is_set():
        try:
            chunk = source.poll()
        except RulestreamError:
            publish(wait=False)
            raise
        if chunk:
            with metrics.commit_seconds.time():
                writer.commit(chunk)
            unpublished = True
            for reject in chunk.rejects[:1]:
                log.warning("Rejected %d; the first at %s offset %d: %r", len(chunk.rejects), *reject[:3])
        metrics.progressed(writer.totals, source.topic, source.lag())
        # With nothing to read, publishing holds nothing up.
        if (unpublished or writer.model.stale) and (chunk is None or monotonic() >= due):
            due, unpublished = publish(wait=False), False
    publish(wait=True)
