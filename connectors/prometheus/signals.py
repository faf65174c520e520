"""Turn a profile into the queries that one server can answer."""

import math
from dataclasses import dataclass
from functools import lru_cache
from string import Template

from connectors.names import quote
from connectors.prometheus import promql
from connectors.prometheus.profiles import Event, Profile, Requests

_REPLICA = "prometheus_replica"  # a store that does not deduplicate has each series once per replica


@dataclass(frozen=True, eq=False)
class Signal:
    family: str  # the profile's name
    profile: Profile
    name: str
    template: str
    interval: float  # between the samples of the family's slowest job
    only: tuple[tuple[str, tuple[str, ...]], ...] = ()  # labels, each with the values to read
    event: Event | None = None

    @property
    def key(self) -> str:
        return f"{self.family}/{self.name}"

    def query(self, step: float) -> str:
        query = fill(self.template, self.interval, step)
        return promql.narrow(query, [promql.one_of(*each) for each in self.only]) if self.only else query


def fill(template: str, interval: float, step: float) -> str:
    """Smoothing delays a signal and hides what causal discovery needs, so a rate spans one step and no more.

    `irate` reads only the last two samples, which lets its window be wide enough for a late or failed scrape.
    Gauges look back one interval less, so that both end at the same row when a series ends.
    """
    recent = max(2 * interval, step)
    window = f"{math.ceil(recent + interval)}s"
    return Template(template).safe_substitute(
        rate="irate" if step <= interval else "rate",
        window=window,
        __rate_interval=window,  # for queries copied from Grafana
        recent=f"{math.ceil(recent)}s",
        step=f"{math.ceil(step)}s",
        seconds=f"{max(step, interval):g}",
    )


def templates(profile: Profile, metrics: frozenset[str], labels: frozenset[str]) -> dict[str, str]:
    """The signals and changes whose first metric exists, by name."""
    found = _request_templates(profile.requests, metrics, labels) if profile.requests else {}
    if "server" in profile.labels and profile.requests:
        # Buckets are by far the dearest series to read, and a call's mean already shows that it is slow.
        found.pop(f"{profile.requests.prefix}latency_p95_seconds", None)
    events = {name: event.query for name, event in profile.changes.items() if event.unless not in metrics}
    for name, template in {**profile.signals, **events}.items():
        metric = first_metric(template)
        if not metric or metric in metrics or "*" in profile.keep:
            found[name] = template
    roles = (label for names in profile.roles.values() for label in names)
    grouping = dict.fromkeys((*roles, *profile.apart, *profile.keep, _REPLICA))

    def by(template: str) -> str:
        """Only labels that exist or that the query makes, so that people can read it."""
        return ", ".join(label for label in grouping if label in labels or quote(label) in template) or "job"

    return {name: Template(template).safe_substitute(by=by(template)) for name, template in found.items()}


@lru_cache(maxsize=4096)
def selectors_of(template: str) -> dict[str, str]:
    """Each selector with its metric, left to right; none if the query cannot be parsed."""
    expression = promql.parse(fill(Template(template).safe_substitute(by="job"), 15, 15))
    found = promql.selectors(expression) if expression else []
    for selector in found:
        selector.offset = selector.at = None
    return {promql.to_text(selector): promql.metric_of(selector) for selector in found}


def first_metric(template: str) -> str:
    return next(iter(selectors_of(template).values()), "")


def select(metric: str, *matchers: str) -> str:
    """Dotted names, which Prometheus 3 allows, are written in the one way that every server accepts."""
    if not (metric.isascii() and metric.replace(":", "_").isidentifier()):
        metric, matchers = "", (f"__name__={quote(metric)}", *matchers)
    inside = ", ".join(filter(None, matchers))
    return f"{metric}{{{inside}}}" if inside else metric


def _request_templates(requests: Requests, metrics: frozenset[str], labels: frozenset[str]) -> dict[str, str]:
    duration, where = requests.duration or "", requests.where
    native = duration in metrics and f"{duration}_count" not in metrics and f"{duration}_sum" not in metrics

    def rate(metric: str, matcher: str = "") -> str:
        if native and metric in (f"{duration}_count", f"{duration}_sum"):
            return f"histogram_{metric.rpartition('_')[2]}(rate({select(duration, where, matcher)}[$window]))"
        return f"$rate({select(metric, where, matcher)}[$window])"

    found = {}
    total = requests.total if requests.total in metrics else f"{duration}_count"
    scale = " / 1000" if requests.milliseconds else ""
    if native or f"{duration}_sum" in metrics:
        mean = f"sum by($by)({rate(duration + '_sum')}) / sum by($by)({rate(duration + '_count')})"
        found["latency_seconds"] = mean + scale
    if native or total in metrics:
        found["requests_per_second"] = everything = f"sum by($by)({rate(total)})"
        failures = [(total, each) for each in requests.errors if _label_of(each) in labels]
        failures += [(requests.failed, "")] if requests.failed else []
        if failures:
            failed = " or ".join(rate(*failure) for failure in failures)
            if total in metrics:
                counters = [select(metric, where, matcher) for metric, matcher in failures]
                failed += f" or {_first_burst(counters, select(total, where))}"
            # Until the first failure there is no series of them, and the ratio must be 0 rather than missing.
            found["error_ratio"] = f"clamp_max((sum by($by)({failed}) or 0 * {everything}) / {everything}, 1)"
    if native or f"{duration}_bucket" in metrics:
        buckets = f"rate({select(duration, where)}[$window])" if native else rate(f"{duration}_bucket")
        found["latency_p95_seconds"] = f"histogram_quantile(0.95, sum by(le, $by)({buckets})){scale}"
    return {requests.prefix + name: template for name, template in found.items()}


def _first_burst(failures: list[str], total: str) -> str:
    """A counter born at 5 has no rate yet. If its target was reporting before, those 5 have just happened."""
    now, before = " or ".join(failures), " or ".join(f"{each} offset $window" for each in failures)
    return f"(({now}) unless ({before}) and on(job, instance) {total} offset $window) / $seconds"


def _label_of(matcher: str) -> str:
    return matcher.partition("=")[0].partition("!")[0].strip()
