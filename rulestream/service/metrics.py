"""What Prometheus sees of the daemon."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from rulestream.errors import RulestreamError, UsageError

_TOTALS = {
    "records": "Records learned, over the model's life.",
    "rejected": "Records rejected, over the model's life.",
    "skipped": "Messages passed over: null values, and rows that failed --where.",
}
_STATUS = {
    "window_records": "Records in the window.",
    "min_count": "The count threshold in force.",
    "itemsets": "Frequent itemsets.",
    "rules": "Class rules or first-order rules.",
}


class Metrics:
    """Serves /metrics from a thread of its own, until closed."""

    def __init__(self, listen: str) -> None:
        registry = CollectorRegistry()
        self._totals: dict[str, int] = {}
        self._status: dict[str, Any] = {}
        registry.register(self)
        ProcessCollector(registry=registry)
        ours: dict[str, Any] = {"namespace": "rulestream", "registry": registry}
        self.commit_seconds = Histogram("commit_seconds", "Time to count and store a batch.", **ours)
        self._publish_seconds = Histogram("publish_seconds", "Time to bring the rules up to date.", **ours)
        self._published = Gauge("published_timestamp_seconds", "When the rules were last published.", **ours)
        self._lag = Gauge("lag_offsets", "Offsets in a partition beyond those read.", ["topic", "partition"], **ours)

        host, _, port = listen.rpartition(":")
        if not port.isdecimal() or int(port) > 65535:
            raise UsageError(f"--listen takes HOST:PORT, such as 127.0.0.1:9464, not {listen!r}")
        try:
            self._server, _ = start_http_server(int(port), host.strip("[]") or "127.0.0.1", registry)
        except OSError as error:
            raise RulestreamError(
                f"cannot listen on {listen}: {error.strerror}; choose another with --listen"
            ) from None
        self.url = f"http://{host or '127.0.0.1'}:{self._server.server_port}/metrics"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def progressed(self, totals: Mapping[str, int], topic: str, lag: Mapping[int, int]) -> None:
        self._totals = {name: totals[name] for name in _TOTALS}
        for partition, offsets in lag.items():
            self._lag.labels(topic, partition).set(offsets)

    def published(self, status: dict[str, Any], seconds: float) -> None:
        self._status = status
        self._publish_seconds.observe(seconds)
        self._published.set_to_current_time()

    def collect(self) -> Iterator[Metric]:
        if tuned := self._status.get("tuned"):
            parameters = GaugeMetricFamily("rulestream_tuned", "The search's tuned parameters.", labels=["parameter"])
            for name, value in tuned.items():
                parameters.add_metric([name], value)
            tuning = self._status["tuning"]
            yield parameters
            yield GaugeMetricFamily("rulestream_tuned_score", "The objective, on held-out records.", tuning["score"])
            yield GaugeMetricFamily("rulestream_tuning_seconds", "How long the last tuning took.", tuning["seconds"])
            yield CounterMetricFamily("rulestream_tunings", "Tunings, over the model's life.", tuning["runs"])
        for name, total in self._totals.items():
            yield CounterMetricFamily(f"rulestream_{name}", _TOTALS[name], total)
        for name in _STATUS.keys() & self._status.keys():
            yield GaugeMetricFamily(
                f"rulestream_{name.replace('min_count', 'threshold_records')}", _STATUS[name], self._status[name]
            )
