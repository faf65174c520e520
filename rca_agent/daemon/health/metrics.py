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
        # Start the counters at 0, or increase() would miss the first event.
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
        for name, help_text, value in (
            ("problems", "Number of problems that the status page lists.", len(status.problems)),
            ("data_age_seconds", "Age of the newest sample, else uptime.", _or(status.data_age, uptime)),
            ("graph_age_seconds", "Age of the graph, else uptime.", _or(status.graph_age, uptime)),
            ("graph_edges", "Number of edges in the causal graph.", status.graph_edges),
            ("series", "Number of series held in memory.", status.series),
            ("dropped_series", "Series left out to keep within the memory budget.", status.dropped_series),
            ("data_gaps", "Parts of the last refresh that could not be read.", status.data_gaps),
            ("queue_length", "Alerts that wait for their first answer.", status.queue),
            ("store_bytes", "Size of the database's contents.", status.store_bytes),
            ("watchdog_timestamp_seconds", "When a Watchdog alert last came; 0 if never.",
             status.watchdog_at.timestamp() if status.watchdog_at else 0),
        ):  # fmt: skip
            yield GaugeMetricFamily(f"rca_agent_{name}", help_text, value)  # None gives no sample
        jobs, channels = status.jobs, status.notifications
        succeeded = {job.name: job.last_success.timestamp() if job.last_success else 0 for job in jobs}
        yield _family(
            "job_last_success_timestamp_seconds",
            "When the job last succeeded; 0 if never.",
            "task",
            succeeded,
        )
        yield _family(
            "job_duration_seconds",
            "Duration of the job's last run.",
            "task",
            {j.name: j.duration or 0 for j in jobs},
        )
        yield _family(
            "job_failures_total", "Failed runs of the job.", "task", {job.name: job.failures for job in jobs}
        )
        yield _family("incidents", "Number of stored incidents.", "status", status.incidents)
        yield _family(
            "notifications_pending",
            "Notifications waiting to be sent.",
            "channel",
            {c.channel: c.pending for c in channels},
        )
        yield _family(
            "notifications_failed",
            "Notifications that failed for good.",
            "channel",
            {c.channel: c.failed for c in channels},
        )


def _or(value: float | None, default: float) -> float:
    return default if value is None else value


def _family(name: str, help_text: str, label: str, values: Mapping[str, float]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"rca_agent_{name}", help_text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
