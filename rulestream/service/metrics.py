"""What Prometheus sees of the daemon. No label takes its value from a message."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from time import time
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Histogram, Info, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from rulestream.service.health import Health, Part
from rulestream.service.outputs import Outputs
from rulestream.service.rule_watch import RuleWatch
from rulestream.stream.records import CAUSES

_STATUS = {
    "window_records": ("window_records", "Records in the window."),
    "min_count": ("threshold_records", "The count threshold in force."),
    "limited": ("threshold_raised", "1 if the itemset limit has raised the threshold."),
    "itemsets": ("itemsets", "Frequent itemsets."),
}
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    """The daemon sets the attributes, and a scrape reads them from another thread."""

    def __init__(self, model: Path, health: Health) -> None:
        self._model, self._health = model.resolve(), health
        self.totals: Mapping[str, int] = {}
        self.status: Mapping[str, Any] = {}
        self.lag: Mapping[tuple[str, int], int] = {}
        self.progress = time()
        self.standby = False
        self.watch: RuleWatch | None = None
        self.outputs: Outputs | None = None

        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        ours: dict[str, Any] = {"namespace": "rulestream", "registry": self.registry}
        Info("build", "The version that is running.", **ours).info({"version": version("rulestream")})
        self.batch, self.commit, self.publish = (
            Histogram(f"{step}_duration_seconds", meaning, buckets=_SECONDS, **ours)
            for step, meaning in (
                ("batch", "Time to fetch, decode, count and store a batch."),
                ("commit", "Time to count and store a batch."),
                ("publish", "Time that ingestion gives to publishing rules."),
            )
        )

    def collect(self) -> Iterator[Metric]:
        troubles = {(part,): part in self._health.troubles for part in get_args(Part)}
        yield _family(GaugeMetricFamily, "trouble", "1 while this part is in trouble.", troubles, "part")
        yield _gauge("standby", "1 while it waits for another writer of the model to end.", self.standby)
        if self.standby:
            return
        yield _gauge("progress_timestamp_seconds", "When a batch was last stored, or none was due.", self.progress)
        yield _family(GaugeMetricFamily, "lag_offsets", "Offsets beyond those read.", self.lag, "topic", "partition")
        yield _gauge("model_size_bytes", "The model's file, with its write-ahead log.", _size(self._model))
        if self.status:
            yield from self._learning(self.totals, self.status)
            yield from _tuning(self.status)
        if self.watch and self.watch.count is not None:
            yield _gauge("rules", "Rules that `rulestream rules` shows by default.", self.watch.count)
        if self.outputs and self.outputs.sent:
            sent = {(output,): count for output, count in self.outputs.sent.items()}
            yield _family(CounterMetricFamily, "sent_messages", "Messages that Kafka has taken.", sent, "output")
            yield _gauge("outbox_size_bytes", "What waits to be sent to Kafka.", self.outputs.waiting_bytes)

    def _learning(self, totals: Mapping[str, int], status: Mapping[str, Any]) -> Iterator[Metric]:
        rejected = {(cause,): totals.get(f"rejected {cause}", 0) for cause in CAUSES}
        yield _counter("records", "Records learned, over the model's life.", totals.get("records", 0))
        yield _family(CounterMetricFamily, "rejected", "Records rejected, over the model's life.", rejected, "reason")
        yield _counter("skipped", "Null values, and rows that failed --where.", totals.get("skipped", 0))
        yield _counter("unapplied", "Updates and deletes that could not be applied.", totals.get("unapplied", 0))
        yield _counter("late_records", "Records older than the window when they came.", totals.get("late", 0))
        pending = max(0, totals.get("records", 0) - status["records"])
        yield _gauge("pending_records", "Records that the published rules have yet to see.", pending)
        published = datetime.fromisoformat(status["published"]).timestamp()
        yield _gauge("published_timestamp_seconds", "When the rules were last brought up to date.", published)
        if event_time := status.get("event_time"):
            seconds = datetime.fromisoformat(event_time).timestamp()
            yield _gauge("event_timestamp_seconds", "The event time that the window reaches back from.", seconds)
        yield from (_gauge(*_STATUS[name], status[name]) for name in _STATUS if name in status)


def _tuning(status: Mapping[str, Any]) -> Iterator[Metric]:
    if tuned := status.get("tuned"):
        parameters = {(name,): value for name, value in tuned.items()}
        yield _family(GaugeMetricFamily, "tuned", "The search's tuned parameters.", parameters, "parameter")
    if tuning := status.get("tuning"):
        yield _gauge("tuned_score", "The objective, on held-out records.", tuning["score"])
        yield _gauge("tuning_duration_seconds", "How long the last tuning took.", tuning["seconds"])
        yield _counter("tunings", "Tunings, over the model's life.", tuning["runs"])


def _size(model: Path) -> int:
    return sum(path.stat().st_size for path in (model, Path(f"{model}-wal")) if path.exists())


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return _family(GaugeMetricFamily, name, meaning, {(): value})


def _counter(name: str, meaning: str, value: float) -> Metric:
    return _family(CounterMetricFamily, name, meaning, {(): value})


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    values: Mapping[Any, float],
    *labels: str,
) -> Metric:
    family = kind(f"rulestream_{name}", meaning, labels=labels)
    for labelled, value in values.items():
        family.add_metric(list(map(str, labelled)), value)
    return family
