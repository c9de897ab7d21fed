"""What `/metrics` tells Prometheus. The registry is the server's own, and no label comes from a request's text."""

from collections.abc import Callable, Mapping, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector, generate_latest

from textgauge.core.metric import Outcome
from textgauge.core.version import __version__
from textgauge.server.admission import Queue

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_ROWS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 1024)


class Meters:
    """The counters, gauges and histograms of one server."""

    def __init__(self, queues: Mapping[str, Queue], is_ready: Callable[[], bool]) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Info("textgauge_build", "The version.", registry=registry).info({"version": __version__})
        Gauge("textgauge_ready", "1 while requests are accepted.", registry=registry).set_function(is_ready)
        self._requests = Counter("textgauge_requests", "Requests answered.", ["route", "status"], registry=registry)
        self._seconds = Histogram(
            "textgauge_request_duration_seconds",
            "The time to answer a request that succeeded.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._batches = Histogram("textgauge_batch_rows", "Rows a batch.", ["metric"], buckets=_ROWS, registry=registry)
        self._unscored = Counter("textgauge_unscored_rows", "Rows left unscored.", ["metric"], registry=registry)
        requests = Gauge("textgauge_queue_requests", "Requests not yet answered.", ["queue"], registry=registry)
        characters = Gauge("textgauge_queue_characters", "The size of those requests.", ["queue"], registry=registry)

        def watch(name: str, queue: Queue) -> None:
            requests.labels(name).set_function(lambda: queue.requests)
            characters.labels(name).set_function(lambda: queue.characters)

        for name, queue in queues.items():
            watch(name, queue)

    def answered(self, route: str, status: int, seconds: float) -> None:
        """Count a response."""
        self._requests.labels(route, str(status)).inc()
        # Quick refusals would make an overloaded server look fast.
        if status == 200:
            self._seconds.labels(route).observe(seconds)

    def scored(self, label: str, outcomes: Sequence[Outcome]) -> None:
        """Count a batch of one metric."""
        self._batches.labels(label).observe(len(outcomes))
        self._unscored.labels(label).inc(sum(outcome.statistics is None for outcome in outcomes))

    def text(self) -> bytes:
        return generate_latest(self._registry)
