"""Works out which signals a server has. The plan is cached between refreshes, and renewed in small steps."""

import re
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import chain

from connectors.errors import SourceError
from connectors.http.errors import Refused, TooSlow
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.session import CONNECTIONS
from connectors.prometheus.discovery import conventions
from connectors.prometheus.discovery.clusters import Clusters, read_clusters
from connectors.prometheus.discovery.sampling import (
    LOOK_BACK,
    Job,
    JobKey,
    SeriesStats,
    is_counter,
    measure_series,
    merged,
    own_labels,
)
from connectors.prometheus.discovery.selection import Selection, SelectionSnapshot
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.discovery.versions import version_profiles
from connectors.prometheus.profiles.expansion import templates
from connectors.prometheus.profiles.loading import load_profiles
from connectors.prometheus.profiles.model import Profile, as_query
from connectors.prometheus.profiles.roles import TARGET
from connectors.prometheus.profiles.spelling import Spelling, spellings
from connectors.prometheus.profiles.systems import is_multi_service_job
from connectors.prometheus.profiles.templates import first_metric, selectors_of
from connectors.prometheus.promql import select
from connectors.prometheus.settings import PrometheusSettings

OWN_QUERIES = "queries"
MAX_APPLICATION_SERIES = 20_000  # in one family, before summing
DEFAULT_DELAY = 5.0  # seconds, for the scrapes that are under way to end
PLAN_SPAN = 600.0  # a plan is valid for this many seconds around its time
_MAX_PLAN_AGE = 60.0
_DEFAULT_INTERVAL = 15.0
_STATS_MAX_AGE = 600.0
_STATS_RENEWED_AT_ONCE = 4

# The profile of a user's query or an alert rule, whose series may have any labels.
ANY_QUERY = Profile(
    title="Your queries",
    labels={
        **TARGET,
        "workload": ["workload", "deployment", "statefulset", "daemonset", "destination_workload"],
        "claim": ["persistentvolumeclaim"],
    },
    keep=["*"],
)


@dataclass(frozen=True)
class QueryPlan:
    """The signals to query on one server, and how often it has new samples."""

    signals: tuple[Signal, ...]  # in order of precedence
    metrics: frozenset[str]
    step: float
    delay: float  # seconds after which a sample can be relied on
    left_out: tuple[str, ...]  # metrics of applications that are too many or too large
    clusters: Clusters


@dataclass(frozen=True)
class PlannerSnapshot:
    """The measurements that a plan is made from. With them, planning takes only a few cheap queries."""

    stats: dict[str, tuple[float, SeriesStats | None]]
    selection: SelectionSnapshot


