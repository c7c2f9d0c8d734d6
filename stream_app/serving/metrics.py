"""What a worker reports of itself. No label holds text that a user chose."""

import time
from collections.abc import Callable, Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from stream_app.serving.backend import Backend

# From well inside one tick to a backlog of an hour.
FRESHNESS_BUCKETS = (0.1, 0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 30, 60, 300, 3600)
TICK_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
REQUEST_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
# Reasons for rejection are a few fixed phrases. This holds even if one came to quote an event.
MAX_REASONS = 32

# Fields of the engines' `Stats`, read at each scrape.
_FROM_THE_MODEL = {
    "publishers": (GaugeMetricFamily, "Publishers that this worker holds."),
    "videos": (GaugeMetricFamily, "Videos that this worker holds."),
    "edges": (GaugeMetricFamily, "Links that this worker holds."),
    "viewers": (GaugeMetricFamily, "Viewers' histories that this worker holds."),
    "predictions": (CounterMetricFamily, "Plays that followed another."),
    "hits": (CounterMetricFamily, "Plays that were in the published list of the one before."),
    "evicted_publishers": (CounterMetricFamily, "Publishers that a limit pushed out."),
    "evicted_videos": (CounterMetricFamily, "Videos that a limit pushed out."),
    "evicted_viewers": (CounterMetricFamily, "Viewers' histories that a limit pushed out."),
}


class Metrics:
    """The worker sets the public attributes and calls the methods, from any thread."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.events = Counter("cowatch_events", "Events accepted since the start.", registry=registry)
        self.lists = Counter("cowatch_lists_published", "Lists and removals sent.", registry=registry)
        self.lag = Gauge("cowatch_lag_events", "Records of the input not yet read.", registry=registry)
        self.waiting = Gauge("cowatch_lists_waiting", "Lists due and not yet ranked.", registry=registry)
        self.shards = Gauge("cowatch_shards", "Shards that this worker holds.", registry=registry)
        self.unknown_commands = Gauge(
            "cowatch_unknown_commands", "Control commands that this release cannot apply.", registry=registry
        )
        self.tick_seconds = Histogram(
            "cowatch_tick_seconds", "Time that a tick took.", buckets=TICK_BUCKETS, registry=registry
        )
        self.snapshot_failures = Counter(
            "cowatch_snapshot_failures", "Snapshots that could not be written.", registry=registry
        )
        self.connections = Gauge("cowatch_http_connections", "Connections open.", registry=registry)
        self.dropped_connections = Counter(
            "cowatch_http_dropped_connections",
            "Connections closed for late headers (timeout), or to make room for another (limit).",
            ["reason"],
            registry=registry,
        )
        self._rejected = Counter(
            "cowatch_rejected_events", "Events that could not be used.", ["reason"], registry=registry
        )
        self.rejected_records = Counter(
            "cowatch_rejected_records", "Catalogue records with a fault.", registry=registry
        )
        self._freshness = Histogram(
            "cowatch_freshness_seconds",
            "From the arrival in Kafka of a tick's oldest event until its lists are acknowledged.",
            buckets=FRESHNESS_BUCKETS,
            registry=registry,
        )
        self._requests = Counter(
            "cowatch_http_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._request_seconds = Histogram(
            "cowatch_http_request_seconds",
            "Time to answer.",
            ["route"],
            buckets=REQUEST_BUCKETS,
            registry=registry,
        )
        self.backend: Backend | None = None  # set by the HTTP server
        registry.register(self)
        self.last_freshness: float | None = None
        self._reasons: set[str] = set()
        self._saved_at = time.time()
        Gauge(
            "cowatch_snapshot_age_seconds",
            "Time since the saved state was last current, or since the start.",
            registry=registry,
        ).set_function(lambda: time.time() - self._saved_at)

    def reject(self, reason: str, count: int = 1) -> None:
        """Count events that went to the rejected topic, or were rejected over HTTP."""
        if len(self._reasons) < MAX_REASONS:
            self._reasons.add(reason)
        self._rejected.labels(reason if reason in self._reasons else "other").inc(count)

    def observe_freshness(self, seconds: float) -> None:
        """Once for each tick that had new events."""
        self.last_freshness = max(seconds, 0.0)
        self._freshness.observe(self.last_freshness)

    def snapshot_saved(self) -> None:
        """The saved state is current: just written, or nothing has changed since it was."""
        self._saved_at = time.time()

    def request_observer(self, route: str) -> Callable[[int, float], None]:
        """A function of a request's status and seconds. `route` is ours, never the path that was asked."""
        seconds = self._request_seconds.labels(route)
        counter = cache(lambda status: self._requests.labels(route, status))

        def observe(status: int, elapsed: float) -> None:
            counter(status).inc()
            seconds.observe(elapsed)

        return observe

    def collect(self) -> Iterator[Metric]:
        """Readiness and the model's figures, for the registry."""
        ready = self.backend is not None and not (self.backend.why_unready() or self.backend.why_stalled())
        yield GaugeMetricFamily("cowatch_ready", "1 while /readyz answers 200.", value=ready)
        stats = self.backend.recommender.stats() if self.backend else None
        for name, (family, meaning) in _FROM_THE_MODEL.items():
            yield family(f"cowatch_{name}", meaning, value=getattr(stats, name) if stats else 0)
