"""What one server has to offer. Kept between refreshes, and renewed a little at a time."""

import threading
import time
from dataclasses import dataclass
from fnmatch import fnmatchcase

from connectors.errors import SourceError
from connectors.prometheus import conventions
from connectors.prometheus.census import LOOK_BACK, Census, take_census
from connectors.prometheus.client import Client
from connectors.prometheus.profiles import TARGET, Profile, load_profiles
from connectors.prometheus.settings import PrometheusSettings
from connectors.prometheus.signals import Signal, first_selector, select, templates

OWN_QUERIES = "queries"
MAX_APPLICATION_FAMILIES = 60  # each costs up to four queries in every refresh
MAX_APPLICATION_SERIES = 20_000  # in one family, before summing
_USUAL_INTERVAL = 15.0
_SAFE_INTERVAL = 60.0  # where none could be measured: too wide a window does less harm than too narrow a one
_CENSUS_AGE = 1800.0
_CENSUSES_AT_ONCE = 3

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
    def __init__(self, client: Client, settings: PrometheusSettings) -> None:
        self._client, self._settings = client, settings
        self._profiles = load_profiles(settings.profiles)
        self._lock = threading.Lock()
        self._offer: Offer | None = None
        self._offered = (0.0, 0.0)  # when, by the monotonic clock, and for which time
        self._censuses: dict[str, tuple[float, Census]] = {}
        self._victoria: bool | None = None

    def offer(self, at: float) -> Offer:
        with self._lock:
            when, time_asked = self._offered
            if self._offer and abs(at - time_asked) < 600:
                # A new metric, such as the first counter of errors, should be read within a few steps.
                lifetime = min(4 * self._offer.step, 60) if self._offer.signals else 1
                if time.monotonic() - when < lifetime:
                    return self._offer
            self._offer = self._discover(at)
            self._offered = (time.monotonic(), at)
            return self._offer

    def _discover(self, at: float) -> Offer:
        if self._victoria is None:
            self._victoria = self._client.is_victoria_metrics()
        metrics, labels = self._client.names(at - LOOK_BACK, at)
        old = [selector for selector, (taken, _) in self._censuses.items() if abs(at - taken) > _CENSUS_AGE]
        for selector in old[:_CENSUSES_AT_ONCE]:
            del self._censuses[selector]
        applications, left_out = self._applications(metrics, at)
        own = {
            f"{OWN_QUERIES}/{name}": ANYTHING.model_copy(update={"signals": {name: query}})
            for name, query in self._settings.queries.items()
        }
        signals: list[Signal] = []
        jobs: list[tuple[float, int]] = []
        for name, profile in {**own, **self._profiles, **applications}.items():
            family = OWN_QUERIES if name in own else name
            found = templates(profile, metrics, labels)
            found = {
                key: text for key, text in found.items() if name in own or not self._excluded(family, key)
            }
            census = self._first_census(list(found.values()), at)
            if not found or (census is not None and not census.series and name not in own):
                continue
            census = census or Census()
            jobs += census.jobs
            interval = census.interval or _SAFE_INTERVAL
            only = self._confinement(profile, census)
            signals += [
                Signal(family, profile, key, text, interval, only, profile.changes.get(key))
                for key, text in found.items()
            ]
        step = _weighted_median(jobs)
        # VictoriaMetrics repeats older values in place of its newest 30 s.
        delay = 30.0 if self._victoria else min(step, 5.0)
        return Offer(tuple(signals), metrics, step, delay, left_out)

    def _applications(self, metrics: frozenset[str], at: float) -> tuple[dict[str, Profile], tuple[str, ...]]:
        taken = set()
        for profile in self._profiles.values():
            taken |= {first_selector(template)[0] for template in profile.signals.values()}
            if requests := profile.requests:
                taken |= {requests.total or "", requests.failed or "", f"{requests.duration}_count"}
        families = [
            each for each in conventions.find_families(metrics, taken) if not self._excluded(each.stem)
        ]
        # Those already read stay, or a new metric would end another's series.
        families.sort(key=lambda family: select(family.metric) not in self._censuses)
        profiles, left_out = {}, [family.metric for family in families[MAX_APPLICATION_FAMILIES:]]
        for family in families[:MAX_APPLICATION_FAMILIES]:
            census = self._census(select(family.metric), at) or Census()
            if census.series > MAX_APPLICATION_SERIES:
                left_out.append(family.metric)
            elif census.series:
                profiles[family.metric] = conventions.profile_for(family, census.labels)
                # Its templates start with this selector or a sibling, which need not be measured again.
                for template in templates(profiles[family.metric], metrics, census.labels).values():
                    self._censuses.setdefault(first_selector(template)[1], (at, census))
        return profiles, tuple(left_out)

    def _first_census(self, found: list[str], at: float) -> Census | None:
        selector = first_selector(found[0])[1] if found else ""
        return self._census(selector, at) if selector else None

    def _census(self, selector: str, at: float) -> Census | None:
        """None if it cannot be taken, which should not cost the family its signals."""
        known = self._censuses.get(selector)
        if known and known[1].jobs:
            return known[1]
        try:
            census = take_census(self._client, selector, at)
        except SourceError:
            self._client.is_victoria_metrics()  # raises if the whole server is gone
            return None
        self._censuses[selector] = (at, census)
        return census

    def _excluded(self, family: str, signal: str = "") -> bool:
        names = (family, f"{family}_total", f"{family}/{signal}")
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