class Planner:
    """Makes and caches the plan of one server. It is thread-safe."""

    def __init__(
        self, client: Client, settings: PrometheusSettings, clock: Callable[[], float] = time.time
    ) -> None:
        self._client, self._settings, self._clock = client, settings, clock
        self.profiles = [
            (OWN_QUERIES, ANY_QUERY.model_copy(update={"signals": {name: as_query(query)}}))
            for name, query in settings.queries.items()
        ] + list(load_profiles(settings.profiles).items())
        self._lock = threading.Lock()
        self.latest: QueryPlan | None = None
        self._planned_for = self._expires = 0.0
        self._selection = Selection(client)
        self._stats: dict[str, tuple[float, SeriesStats | None]] = {}
        self._victoria: bool | None = None
        # What the latest plan was made from, besides `_stats`.
        self._names: tuple[frozenset[str], frozenset[str]] | None = None
        self._unmeasured: dict[str, tuple[str, Spelling, SeriesStats]] = {}

    def plan(self, at: float, fallback: QueryPlan | None = None) -> QueryPlan:
        """Return the plan for the time `at`, renewing it if it is due.

        While one thread renews the plan, the others use the last one if it is valid for their time. If the
        server is up but discovery fails, the result is the last plan, or else `fallback`.
        """
        usable = self.latest if abs(at - self._planned_for) <= PLAN_SPAN else None
        if not self._lock.acquire(blocking=usable is None):
            assert usable
            return usable
        try:
            return self._renewed(at, self.latest or fallback)
        finally:
            self._lock.release()

    def slow_down(self, intervals: Mapping[JobKey, float], at: float) -> None:
        """Have the next plan use these longer intervals.

        They count as new measurements, since measuring again now would find mostly the old spacing.
        """
        with self._lock:
            for selector, (_, stats) in self._stats.items():
                if stats and any(job.key in intervals for job in stats.jobs):
                    jobs = sorted(job.slowed_to(intervals.get(job.key, 0)) for job in stats.jobs)
                    self._stats[selector] = at, replace(stats, jobs=tuple(jobs))
            self._names, self._expires = None, 0.0

    def snapshot(self) -> PlannerSnapshot:
        return PlannerSnapshot(self._stats.copy(), self._selection.snapshot())

    def restore(self, snapshot: PlannerSnapshot) -> None:
        """The first plan uses all of the measurements, and later ones renew those that are old."""
        with self._lock:
            self._stats = snapshot.stats
            self._selection.restore(snapshot.selection, self._clock())

    def _renewed(self, at: float, last: QueryPlan | None) -> QueryPlan:
        is_fresh = 0 <= self._expires - self._clock() <= _MAX_PLAN_AGE  # not if the clock was set back
        if self.latest and is_fresh and abs(at - self._planned_for) <= PLAN_SPAN:
            return self.latest
        try:
            plan = self._discover(at, last.clusters if last else Clusters())
            self.latest, self._planned_for = plan, at
        except SourceError:
            if last is None or not self._client.is_alive():
                raise
            plan = last
        # A new metric, such as the first counter of errors, should be read within a few steps.
        measured = any(stats and stats.jobs for _, stats in self._stats.values())
        self._expires = self._clock() + (min(4 * plan.step, _MAX_PLAN_AGE) if measured else 1)
        return plan

    def _discover(self, at: float, last_clusters: Clusters) -> QueryPlan:
        if self._victoria is None:
            self._victoria = self._client.is_victoria_metrics()
        metrics, labels = self._client.names(at - LOOK_BACK, at)
        old = [selector for selector, (taken, _) in self._stats.items() if abs(at - taken) > _STATS_MAX_AGE]
        known, self._names = self._names, None  # stays None if this attempt fails
        if self.latest and known == (metrics, labels) and not old and self._still_unmeasured(at):
            self._names = known
            return self.latest
        self._unmeasured = {}
        for selector in old[:_STATS_RENEWED_AT_ONCE] if self.latest else ():
            del self._stats[selector]
        spelled = list(spellings(metrics, labels, self._victoria))
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            applications, left_out = self._applications(spelled, at, pool)
            profiles = [(name, profile, each) for name, profile in self.profiles for each in spelled]
            profiles += [
                (name, profile, each) for each in spelled for name, profile in version_profiles(each)
            ]
            families = list(pool.map(lambda each: self._signals(at, *each), profiles + applications))
        step = _weighted_median([job for family in families if family for job in family[0].jobs])
        # VictoriaMetrics repeats older values in place of its newest 30 s.
        delay = 30.0 if self._victoria else min(step, DEFAULT_DELAY)
        clusters = read_clusters(self._client, at) if "cluster" in labels else None
        self._names = metrics, labels
        return QueryPlan(tuple(chain(*families)), metrics, step, delay, left_out, clusters or last_clusters)

    def _still_unmeasured(self, at: float) -> bool:
        """Return whether the selectors that had too few samples to measure are unchanged."""
        return all(
            self._stats_of(selector, spelling, at) == stats
            for selector, spelling, stats in list(self._unmeasured.values())
        )

    def _signals(self, at: float, family: str, profile: Profile, spelling: Spelling) -> list[Signal]:
        """Return the signals of one profile, or none if the server has no series for it."""
        found = templates(
            profile, spelling, lambda selector: self._stats_of(selector, spelling, at) != SeriesStats()
        )
        found = {name: each for name, each in found.items() if not self._excluded(family, name)}
        if not found:
            return []
        stats = self._measure((text for text, _ in found.values()), profile.has_mixed_sources, spelling, at)
        if stats == SeriesStats() and family != OWN_QUERIES:
            return []
        if stats and len(found) == 1:  # an info series without a version label shows no rollouts
            versions = [label for event in profile.changes.values() for label in event.versions]
            if versions and not profile.signals and stats.labels.isdisjoint(versions):
                return []
        stats = stats or SeriesStats()
        if _would_merge_services(profile, stats):
            roles = {**profile.labels, "pod": TARGET["pod"], "instance": TARGET["instance"]}
            return self._signals(at, family, profile.model_copy(update={"labels": roles}), spelling)
        only, victoria = self._namespace_filter(profile, stats), bool(self._victoria)
        return [
            Signal(family, profile, name, text, spelling, grouping, stats.jobs, only, victoria)
            for name, (text, grouping) in found.items()
        ]

    def _applications(
        self, spelled: list[Spelling], at: float, pool: ThreadPoolExecutor
    ) -> tuple[list[tuple[str, Profile, Spelling]], tuple[str, ...]]:
        """Return profiles for applications' own metrics, and the metrics that are left out."""
        known, found = [profile for _, profile in self.profiles], []
        for each in spelled:
            native = () if self._victoria else self._selection.native_histograms(each, at)
            found.append(conventions.find_families(each, known, native))
        families = [family for family in chain(*found) if not self._excluded(family.metric)]
        chosen, left_out = self._selection.choose(families, at)
        all_stats = pool.map(
            lambda family: self._stats_of(select(family.metric), family.spelling, at), chosen
        )
        profiles = []
        for family, stats in zip(chosen, all_stats, strict=True):
            if stats and stats.series > MAX_APPLICATION_SERIES:
                left_out.append(family)
            elif stats and stats.series and (unread := family.unread(stats)):
                own = own_labels(unread, self._stats_of("up", spelled[0], at) or SeriesStats())
                profile = conventions.profile_for(family, stats.labels, own)
                profiles.append((family.metric, profile, family.spelling))
        return profiles, tuple(family.metric for family in left_out)

    def _measure(
        self, queries: Iterable[str], has_mixed_sources: bool, spelling: Spelling, at: float
    ) -> SeriesStats | None:
        """Measure the first selector that has series or, if jobs differ in their metrics, all selectors.

        It takes selectors and not just metrics, because the name alone does not tell Docker from Kubernetes.
        """
        selectors = {
            selector: metric for query in queries for selector, metric in selectors_of(query).items()
        }
        if not selectors:
            return None
        usable: dict[str, str] = {}
        for selector, metric in selectors.items():
            # A histogram's count has the same jobs as its sum and its buckets, and changes with every
            # request.
            count = re.sub("_(sum|bucket)$", "_count", metric)
            if spelling.has(count) or spelling.has(metric) or not metric:
                selector = selector.replace(metric, count, 1) if spelling.has(count) else selector
                usable.setdefault(count if has_mixed_sources else selector, selector)
        if has_mixed_sources:
            counters_first = sorted(usable, key=lambda metric: not is_counter(metric))
            return merged([self._stats_of(usable[metric], spelling, at) for metric in counters_first])
        all_stats = (self._stats_of(selector, spelling, at) for selector in list(usable)[:3])
        return next((stats for stats in all_stats if stats != SeriesStats()), SeriesStats())

    def _stats_of(self, selector: str, spelling: Spelling, at: float) -> SeriesStats | None:
        """Return None if the server refuses the measurement.

        The family's signals are then read all the same.
        """
        key = spelling.spell(selector)
        known = self._stats.get(key)
        if known and (known[1] is None or known[1].jobs):
            return known[1]
        try:
            stats = measure_series(self._client, selector, is_counter(first_metric(selector)), spelling, at)
        except SourceError as error:
            if not isinstance(error, Refused | TooSlow) or not self._client.is_alive():
                raise
            stats = None
        self._stats[key] = (at, stats)
        if stats and not stats.jobs:
            self._unmeasured[key] = selector, spelling, stats
        return stats

    def _excluded(self, family: str, signal: str = "") -> bool:
        names = () if family == OWN_QUERIES else (family, f"{family}/{signal}")
        return any(fnmatchcase(name, pattern) for name in names for pattern in self._settings.exclude)

    def _namespace_filter(
        self, profile: Profile, stats: SeriesStats
    ) -> tuple[tuple[str, tuple[str, ...]], ...]:
        """Return the label and values for the `namespaces` setting.

        Series without a namespace are always read.
        """
        candidates = profile.labels.get("namespace", []) if self._settings.namespaces else []
        present = [label for label in candidates if label in stats.labels]
        return tuple((label, (*self._settings.namespaces, "")) for label in present[:1])


def _would_merge_services(profile: Profile, stats: SeriesStats) -> bool:
    """Return whether summing calls over a job's targets would add up different services."""
    names = set(profile.labels.get("service", ()))
    if "job" not in names or "instance" in profile.labels:
        return False
    return any(is_multi_service_job(job.name) and job.labels & names == {"job"} for job in stats.jobs)


def _weighted_median(jobs: list[Job]) -> float:
    """Return the median scrape interval of all series, so that one fast job does not set the step for all."""
    remaining = sum(job.series for job in jobs) / 2
    for job in sorted(jobs, key=lambda job: job.cadence.interval):
        remaining -= job.series
        if remaining <= 0:
            return job.cadence.interval
    return _DEFAULT_INTERVAL
