"""Runs the queries of one fetch, within the budget of series. A failed query loses only its own signal."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import TypeVar

from connectors.context import Gap
from connectors.errors import SourceError
from connectors.http.errors import Refused, TooSlow
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.matrix import Grid, Matrix
from connectors.prometheus.api.session import CONNECTIONS
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.profiles.expansion import appearances
from connectors.prometheus.settings import PrometheusSettings

T = TypeVar("T")

_SIZE_AGE = 600.0
_FEW_ROWS = 20


@dataclass
class _Fetch:
    deadline: float
    rows: int
    failures: dict[str, list[Signal]] = field(default_factory=lambda: defaultdict(list))  # by reason
    stopped: str | None = None  # why no further query is sent


@dataclass(frozen=True)
class _Backoff:
    """A signal that timed out is skipped for a while, or it would delay every refresh and every alert."""

    seconds: float = 0.0
    until: float = 0.0
    reason: str = ""


class Reader:
    def __init__(self, client: Client, settings: PrometheusSettings) -> None:
        self._client, self._settings = client, settings
        self._sizes: dict[str, tuple[float, int]] = {}  # when a signal's series were counted, and how many
        self._backoffs: dict[str, _Backoff] = {}
        self._fetch_timeout = 10 * settings.timeout

    def read(self, signals: Sequence[Signal], grid: Grid) -> tuple[dict[Signal, Matrix], list[Gap]]:
        """Return the result of each signal, and a gap for each failure.

        Raise SourceError if nothing was read.
        """
        fetch = _Fetch(time.monotonic() + self._fetch_timeout, grid.size)
        stale = time.monotonic() - _SIZE_AGE
        uncounted = [
            each for each in signals if not each.event and self._sizes.get(each.key, (stale,))[0] <= stale
        ]
        self._run_all(uncounted, lambda signal: self._count(signal, grid), fetch)
        failed = {signal for affected in fetch.failures.values() for signal in affected}
        affordable = self._within_budget([signal for signal in signals if signal not in failed], fetch)
        results = self._run_all(affordable, lambda signal: self._range(signal, grid), fetch)
        for signal in results:
            self._backoffs.pop(signal.key, None)
        if fetch.failures and not results:
            raise SourceError(fetch.stopped or next(iter(fetch.failures)))
        results = {signal: results[signal] for signal in self._within_budget(list(results), fetch)}
        for signal, matrix in results.items():
            for warning in matrix.warnings:
                fetch.failures[f"{self._settings.address} answered only in part: {warning}."].append(signal)
        gaps = [
            Gap(grid.start, grid.end, reason, tuple(sorted({signal.name for signal in affected})))
            for reason, affected in fetch.failures.items()
        ]
        return results, gaps

    def snapshot(self) -> dict[str, int]:
        """Return the number of series of each signal."""
        return {key: size for key, (_, size) in self._sizes.copy().items()}

    def restore(self, sizes: dict[str, int]) -> None:
        self._sizes = {key: (time.monotonic(), size) for key, size in sizes.items()}

    def _count(self, signal: Signal, grid: Grid) -> None:
        self._sizes[signal.key] = time.monotonic(), self._client.count(signal.query(grid.step), grid.end)

    def _range(self, signal: Signal, grid: Grid) -> Matrix:
        if signal.event and signal.event.versions:
            # The query for earlier versions is expensive, and matters only once a new one has appeared.
            trigger = replace(signal, template=appearances(signal.event.query, ", ".join(signal.grouping)))
            if not (appeared := self._client.range(trigger.query(grid.step), grid)).keys:
                return appeared
        matrix = self._client.range(signal.query(grid.step), grid, self._size(signal))
        if not signal.event:
            self._sizes[signal.key] = time.monotonic(), len(matrix.keys)
        return matrix

    def _size(self, signal: Signal) -> int:
        return self._sizes.get(signal.key, (0, 0))[1]

    def _within_budget(self, signals: list[Signal], fetch: _Fetch) -> list[Signal]:
        """Drop signals to stay within `max_series`.

        Every family's first signal comes before any family's second.
        """
        seen: Counter[str] = Counter()
        turn = {}
        for signal in signals:
            turn[signal] = 0 if "*" in signal.profile.keep else seen[signal.family]
            seen[signal.family] += 1
        budget, dropped = self._settings.max_series, []
        for signal in sorted(signals, key=turn.__getitem__):
            if self._size(signal) <= budget:
                budget -= self._size(signal)
            else:
                dropped.append(signal)
        if dropped:
            reason = (
                f"{self._settings.address} has more than max_series ({self._settings.max_series:,}) series. "
                "Raise it, or read less with namespaces or exclude."
            )
            fetch.failures[reason] += dropped
        return [signal for signal in signals if signal not in dropped]

    def _run_all(self, signals: list[Signal], ask: Callable[[Signal], T], fetch: _Fetch) -> dict[Signal, T]:
        def attempt(signal: Signal) -> T | SourceError:
            if time.monotonic() > fetch.deadline:
                fetch.stopped = (
                    f"{self._settings.address} is too slow to read in full. Read less with namespaces."
                )
            backoff = self._backoffs.get(signal.key, _Backoff())
            if fetch.stopped or time.monotonic() < backoff.until:
                return SourceError(fetch.stopped or backoff.reason)
            try:
                return ask(signal)
            except SourceError as error:
                if not isinstance(error, Refused) and not self._client.is_alive():
                    fetch.stopped = str(error)
                elif isinstance(error, TooSlow) and fetch.rows <= _FEW_ROWS:
                    # The first pause is short, since one timeout may be chance.
                    seconds = min(4 * backoff.seconds or self._settings.timeout / 2, self._fetch_timeout)
                    self._backoffs[signal.key] = _Backoff(seconds, time.monotonic() + seconds, str(error))
                return error

        with ThreadPoolExecutor(CONNECTIONS) as pool:
            outcomes = dict(zip(signals, pool.map(attempt, signals), strict=True))
        for signal, outcome in outcomes.items():
            if isinstance(outcome, SourceError):
                fetch.failures[str(outcome)].append(signal)
        return {
            signal: outcome for signal, outcome in outcomes.items() if not isinstance(outcome, SourceError)
        }
