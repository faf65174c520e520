"""The connector. The planner says what to query, the reader queries it, and the builder makes a batch."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from connectors.alerts import Firing, FiringAlert
from connectors.context import Context, Gap
from connectors.entity_names import Address
from connectors.errors import InputError, SourceError
from connectors.leads import Lead, SearchRequest, SearchResult
from connectors.prometheus.alerts import firings
from connectors.prometheus.alerts.description import FindOwner, to_batch
from connectors.prometheus.alerts.finder import Finder
from connectors.prometheus.alerts.rule_survey import survey_rules
from connectors.prometheus.alerts.rules import RuleLookup
from connectors.prometheus.alerts.scope import ResolvedOwner, resolve_owner, scope_of
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.matrix import Grid, Matrix
from connectors.prometheus.discovery.planner import ANY_QUERY, DEFAULT_DELAY, PLAN_SPAN, Planner, QueryPlan
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.discovery.slowdown import Slowdowns
from connectors.prometheus.fetching.batches import BatchBuilder
from connectors.prometheus.fetching.reader import Reader
from connectors.prometheus.naming.directory import Directory
from connectors.prometheus.naming.ownership import Ownership, read_ownership
from connectors.prometheus.search.searcher import Searcher
from connectors.prometheus.settings import PrometheusSettings
from connectors.prometheus.snapshot import Snapshot, decode, encode
from connectors.prometheus.survey import describe
from connectors.protocol import Batch
from connectors.survey import RuleRequest, RuleSurvey, SourceSurvey

MAX_ROWS = 200_000
_SPARE_ENTRIES = 1000
_OWNERSHIP_AGE = 300.0
_GUESS_AGE = 30.0  # kube-state-metrics may learn of a pod a scrape later than cAdvisor
_SNAPSHOT_AGE = 900.0  # an older snapshot says too little of how many series there are


class Prometheus:
    """A `Connector` for one server. It is thread-safe.

    `clock` gives the current time, which in a replay lies in the past. `Sources` documents the methods.
    """

    def __init__(self, settings: PrometheusSettings, clock: Callable[[], float] = time.time) -> None:
        self.settings, self._clock = settings, clock
        self._client = Client(settings)
        self.session = self._client.session  # counts requests and bytes
        self._searcher = Searcher(settings)
        self._rules = RuleLookup([self._client, *map(Client, settings.rule_servers)], clock)
        self._last_fetch = 0.0, 0.0, 0.0  # its start, its end, and the time of its plan
        self._lock = threading.Lock()  # never held while waiting for the server
        self.forget()

    def forget(self) -> None:
        settings = self.settings
        # A fetch of the past has its own planner, so that it neither replaces nor delays the present's plan.
        self._present, self._past = (Planner(self._client, settings, self._clock) for _ in range(2))
        self._reader = Reader(self._client, settings)
        self._slowdowns = Slowdowns(self._client, self._present.slow_down)
        self._outdated: QueryPlan | None = None  # the last plan whose ranges proved too short
        with self._lock:  # it guards these fields
            self._builder = BatchBuilder(Directory(settings.cluster or ""), settings.address)
            self._owners_read = -math.inf
            self._asked_about: set[Address] = set()
            self._live_entries = 0  # the directory's size when it was last rebuilt

    @property
    def delay(self) -> float:
        """How many seconds old a row must be before it is read. It is 0 until the first contact."""
        plan = self._present.latest or self._past.latest
        return plan.delay if plan else 0.0

    def step(self) -> float:
        return self._plan(self._clock()).step

    def fetch(self, start: float, end: float, step: float) -> Batch:
        """Return rows at the multiples of `step`, up to the last one that has a sample."""
        return self._fetch(start, end, step, check_pace=True)[0]

    def alerting_series(
        self, labels: Mapping[str, str], expression: str | None, start: float, end: float, step: float
    ) -> Batch | None:
        finder, find_owner = self._finder(start, end, step)
        found = finder.of_alert(labels, expression) if finder.grid.size else None
        return to_batch([found], labels, finder, find_owner, self.settings.address) if found else None

    def evaluate(self, query: str, start: float, end: float, step: float) -> Batch | None:
        finder, find_owner = self._finder(start, end, step)
        found = finder.of_query(query) if finder.grid.size else []
        return to_batch(found, None, finder, find_owner, self.settings.address) if found else None

    def firings(self, start: float, end: float, step: float, name: str | None) -> list[Firing]:
        grid = self._finder(start, end, step)[0].grid
        return firings.firings(self._client, grid, name) if grid.size else []

    def search(self, search: SearchRequest, source: int) -> SearchResult:
        """`source` is this server's position among all, which the leads record."""
        plan = self._plan(min(search.end, self._clock()))
        return self._searcher.search(
            search, source, plan, partial(self._find_owner, plan, "up"), self._is_exporter
        )

    def read_leads(self, leads: Sequence[Lead], start: float, end: float, step: float) -> Batch:
        plan = self._plan(min(end, self._clock()))
        return self._searcher.read(leads, plan, Grid.within(start, end, step))

    def scope(self, labels: Mapping[str, str]) -> dict[str, str]:
        with self._lock:
            return scope_of(labels, self._builder.directory)

    def firing_alerts(self, at: float | None) -> list[FiringAlert]:
        return firings.firing_alerts(self._client, self._clock() if at is None else at)

    def survey(self) -> SourceSurvey:
        return describe(self.settings, self._client, self._plan(self._clock()), self._fetch)

    def survey_rules(self, request: RuleRequest) -> RuleSurvey:
        plan = self._plan(self._clock())
        return survey_rules(self.settings, plan, partial(self._find_owner, plan), self._clock(), request)

    def snapshot(self, context: Context) -> bytes:
        with self._lock:
            snapshot = Snapshot(
                self._clock(),
                self._present.snapshot(),
                self._reader.snapshot(),
                self._builder.snapshot(context),
                self._owners_read,
                self._asked_about,
                self._live_entries,
            )
            return encode(snapshot, self._present.profiles)

    def restore(self, encoded: bytes, context: Context) -> bool:
        if (snapshot := decode(encoded, self._present.profiles)) is None:
            return False
        if 0 <= self._clock() - snapshot.time < _SNAPSHOT_AGE:
            self._present.restore(snapshot.planner)
            self._reader.restore(snapshot.sizes)
        with self._lock:
            self._builder.restore(snapshot.builder, context)
            self._owners_read, self._asked_about = snapshot.owners_read, snapshot.asked_about
            self._live_entries = snapshot.live_entries
        return True

    def _plan(self, at: float) -> QueryPlan:
        if self._clock() - at <= PLAN_SPAN:
            return self._present.plan(at)
        return self._past.plan(at, fallback=self._present.latest)

    def _finder(self, start: float, end: float, step: float) -> tuple[Finder, FindOwner]:
        plan = self._plan(min(end, self._clock()))
        finder = Finder(self._client, self._rules, self._grid(plan, start, end, step))
        return finder, partial(self._find_owner, plan)

    def _find_owner(self, plan: QueryPlan, metric: str, labels: Mapping[str, str]) -> ResolvedOwner:
        with self._lock:
            return resolve_owner(metric, labels, self._builder.directory, plan.signals)

    def _is_exporter(self, target: Mapping[str, str]) -> bool:
        with self._lock:
            directory = self._builder.directory
            return directory.is_exporter(directory.attributes(target, ANY_QUERY.roles))

    def _fetch(
        self, start: float, end: float, step: float, check_pace: bool = False
    ) -> tuple[Batch, dict[Signal, Matrix]]:
        """A survey must not `check_pace`, since missed rows are reported only once."""
        plan = self._plan(self._as_of(start, end))
        grid = self._grid(plan, start, end, step)
        is_newest = self._clock() - plan.delay - grid.end < 2 * step + DEFAULT_DELAY
        results, gaps = self._reader.read(plan.signals, grid) if grid.size else ({}, [])
        if results and is_newest and check_pace:
            if self._slowdowns.check(results, grid, self._clock() - plan.delay):
                self._outdated, plan = plan, self._plan(self._clock())
                results, gaps = self._reader.read(plan.signals, grid)
            if plan is not self._outdated:  # planning may fail, and the old plan would miss the rows again
                gaps += self._slowdowns.missed(grid)
        if self._learn(results, plan):
            try:
                ownership = read_ownership(self._client, plan.metrics, grid.start, grid.end)
            except SourceError as error:
                reason = f"Pods are grouped by their names alone, because {error}"
                gaps.append(Gap(grid.start, grid.end, reason, ("kube_pod_owner",)))
            else:
                self._record_ownership(ownership, results, plan)
        with self._lock:
            return self._builder.batch(results, plan, grid, gaps), results

    def _as_of(self, start: float, end: float) -> float:
        """Return the time to plan a fetch for.

        A window that is read backwards in pieces keeps the time of its first piece, so that it gets the same
        signals as a single fetch would.
        """
        first, last, at = self._last_fetch
        if not start < first <= end < last:
            at = min(end, self._clock())
        self._last_fetch = start, end, at
        return at

    def _learn(self, results: dict[Signal, Matrix], plan: QueryPlan) -> bool:
        """Show the directory the new series. Return whether it is time to ask who owns the pods."""
        with self._lock:
            self._builder.directory.use(plan.clusters)
            self._builder.namer.learn(results)
            guessed, age = self._builder.directory.guessed, abs(self._clock() - self._owners_read)
            overdue = age > (_GUESS_AGE if guessed else _OWNERSHIP_AGE)
            return bool(results) and (overdue or not guessed <= self._asked_about)

    def _record_ownership(self, ownership: Ownership, results: dict[Signal, Matrix], plan: QueryPlan) -> None:
        with self._lock:
            # Pods keep coming and going, so the directory is rebuilt now and then with only the live ones.
            rebuild = self._builder.directory.size() > _SPARE_ENTRIES + 2 * self._live_entries
            if rebuild:
                self._builder.use(Directory(self.settings.cluster or ""))
            directory = self._builder.directory
            directory.use(plan.clusters)
            ownership.record_in(directory)
            self._builder.namer.learn(results)
            self._owners_read, self._asked_about = self._clock(), set(directory.guessed)
            self._live_entries = directory.size() if rebuild else self._live_entries

    def _grid(self, plan: QueryPlan, start: float, end: float, step: float) -> Grid:
        """Return the times to fetch.

        They stop short of now, since a server repeats the last value beyond it.
        """
        if not step >= 0.001:
            raise InputError(f"a step of {step:g} s is too short. Use the scrape interval or more.")
        grid = Grid.within(start, min(end, self._clock() - plan.delay), step)
        if grid.size > MAX_ROWS:
            raise InputError(
                f"{grid.size:,} rows are more than {MAX_ROWS:,}. Shorten the window or lengthen the step."
            )
        return grid
