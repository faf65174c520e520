"""Measures a selector's series: how many there are, and how often each job has new values."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from connectors.prometheus import promql
from connectors.prometheus.api.client import Client, Sample
from connectors.prometheus.profiles.spelling import Spelling, undotted
from connectors.prometheus.profiles.templates import Cadence

JobKey = tuple[str, str]  # a label and its value

RECENT, LOOK_BACK = 600, 2 * 3600
_JOB = "job, exported_job"
_SIZE = "number_of_series"
_JOBS_AT_ONCE = 20
_COMMON_INTERVALS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 300)
_RECENT_SPACINGS = 5
_MIN_REGULAR_SHARE = 0.7  # the share of a counter's changes that must be evenly spaced


@dataclass(frozen=True, order=True)
class Job:
    cadence: Cadence
    label: str  # `exported_job` if a collector relays it
    name: str
    series: int
    labels: frozenset[str] = field(default=frozenset(), compare=False)  # of one of its series

    @property
    def key(self) -> JobKey:
        return self.label, self.name

    def slowed_to(self, interval: float) -> "Job":
        period = max(self.cadence.period, interval)
        return replace(self, cadence=Cadence(period, max(self.cadence.interval, interval)))


@dataclass(frozen=True)
class SeriesStats:
    series: int = 0
    jobs: tuple[Job, ...] = ()  # those with two samples or more
    labels: frozenset[str] = field(default_factory=frozenset)  # of one series per job


def own_labels(family: SeriesStats, targets: SeriesStats) -> frozenset[str]:
    """Return the labels that the program sets, and not the scrape. `targets` are the statistics of `up`."""
    scraped = {job.key: job.labels for job in targets.jobs}
    # Pushed series have no `up`, and their label `service` names the sender.
    pushed = frozenset({"service"})
    added = (job.labels & scraped.get(job.key, pushed) for job in family.jobs)
    return family.labels.difference(*added)


def merged(all_stats: list[SeriesStats | None]) -> SeriesStats | None:
    """Combine the statistics of several selectors. For each job, the first that has measured it is used."""
    taken = [stats for stats in all_stats if stats]
    if all_stats and not taken:
        return None
    jobs = {job.key: job for stats in reversed(taken) for job in stats.jobs}
    labels = frozenset[str]().union(*(stats.labels for stats in taken))
    return SeriesStats(sum(stats.series for stats in taken), tuple(sorted(jobs.values())), labels)


def is_counter(metric: str) -> bool:
    return metric.endswith(("_total", "_count", "_sum"))


def measure_series(
    client: Client, selector: str, counter: bool, spelling: Spelling, at: float
) -> SeriesStats:
    """Count a selector's series, and read the raw samples of one series per job to find its cadence.

    Counting samples instead would misjudge the interval of a series that has only just begun.
    """
    for seconds in (RECENT, LOOK_BACK):
        recent = f"{selector}[{seconds}s]"
        sized = promql.with_label(f"count by({_JOB})(count_over_time({recent}))", _SIZE, "yes")
        busiest = f"topk by({_JOB})(1, {'changes' if counter else 'count_over_time'}({recent}))"
        if answer := client.instant(spelling.spell(f"{sized} or {busiest}"), at):
            break
    else:
        return SeriesStats()
    sizes = {job_of(each.metric): int(float(each.value[1])) for each in answer if _SIZE in each.metric}
    chosen = [_without_name(each.metric) for each in answer if _SIZE not in each.metric]
    cadences = {
        job_of(series.metric): cadence
        for series in _raw_samples(client, recent, chosen, spelling, at)
        if (cadence := _cadence(series, counter))
    }
    labels = {job_of(each): frozenset(each) for each in chosen}
    jobs = sorted(Job(cadence, *job, sizes.get(job, 1), labels[job]) for job, cadence in cadences.items())
    return SeriesStats(sum(sizes.values()), tuple(jobs), frozenset().union(*chosen))


def sample_times(
    client: Client, selector: str, jobs: list[JobKey], spelling: Spelling, at: float
) -> dict[JobKey, list[float]]:
    """Return the recent sample times of one series for each of these jobs that has any.

    It is the series with the newest sample. After a rollout, the one with the most samples has gone.
    """
    matchers = [
        promql.one_of(label, (name for own, name in jobs if own == label)) for label in sorted(dict(jobs))
    ]
    query = " or ".join(f"topk by({_JOB})(1, timestamp({promql.narrow(selector, [m])}))" for m in matchers)
    answer = client.instant(spelling.spell(query), at)
    chosen = [_without_name(each.metric) for each in answer if job_of(each.metric) in jobs]
    return {
        job_of(series.metric): [time for time, _ in series.values or series.histograms]
        for series in _raw_samples(client, f"{selector}[{RECENT}s]", chosen, spelling, at)
    }


def _raw_samples(
    client: Client, recent: str, chosen: list[dict[str, str]], spelling: Spelling, at: float
) -> Iterator[Sample]:
    for first in range(0, len(chosen), _JOBS_AT_ONCE):
        group = chosen[first : first + _JOBS_AT_ONCE]
        matchers = [
            promql.one_of(name, (each.get(name, "") for each in group))
            for name in sorted(set().union(*group))
        ]
        answer = client.instant(spelling.spell(promql.narrow(recent, matchers)), at)
        yield from (series for series in answer if _without_name(series.metric) in group)


def job_of(labels: dict[str, str]) -> JobKey:
    label = "exported_job" if "exported_job" in labels else "job"
    return label, labels.get(label, "")


def _cadence(series: Sample, counter: bool) -> Cadence | None:
    samples = series.values or series.histograms
    if len(samples) < 2:
        return None
    spacings = [later[0] - earlier[0] for earlier, later in pairwise(samples)]
    # An interval that was lengthened a short while ago has few samples, and a rate's range must span it.
    interval = rounded(max(statistics.median_low(spacings), min(spacings[-_RECENT_SPACINGS:])))
    if not counter or not series.values:
        return Cadence(interval, interval)
    moves = [(b[0], float(b[1]) - float(a[1])) for a, b in pairwise(samples) if a[1] != b[1]]
    pauses = [later[0] - earlier[0] for earlier, later in pairwise(moves)]
    # A health check or an idle process also increments a counter regularly, but an export adds more than 1.
    if len(pauses) >= 3 and min(pauses) > 1.5 * interval and statistics.median(size for _, size in moves) > 1:
        # Rare requests come at any time. Exports are evenly spaced, and skip a turn only if nothing happened.
        regular = [pause for pause in pauses if pause < min(pauses) + 1.5 * interval]
        if len(regular) >= _MIN_REGULAR_SHARE * len(pauses):
            return Cadence(rounded(statistics.mean(regular)), interval)
    return Cadence(interval, interval)


def _without_name(labels: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in undotted(labels).items() if name != "__name__"}


def rounded(interval: float) -> float:
    """Round to a common scrape interval. cAdvisor sets its own timestamps, so their spacing varies."""
    common = min(_COMMON_INTERVALS, key=lambda each: abs(each - interval))
    return float(common if abs(common - interval) <= 0.15 * common else max(1, round(interval)))
