"""What one server has to offer. Kept between refreshes, and renewed a little at a time."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from connectors.errors import SourceError
from connectors.prometheus import conventions
from connectors.prometheus.census import LOOK_BACK, Census, take_census
from connectors.prometheus.client import Client
from connectors.prometheus.profiles import TARGET, Profile, load_profiles
from connectors.prometheus.session import Refused, TooSlow
from connectors.prometheus.settings import PrometheusSettings
from connectors.prometheus.signals import Signal, select, selectors_of, templates

OWN_QUERIES = "queries"
MAX_APPLICATION_FAMILIES = 60  # each costs up to four queries in every refresh
MAX_APPLICATION_SERIES = 20_000  # in one family, before summing
_USUAL_INTERVAL = 15.0
_SAFE_INTERVAL = 60.0  # where none could be measured: too wide a window does less harm than too narrow a one
_CENSUS_AGE = 600.0
_CENSUSES_AT_ONCE = 4

# A query of the user's, or of an alert rule, may speak of anything.
ANYTHING = Profile(
    title="Your queries",
    labels={
        **TARGET,
        "workload": ["workload", "deployment", "statefulset", "daemonset", "destination_workload"],
    },
    keep=["*"],
)


@dataclass(frozen=True)
class Offer:
    signals: tuple[Signal, ...]  # in order of precedence
    metrics: frozenset[str]
    step: float
    delay: float  # seconds after which a sample can be relied on
    left_out: tuple[str, ...]  # metrics of applications that are too many or too large


class Catalog:
    def __init__(
        self, client: Client, settings: PrometheusSettings, clock: Callable[[], float] = time.time
    ) -> None:
        self._client, self._settings, self._clock = client, settings, clock
        self._profiles = [
            (OWN_QUERIES, ANYTHING.model_copy(update={"signals": {name: query}}))
            for name, query in settings.queries.items()
        ] + list(load_profiles(settings.profiles).items())
        self._lock = threading.Lock()
        self._offer: Offer | None = None
        self._offered_for = self._expires = 0.0
        self._chosen: set[str] = set()
        self._censuses: dict[str, tuple[float, Census | None]] = {}
        self._victoria: bool | None = None

    def offer(self, at: float) -> Offer:
        with self._lock:
            if self._offer is None or self._clock() > self._expires or abs(at - self._offered_for) > 600:
                try:
                    self._offer, self._offered_for = self._discover(at), at
                except SourceError:
                    if self._offer is None or not self._client.is_alive():
                        raise
                # A new metric, such as the first counter of errors, should be read within a few steps.
                measured = any(census and census.jobs for _, census in self._censuses.values())
                self._expires = self._clock() + (min(4 * self._offer.step, 60) if measured else 1)
            return self._offer

    def _discover(self, at: float) -> Offer:
        if self._victoria is None:
            self._victoria = self._client.is_victoria_metrics()
        metrics, labels = self._client.names(at - LOOK_BACK, at)
        old = [selector for selector, (taken, _) in self._censuses.items() if abs(at - taken) > _CENSUS_AGE]
        for selector in old[:_CENSUSES_AT_ONCE]:
            del self._censuses[selector]
        written = [(name, profile, None) for name, profile in self._profiles]
        applications, left_out = self._applications(metrics, at)
        signals: list[Signal] = []
        jobs: list[tuple[float, int]] = []
        for family, profile, census in (*written, *applications):
            found = templates(profile, metrics, labels)
            found = {key: text for key, text in found.items() if not self._excluded(family, key)}
            census = census or self._measure(found.values(), at)
            if census == Census() and family != OWN_QUERIES:
                continue
            census = census or Census()
            jobs += census.jobs
            interval, only = census.interval or _SAFE_INTERVAL, self._confinement(profile, census)
            signals += [
                Signal(family, profile, key, text, interval, only, profile.changes.get(key))
                for key, text in found.items()
            ]
        step = _weighted_median(jobs)
        # VictoriaMetrics repeats older values in place of its newest 30 s.
        delay = 30.0 if self._victoria else min(step, 5.0)
        return Offer(tuple(signals), metrics, step, delay, left_out)

    def _applications(
        self, metrics: frozenset[str], at: float
    ) -> tuple[list[tuple[str, Profile, Census]], tuple[str, ...]]:
        families = conventions.find_families(metrics, (profile for _, profile in self._profiles))
        families = [family for family in families if not self._excluded(family.metric)]
        # Those already read stay, or a new metric would end another's series.
        families.sort(key=lambda family: family.metric not in self._chosen)
        chosen, left_out = [], [family.metric for family in families[MAX_APPLICATION_FAMILIES:]]
        for family in families[:MAX_APPLICATION_FAMILIES]:
            census = self._census(select(family.metric), at) or Census()
            if census.series > MAX_APPLICATION_SERIES:
                left_out.append(family.metric)
            elif census.series:
                chosen.append((family.metric, conventions.profile_for(family, census.labels), census))
        self._chosen = {metric for metric, _, _ in chosen}
        return chosen, tuple(left_out)

    def _measure(self, queries: Iterable[str], at: float) -> Census | None:
        """Of the first selector with series. A metric's name alone does not tell Docker from Kubernetes."""
        selectors = list(dict.fromkeys(selector for query in queries for selector in selectors_of(query)))
        censuses = (self._census(selector, at) for selector in selectors[:3])
        return next((census for census in censuses if census != Census()), Census() if selectors else None)

    def _census(self, selector: str, at: float) -> Census | None:
        """None if it cannot be taken, which should not cost the family its signals."""
        known = self._censuses.get(selector)
        if known and (known[1] is None or known[1].jobs):
            return known[1]
        try:
            census = take_census(self._client, selector, at)
        except SourceError as error:
            if not isinstance(error, Refused | TooSlow) or not self._client.is_alive():
                raise
            census = None
        self._censuses[selector] = (at, census)
        return census

    def _excluded(self, family: str, signal: str = "") -> bool:
        names = () if family == OWN_QUERIES else (family, f"{family}/{signal}")
        return any(fnmatchcase(name, pattern) for name in names for pattern in self._settings.exclude)

    def _confinement(self, profile: Profile, census: Census) -> tuple[tuple[str, tuple[str, ...]], ...]:
        """Series without a namespace, such as those of machines, are always read."""
        candidates = profile.labels.get("namespace", []) if self._settings.namespaces else []
        present = [label for label in candidates if label in census.labels]
        return tuple((label, (*self._settings.namespaces, "")) for label in present[:1])


def _weighted_median(jobs: list[tuple[float, int]]) -> float:
    """The interval of the typical series: one quick job should not set the pace for all."""
    remaining = sum(size for _, size in jobs) / 2
    for interval, size in sorted(jobs):
        remaining -= size
        if remaining <= 0:
            return interval
    return _USUAL_INTERVAL
