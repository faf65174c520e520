"""The connector: the catalog says what to ask, the reader asks, and the answers become named columns."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from connectors.alerts import Firing, FiringAlert
from connectors.context import Gap
from connectors.errors import InputError, SourceError
from connectors.leads import Lead, SearchRequest, SearchResult
from connectors.prometheus.alerts import firings
from connectors.prometheus.alerts.description import Whose, to_batch
from connectors.prometheus.alerts.finder import Finder
from connectors.prometheus.alerts.rule_survey import survey_rules
from connectors.prometheus.alerts.rules import RuleBook
from connectors.prometheus.alerts.scope import Owner, owner_of, scope_of
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.matrix import Grid, Matrix
from connectors.prometheus.discovery.catalog import ANYTHING, OFFER_SPAN, Catalog, Offer
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.fetching.batches import Columns
from connectors.prometheus.fetching.reader import Reader
from connectors.prometheus.naming.directory import Address, Directory
from connectors.prometheus.naming.ownership import Ownership, read_ownership
from connectors.prometheus.search.searcher import Searcher
from connectors.prometheus.settings import PrometheusSettings
from connectors.prometheus.survey import describe
from connectors.protocol import Batch
from connectors.survey import RuleRequest, RuleSurvey, SourceSurvey

MAX_ROWS = 200_000
_SPARE_ENTRIES = 1000
_OWNERSHIP_AGE = 300.0
_GUESS_AGE = 30.0  # kube-state-metrics may learn of a pod a scrape later than cAdvisor


class Prometheus:
    """Threads may share it. `clock` gives the present, which in a replay lies in the past."""

    def __init__(self, settings: PrometheusSettings, clock: Callable[[], float] = time.time) -> None:
        self.settings, self._clock = settings, clock
        self._client = Client(settings)
        self.session = self._client.session  # counts requests and bytes
        # Two, so that a question about the past neither evicts the present's offer nor holds it up.
        self._present, self._past = (Catalog(self._client, settings, clock) for _ in range(2))
        self._reader = Reader(self._client, settings)
        self._searcher = Searcher(settings)
        self._rules = RuleBook([self._client, *map(Client, settings.rule_servers)], clock)
        self._last_fetch = 0.0, 0.0, 0.0  # start, end, and the time of its offer
        self._lock = threading.Lock()  # for what follows; never held while waiting for the server
        self._columns = Columns(Directory(settings.cluster), settings.address)
        self._owners_read = -math.inf
        self._asked_about: set[Address] = set()
        self._living = 0  # entries that the directory needed when it was last built afresh

    @property
    def delay(self) -> float:
        """Seconds after its time from which a row is read; 0 before the first contact."""
        offer = self._present.latest or self._past.latest
        return offer.delay if offer else 0.0

    def step(self) -> float:
        return self._offer(self._clock()).step

    def fetch(self, start: float, end: float, step: float) -> Batch:
        """Rows lie on multiples of `step`, and end with the last one that has a sample."""
        return self._fetch(start, end, step)[0]

    def alerting_series(
        self, labels: Mapping[str, str], expression: str | None, start: float, end: float, step: float
    ) -> Batch | None:
        finder, whose = self._finder(start, end, step)
        found = finder.behind(labels, expression) if finder.grid.size else None
        return to_batch([found], labels, finder, whose, self.settings.address) if found else None

    def evaluate(self, query: str, start: float, end: float, step: float) -> Batch | None:
        finder, whose = self._finder(start, end, step)
        found = finder.of_query(query) if finder.grid.size else []
        return to_batch(found, None, finder, whose, self.settings.address) if found else None

    def firings(self, start: float, end: float, step: float, name: str | None) -> list[Firing]:
        grid = self._finder(start, end, step)[0].grid
        return firings.firings(self._client, grid, name) if grid.size else []

    def search(self, search: SearchRequest, source: int) -> SearchResult:
        """`source` is this one's number among the servers."""
        offer = self._offer(min(search.end, self._clock()))
        return self._searcher.search(
            search, source, offer, partial(self._whose, offer, "up"), self._is_exporter
        )

    def read_leads(self, leads: Sequence[Lead], start: float, end: float, step: float) -> Batch:
        offer = self._offer(min(end, self._clock()))
        return self._searcher.read(leads, offer, Grid.within(start, end, step))

    def scope(self, labels: Mapping[str, str]) -> dict[str, str]:
        with self._lock:
            return scope_of(labels, self._columns.directory)

    def firing_alerts(self, at: float | None) -> list[FiringAlert]:
        return firings.firing_alerts(self._client, self._clock() if at is None else at)

    def survey(self) -> SourceSurvey:
        return describe(self.settings, self._client, self._offer(self._clock()), self._fetch)

    def survey_rules(self, request: RuleRequest) -> RuleSurvey:
        offer = self._offer(self._clock())
        return survey_rules(self.settings, offer, partial(self._whose, offer), self._clock(), request)

    def _offer(self, at: float) -> Offer:
        if self._clock() - at <= OFFER_SPAN:
            return self._present.offer(at)
        self._past.latest = self._past.latest or self._present.latest  # in case the names cannot be listed
        return self._past.offer(at)

    def _finder(self, start: float, end: float, step: float) -> tuple[Finder, Whose]:
        offer = self._offer(min(end, self._clock()))
        return Finder(self._client, self._rules, self._grid(offer, start, end, step)), partial(
            self._whose, offer
        )

    def _whose(self, offer: Offer, metric: str, labels: Mapping[str, str]) -> Owner:
        with self._lock:
            return owner_of(metric, labels, self._columns, offer.signals)

    def _is_exporter(self, target: Mapping[str, str]) -> bool:
        with self._lock:
            directory = self._columns.directory
            return directory.is_exporter(directory.clues(target, ANYTHING.roles))

    def _fetch(self, start: float, end: float, step: float) -> tuple[Batch, dict[Signal, Matrix]]:
        offer = self._offer(self._as_of(start, end))
        grid = self._grid(offer, start, end, step)
        results, gaps = self._reader.read(offer.signals, grid) if grid.size else ({}, [])
        if self._learn(results, offer):
            try:
                ownership = read_ownership(self._client, offer.metrics, grid.start, grid.end)
            except SourceError as error:
                reason = f"Pods are grouped by their names alone, because {error}"
                gaps.append(Gap(grid.start, grid.end, reason, ("kube_pod_owner",)))
            else:
                self._teach(ownership, results, offer)
        with self._lock:
            return self._columns.batch(results, offer, grid, gaps), results

    def _as_of(self, start: float, end: float) -> float:
        """A window that is read backwards in pieces gets the signals that one fetch of it would."""
        first, last, at = self._last_fetch
        if not start < first <= end < last:
            at = min(end, self._clock())
        self._last_fetch = start, end, at
        return at

    def _learn(self, results: dict[Signal, Matrix], offer: Offer) -> bool:
        """Whether it is time to ask who owns the pods."""
        with self._lock:
            self._columns.directory.use(offer.clusters)
            self._columns.learn(results)
            guessed, age = self._columns.directory.guessed, abs(self._clock() - self._owners_read)
            overdue = age > (_GUESS_AGE if guessed else _OWNERSHIP_AGE)
            return bool(results) and (overdue or not guessed <= self._asked_about)

    def _teach(self, ownership: Ownership, results: dict[Signal, Matrix], offer: Offer) -> None:
        with self._lock:
            # Pods come and go for ever. Starting afresh now and then keeps only those that live.
            afresh = self._columns.directory.size() > _SPARE_ENTRIES + 2 * self._living
            if afresh:
                self._columns.use(Directory(self.settings.cluster))
            directory = self._columns.directory
            directory.use(offer.clusters)
            ownership.teach(directory)
            self._columns.learn(results)
            self._owners_read, self._asked_about = self._clock(), set(directory.guessed)
            self._living = directory.size() if afresh else self._living

    def _grid(self, offer: Offer, start: float, end: float, step: float) -> Grid:
        """Stops short of now: asked about the future, a server repeats the last value as if it were new."""
        if not step >= 0.001:
            raise InputError(f"a step of {step:g} s is too short. Use the scrape interval or more.")
        grid = Grid.within(start, min(end, self._clock() - offer.delay), step)
        if grid.size > MAX_ROWS:
            raise InputError(
                f"{grid.size:,} rows are more than {MAX_ROWS:,}. Shorten the window or lengthen the step."
            )
        return grid
