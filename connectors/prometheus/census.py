"""Measure a family of series: how many there are, and how often they get a sample."""

import statistics
from dataclasses import dataclass, field
from itertools import pairwise

from connectors.prometheus import promql
from connectors.prometheus.client import Client

LOOK_BACK = 2 * 3600
_JOBS_AT_ONCE = 10
_USUAL_INTERVALS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 300)


@dataclass(frozen=True)
class Census:
    series: int = 0
    jobs: tuple[tuple[float, int], ...] = ()  # (interval, series) of each job with two samples or more
    labels: frozenset[str] = field(default_factory=frozenset)  # of one series per job

    @property
    def interval(self) -> float | None:
        return max((interval for interval, _ in self.jobs), default=None)


def take_census(client: Client, selector: str, at: float) -> Census:
    """Reads the raw samples of one series per job, as a count of samples would misjudge a young series."""
    for seconds in (600, LOOK_BACK):
        samples = f"count_over_time({selector}[{seconds}s])"
        counts = client.instant(f"count by(job)({samples})", at)
        if counts:
            break
    else:
        return Census()
    sizes = {each.metric.get("job", ""): int(float(each.value[1])) for each in counts}
    fullest = [each.metric for each in client.instant(f"topk by(job)(1, {samples})", at)]
    intervals: dict[str, float] = {}
    for first in range(0, len(fullest), _JOBS_AT_ONCE):
        group = fullest[first : first + _JOBS_AT_ONCE]
        matchers = [
            promql.one_of(name, (each.get(name, "") for each in group)) for name in set().union(*group)
        ]
        for series in client.instant(promql.narrow(f"{selector}[{seconds}s]", matchers), at):
            spacings = [
                later[0] - earlier[0] for earlier, later in pairwise(series.values or series.histograms)
            ]
            if spacings and _without_name(series.metric) in map(_without_name, group):
                intervals[series.metric.get("job", "")] = _rounded(statistics.median_low(spacings))
    jobs = tuple((interval, sizes.get(job, 1)) for job, interval in sorted(intervals.items()))
    return Census(sum(sizes.values()), jobs, frozenset().union(*fullest))


def _without_name(labels: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in labels.items() if name != "__name__"}


def _rounded(interval: float) -> float:
    """cAdvisor stamps its samples itself, so their spacing only hovers around the scrape interval."""
    usual = min(_USUAL_INTERVALS, key=lambda each: abs(each - interval))
    return float(usual if abs(usual - interval) <= 0.15 * usual else max(1, round(interval)))
