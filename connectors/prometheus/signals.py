"""One signal of one profile, and its query for a given step."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from string import Template

import promql_parser as ast

from connectors.context import SeriesInfo
from connectors.names import quote
from connectors.prometheus import promql
from connectors.prometheus.census import Job, Pace
from connectors.prometheus.profiles import Event, Profile
from connectors.prometheus.spelling import Spelling

_SAFE_PACE = Pace(60, 60)  # where none could be measured: too wide a window does less harm than too narrow


@dataclass(frozen=True, eq=False)
class Signal:
    family: str  # the profile's name
    profile: Profile
    name: str
    template: str
    spelling: Spelling
    grouping: tuple[str, ...]  # the labels that $by stood for
    jobs: tuple[Job, ...]
    only: tuple[tuple[str, tuple[str, ...]], ...] = ()  # labels, each with the values to read
    victoria: bool = False

    @property
    def key(self) -> str:
        return f"{self.family}/{self.name}{'.' if self.spelling.dotted_metrics else ''}"

    @property
    def event(self) -> Event | None:
        return self.profile.changes.get(self.name)

    @property
    def interval(self) -> float:
        """Between the new values of its slowest job."""
        return max((job.pace for job in self.jobs), default=_SAFE_PACE).period

    @cached_property
    def meaning(self) -> SeriesInfo:
        return self.profile.meaning(self.name)

    def query(self, step: float) -> str:
        return self.spelling.spell(self.plain_query(step))

    def plain_query(self, step: float) -> str:
        """With underscores in its names."""
        jobs = self.jobs if all(job.label in self.grouping for job in self.jobs) else self.jobs[-1:]
        return _query(self.template, jobs, self.only, step, self.victoria)


@lru_cache(maxsize=2048)
def _query(
    template: str,
    jobs: tuple[Job, ...],
    only: tuple[tuple[str, tuple[str, ...]], ...],
    step: float,
    victoria: bool,
) -> str:
    """Each job gets the windows of its own pace. One new since the census gets the slowest scrape's."""
    confinement = [promql.one_of(*each) for each in only]
    texts = {job.pace: fill(template, job.pace, step, victoria) for job in jobs}
    slowest = texts[max(texts)] if texts else fill(template, _SAFE_PACE, step)
    if len(set(texts.values())) < 2 or promql.parse(slowest) is None:
        return promql.narrow(slowest, confinement) if only else slowest
    interval = max(pace.interval for pace in texts)
    usual, groups = Pace(interval, interval), defaultdict(list)
    for job in jobs:
        if job.pace != usual:
            groups[job.pace, job.label].append(job.name)
    parts = [(pace, [promql.one_of(label, names)]) for (pace, label), names in groups.items()]
    parts.append((usual, [promql.none_of(label, names) for (_, label), names in groups.items()]))
    return " or ".join(
        f"({promql.narrow(fill(template, pace, step, victoria), [*matchers, *confinement])})"
        for pace, matchers in sorted(parts, key=lambda part: part[0], reverse=True)
    )


def fill(template: str, pace: Pace, step: float, victoria: bool = False) -> str:
    """Smoothing delays a signal and hides what causal discovery needs, so a rate spans one step and no more.

    `irate` reads only the last two samples, which lets its window be wide enough for a late or failed scrape.
    Gauges look back one interval less, so that both end at the same row when a series ends.
    """
    recent = max(2 * pace.interval, step)
    rate, window, span = "rate", f"{math.ceil(recent + pace.interval)}s", max(step, pace.interval)
    if pace.period > pace.interval:
        # The first and the last sample must lie whole periods apart, or the rate jumps with their phase.
        # Prometheus takes both from within the window, and VictoriaMetrics the first from before it.
        span = math.ceil(step / pace.period) * pace.period
        window = f"{span:.0f}s" if victoria else f"{(span + pace.interval) * 1000 - 1:.0f}ms"
    elif step <= pace.interval:
        rate = "irate"
    return Template(template).safe_substitute(
        rate=rate,
        window=window,
        __rate_interval=window,  # for queries copied from Grafana
        recent=f"{math.ceil(recent)}s",
        step=f"{math.ceil(step)}s",
        seconds=f"{span:g}",
    )


@lru_cache(maxsize=4096)
def selectors_of(template: str) -> dict[str, str]:
    """Each selector with its metric, left to right; none if the query cannot be parsed."""
    expression = _parsed(template)
    found = promql.selectors(expression) if expression else []
    for selector in found:
        selector.offset = selector.at = None
    return {promql.to_text(selector): promql.metric_of(selector) for selector in found}


def first_metric(template: str) -> str:
    return next(iter(selectors_of(template).values()), "")


@lru_cache(maxsize=4096)
def divisors_of(template: str) -> tuple[str, ...]:
    """The first metric of each divisor, such as a limit that few export."""
    found, waiting = list[str](), list(filter(None, [_parsed(template)]))
    while waiting:
        node = waiting.pop()
        operator = str(node.op) if isinstance(node, ast.BinaryExpr) else ""
        parts = promql.children(node)
        found += map(promql.metric_of, promql.selectors(parts[1])[:1]) if operator == "/" else []
        waiting += [] if operator in ("or", "unless") else parts
    return tuple(found)


def _parsed(template: str) -> ast.Expr | None:
    return promql.parse(fill(Template(template).safe_substitute(by="job"), Pace(15, 15), 15))


def select(metric: str, *matchers: str) -> str:
    """Names that only Prometheus 3 allows are written in the one way that every server accepts."""
    if not (metric.isascii() and metric.replace(":", "_").isidentifier()):
        metric, matchers = "", (f"__name__={quote(metric)}", *matchers)
    inside = ", ".join(filter(None, matchers))
    return f"{metric}{{{inside}}}" if inside else metric
