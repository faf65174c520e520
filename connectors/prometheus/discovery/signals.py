"""A signal of a profile as it applies to one server, and its query for a given step."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache

from connectors.context import SeriesInfo
from connectors.prometheus import promql
from connectors.prometheus.discovery.sampling import Job
from connectors.prometheus.profiles.model import Event, Profile
from connectors.prometheus.profiles.spelling import Spelling
from connectors.prometheus.profiles.templates import Cadence, fill

_FALLBACK_CADENCE = Cadence(60, 60)  # for when none was measured: too wide a window is safer than too narrow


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
        """The seconds between new values of its slowest job."""
        return max((job.cadence for job in self.jobs), default=_FALLBACK_CADENCE).period

    @cached_property
    def meaning(self) -> SeriesInfo:
        return self.profile.meaning(self.name)

    def query(self, step: float) -> str:
        return self.spelling.spell(self.plain_query(step))

    def plain_query(self, step: float) -> str:
        """Return the query with underscores in all names."""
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
    """Fill in the template with each job's own cadence. A job that is not yet measured gets the slowest."""
    namespaces = [promql.one_of(*each) for each in only]
    texts = {job.cadence: fill(template, job.cadence, step, victoria) for job in jobs}
    slowest = texts[max(texts)] if texts else fill(template, _FALLBACK_CADENCE, step)
    if len(set(texts.values())) < 2 or promql.parse(slowest) is None:
        return promql.narrow(slowest, namespaces) if only else slowest
    interval = max(cadence.interval for cadence in texts)
    common, groups = Cadence(interval, interval), defaultdict(list)
    for job in jobs:
        if job.cadence != common:
            groups[job.cadence, job.label].append(job.name)
    parts = [(cadence, [promql.one_of(label, names)]) for (cadence, label), names in groups.items()]
    parts.append((common, [promql.none_of(label, names) for (_, label), names in groups.items()]))
    return " or ".join(
        f"({promql.narrow(fill(template, cadence, step, victoria), [*matchers, *namespaces])})"
        for cadence, matchers in sorted(parts, key=lambda part: part[0], reverse=True)
    )
