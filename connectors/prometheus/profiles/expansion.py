"""Expands a profile into the query templates that one server can answer."""

from collections.abc import Callable
from dataclasses import dataclass
from string import Template

from connectors.names import quote
from connectors.prometheus.profiles.model import Event, Profile, Requests
from connectors.prometheus.profiles.spelling import Spelling
from connectors.prometheus.profiles.templates import divisors_of, first_metric
from connectors.prometheus.promql import select, with_label

# A store that does not deduplicate has each series once for each Prometheus of a pair.
REPLICA_LABELS = ("prometheus_replica", "replica", "receive_replica")
EARLIER = "seen_earlier"  # marks the versions that ran before a new one appeared


def templates(
    profile: Profile, spelling: Spelling, has_series: Callable[[str], bool]
) -> dict[str, tuple[str, tuple[str, ...]]]:
    """Return the signals and changes whose metrics exist.

    Each name maps to its template and the labels it groups by.
    """
    found = _request_templates(profile.requests, spelling, has_series) if profile.requests else {}
    if "server" in profile.labels and profile.requests:
        # Buckets are by far the most expensive series to read, and a call's mean already shows that it is
        # slow.
        found.pop(f"{profile.requests.prefix}latency_p95_seconds", None)

    def possible(template: str) -> bool:
        metric = first_metric(template)
        if not metric or "*" in profile.keep:
            return not spelling.dotted_metrics
        return all(map(spelling.has, filter(None, (metric, *divisors_of(template)))))

    for name, signal in profile.signals.items():
        if alternatives := list(filter(possible, signal.alternatives)):
            found[name] = _either(alternatives)
    for name, event in profile.changes.items():
        if possible(event.query) and not spelling.has(event.unless or ""):
            found[name] = _versions(event) if event.versions else event.query
    roles = (label for names in profile.roles.values() for label in names)
    wanted = dict.fromkeys((*roles, *profile.apart, *profile.keep, *REPLICA_LABELS))

    def grouped(template: str) -> tuple[str, tuple[str, ...]]:
        """Fill in `$by` with only the labels that exist or that the query creates, to keep it readable."""
        by = tuple(label for label in wanted if spelling.has_label(label) or quote(label) in template)
        text = Template(template).safe_substitute(by=", ".join(by) or "job")
        return text, by if text != template else ()

    return {name: grouped(template) for name, template in found.items()}


def _either(queries: list[str]) -> str:
    """Join alternatives with `or`, which chooses per series, so that one job's metric does not hide
    another's.
    """
    return queries[0] if len(queries) == 1 else " or ".join(f"({query})" for query in queries)


def appearances(info: str, by: str) -> str:
    """Return a query for the info series that are new since the previous step."""
    return (
        f"count by({by})(last_over_time({info}[$recent]) unless last_over_time({info}[$recent] offset $step))"
    )


def _versions(event: Event) -> str:
    """Return a query for each info series when it appears, and for when the job's earlier ones were last
    seen.
    """
    info, by = event.query, ", ".join(("$by", *event.versions))
    appeared = appearances(info, by)
    seen = f"max by({by})(max_over_time(timestamp({info})[5m:$step] offset $step))"
    return f"{appeared} or ({with_label(seen, EARLIER, 'yes')} and on(job) {appeared})"


@dataclass(frozen=True)
class _Count:
    """One way in which a target may count its requests."""

    metric: str
    where: str
    native: bool = False  # the count within a native histogram

    def rate(self, matcher: str = "") -> str:
        selector = select(self.metric, self.where, matcher)
        return f"histogram_count(rate({selector}[$window]))" if self.native else f"$rate({selector}[$window])"

    @property
    def total(self) -> str:
        return f"sum by($by)({self.rate()})"


def _request_templates(
    requests: Requests, spelling: Spelling, has_series: Callable[[str], bool]
) -> dict[str, str]:
    duration, where = requests.duration or "", requests.where
    classic = spelling.has(f"{duration}_count")
    # A summary's quantiles have the bare name too.
    native = spelling.has(duration) and (not classic or has_series(select(duration, 'quantile=""')))
    timers = [_Count(f"{duration}_count", where)] * classic + [_Count(duration, where, native=True)] * native
    counts = timers
    if requests.total and spelling.has(requests.total):
        counts = [_Count(requests.total, where), *([] if requests.paired else timers)]

    means, quantiles, scale = [], [], " / 1000" if requests.milliseconds else ""
    for timer in timers:
        if timer.native:
            buckets = f"rate({select(duration, where)}[$window])"
            spent = f"histogram_sum({buckets})"
        else:
            spent, buckets = (_Count(duration + end, where).rate() for end in ("_sum", "_bucket"))
        if timer.native or spelling.has(f"{duration}_sum"):
            means.append(f"sum by($by)({spent}) / ({timer.total} > 0){scale}")
        if timer.native or spelling.has(f"{duration}_bucket"):
            quantiles.append(f"histogram_quantile(0.95, sum by(le, $by)({buckets})){scale}")
    totals = [count.total for count in counts]
    found = {
        "latency_seconds": means,
        "requests_per_second": totals,
        "error_ratio": _error_ratios(requests, counts, spelling),
        "latency_p95_seconds": quantiles,
    }
    return {requests.prefix + name: _either(queries) for name, queries in found.items() if queries}


def _error_ratios(requests: Requests, counts: list[_Count], spelling: Spelling) -> list[str]:
    matchers = [each for each in requests.errors if spelling.has_label(_label_of(each))]
    if not counts or not (matchers or requests.failed):
        return []
    ratios = []
    for count in counts:
        failures = [(count, matcher) for matcher in matchers]
        failures += [(_Count(requests.failed, count.where), "")] if requests.failed else []
        failed = " or ".join(each.rate(matcher) for each, matcher in failures)
        if not count.native:
            counters = [select(each.metric, each.where, matcher) for each, matcher in failures]
            failed += f" or {_first_burst(counters, select(count.metric, count.where))}"
        ratios.append(f"clamp_max(sum by($by)({failed}) / {count.total}, 1)")
    # The series of failures appears only with the first one, and until then the ratio must be 0.
    return [*ratios, *(f"0 * ({count.total} > 0)" for count in counts)]


def _first_burst(failures: list[str], total: str) -> str:
    """Return a query for the rate of failure counters that have just appeared.

    A counter that starts at 5 has no rate yet. If its target was reporting before, those 5 have just
    happened.
    """
    now, before = " or ".join(failures), " or ".join(f"{each} offset $window" for each in failures)
    return f"(({now}) unless ({before}) and on(job, instance) {total} offset $window) / $seconds"


def _label_of(matcher: str) -> str:
    return matcher.partition("=")[0].partition("!")[0].strip()
