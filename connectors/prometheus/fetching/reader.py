"""Run the queries of one fetch, within the series budget. A query that fails costs only its own signal."""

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
class _Run:
    deadline: float
    rows: int
    troubles: dict[str, list[Signal]] = field(default_factory=lambda: defaultdict(list))  # by reason
    stopped: str | None = None  # why no further query is sent


@dataclass(frozen=True)
class _Rest:
    """A signal that timed out is not asked for, or it would hold up every refresh and every alert."""

    seconds: float = 0.0
    until: float = 0.0
    reason: str = ""


class Reader:
    def __init__(self, client: Client, settings: PrometheusSettings) -> None:
        self._client, self._settings = client, settings
        self._sizes: dict[str, tuple[float, int]] = {}  # when a signal's series were counted, and how many
        self._resting: dict[str, _Rest] = {}
        self._patience = 10 * settings.timeout  # for a whole fetch

    def read(self, signals: Sequence[Signal], grid: Grid) -> tuple[dict[Signal, Matrix], list[Gap]]:
        run = _Run(time.monotonic() + self._patience, grid.size)
        stale = time.monotonic() - _SIZE_AGE
        uncounted = [
            each for each in signals if not each.event and self._sizes.get(each.key, (stale,))[0] <= stale
        ]
        self._each(uncounted, lambda signal: self._count(signal, grid), run)
        failed = {signal for troubled in run.troubles.values() for signal in troubled}
        affordable = self._afford([signal for signal in signals if signal not in failed], run)
        results = self._each(affordable, lambda signal: self._range(signal, grid), run)
        for signal in results:
            self._resting.pop(signal.key, None)
        if run.troubles and not results:
            raise SourceError(run.stopped or next(iter(run.troubles)))
        results = {signal: results[signal] for signal in self._afford(list(results), run)}
        for signal, matrix in results.items():
            for warning in matrix.warnings:
                run.troubles[f"{self._settings.address} answered only in part: {warning}."].append(signal)
        gaps = [
            Gap(grid.start, grid.end, reason, tuple(sorted({signal.name for signal in troubled})))
            for reason, troubled in run.troubles.items()
        ]
        return results, gaps

    def _count(self, signal: Signal, grid: Grid) -> None:
        self._sizes[signal.key] = time.monotonic(), self._client.count(signal.query(grid.step), grid.end)

    def _range(self, signal: Signal, grid: Grid) -> Matrix:
        if signal.event and signal.event.versions:
            # What ran before is dear to ask, and matters only once something has appeared.
            trigger = replace(signal, template=appearances(signal.event.query, ", ".join(signal.grouping)))
            if not (appeared := self._client.range(trigger.query(grid.step), grid)).keys:
                return appeared
        matrix = self._client.range(signal.query(grid.step), grid, self._size(signal))
        if not signal.event:
            self._sizes[signal.key] = time.monotonic(), len(matrix.keys)
        return matrix

    def _size(self, signal: Signal) -> int:
        return self._sizes.get(signal.key, (0, 0))[1]

    def _afford(self, signals: list[Signal], run: _Run) -> list[Signal]:
        """Every family's first signal comes before any family's second."""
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
            run.troubles[reason] += dropped
        return [signal for signal in signals if signal not in dropped]

    def _each(self, signals: list[Signal], ask: Callable[[Signal], T], run: _Run) -> dict[Signal, T]:
        def attempt(signal: Signal) -> T | SourceError:
            if time.monotonic() > run.deadline:
                run.stopped = (
                    f"{self._settings.address} is too slow to read in full. Read less with namespaces."
                )
            rest = self._resting.get(signal.key, _Rest())
            if run.stopped or time.monotonic() < rest.until:
                return SourceError(run.stopped or rest.reason)
            try:
                return ask(signal)
            except SourceError as error:
                if not isinstance(error, Refused) and not self._client.is_alive():
                    run.stopped = str(error)
                elif isinstance(error, TooSlow) and run.rows <= _FEW_ROWS:
                    # Briefly at first, since it may have been a hiccup.
                    seconds = min(4 * rest.seconds or self._settings.timeout / 2, self._patience)
                    self._resting[signal.key] = _Rest(seconds, time.monotonic() + seconds, str(error))
                return error

        with ThreadPoolExecutor(CONNECTIONS) as pool:
            outcomes = dict(zip(signals, pool.map(attempt, signals), strict=True))
        for signal, outcome in outcomes.items():
            if isinstance(outcome, SourceError):
                run.troubles[str(outcome)].append(signal)
        return {
            signal: outcome for signal, outcome in outcomes.items() if not isinstance(outcome, SourceError)
        }
