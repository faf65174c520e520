"""The daemon's own metrics, for /metrics."""

from collections.abc import Callable, Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rca_agent.daemon.health.status import Status


class Metrics(Collector):
    """Events are counted as they happen; all else is read from the status at each scrape."""

    def __init__(self, status: Callable[[], Status], clock: Callable[[], float]) -> None:
        self._status, self._clock = status, clock
        self.registry = registry = CollectorRegistry()
        self.alerts = Counter("rca_agent_alerts", "Alerts accepted.", ["outcome"], registry=registry)
        self.responses = Counter("rca_agent_http_responses", "HTTP responses.", ["code"], registry=registry)
        self.analysis = Histogram(
            "rca_agent_analysis_seconds",
            "Time to analyse an incident, fetching included.",
            buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60),
            registry=registry,
        )
        self.reloaded = Gauge(
            "rca_agent_config_reload_successful", "0 after a failed reload.", registry=registry
        )
        # A counter that is born at 1 shows no increase.
        for outcome in ("new", "repeated", "resolved", "ignored"):
            self.alerts.labels(outcome)
        for code in (200, 400, 401, 403, 413, 500, 503):
            self.responses.labels(code)
        self.reloaded.set(1)
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        uptime = self._clock() - status.started_at.timestamp()
        for name, meaning, value in (
            ("problems", "Things that need attention; the status page names them.", len(status.problems)),
            ("data_age_seconds", "Of the newest row, or the uptime.", _or(status.data_age, uptime)),
            ("graph_age_seconds", "Of the graph, or the uptime.", _or(status.graph_age, uptime)),
            ("graph_edges", "Edges of the graph.", status.graph_edges),
            ("series", "Series in the window.", status.series),
            ("dropped_series", "Series left out to keep within the memory budget.", status.dropped_series),
            ("data_gaps", "Parts of the last refresh that could not be read.", status.data_gaps),
            ("queue_length", "Alerts that wait for their first answer.", status.queue),
            ("store_bytes", "Size of the database's contents.", status.store_bytes),
            ("watchdog_timestamp_seconds", "When a Watchdog alert last came; 0 if never.",
             status.watchdog_at.timestamp() if status.watchdog_at else 0),
        ):  # fmt: skip
            yield GaugeMetricFamily(f"rca_agent_{name}", meaning, value)  # None gives no sample
        jobs, channels = status.jobs, status.notifications
        succeeded = {job.name: job.last_success.timestamp() if job.last_success else 0 for job in jobs}
        yield _family("job_last_success_timestamp_seconds", "Last success; 0 if never.", "task", succeeded)
        yield _family(
            "job_duration_seconds", "Of the last run.", "task", {j.name: j.duration or 0 for j in jobs}
        )
        yield _family("job_failures_total", "Failed runs.", "task", {job.name: job.failures for job in jobs})
        yield _family("incidents", "Incidents kept.", "status", status.incidents)
        yield _family(
            "notifications_pending", "Still to send.", "channel", {c.channel: c.pending for c in channels}
        )
        yield _family(
            "notifications_failed", "Given up on.", "channel", {c.channel: c.failed for c in channels}
        )


def _or(value: float | None, default: float) -> float:
    return default if value is None else value


def _family(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"rca_agent_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
