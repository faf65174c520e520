"""Notices that a job is scraped less often than planned, which leaves its queries' ranges too short.

The sign is a job that loses series from one row to the next. That costs no query to see. A fault looks the
same, so the job is then checked, at growing intervals, until its scrapes show which of the two it is.
"""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from connectors.context import Gap
from connectors.errors import SourceError
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.matrix import Grid, Matrix, labels_of
from connectors.prometheus.discovery.sampling import RECENT, JobKey, job_of, rounded, sample_times
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.profiles.spelling import Spelling
from connectors.prometheus.profiles.templates import divisors_of, selectors_of

_MIN_LOST_SHARE = 0.1  # of a job's series in one signal; fewer come and go all the time
_SLOWER = 1.5  # up to this many times the planned interval, a rate's range still holds two samples
_PAUSE_SHARE = 0.25  # the pause between two checks, as a share of the time since the loss


@dataclass
class _Loss:
    since: float  # the first row that lacks series
    interval: float  # as planned
    signal: Signal
    next_check: float = -math.inf
    asked_for_targets: bool = False


class Slowdowns:
    """Finds the longer intervals, and remembers which rows were read with the old ones. It is thread-safe."""

    def __init__(self, client: Client, replan: Callable[[Mapping[JobKey, float], float], None]) -> None:
        """`replan` is given the new intervals, and the time at which they were found."""
        self._client, self._replan = client, replan
        self._lock = threading.Lock()
        self._losses: dict[JobKey, _Loss] = {}
        self._missed_since: dict[float, float] = {}  # by the step of each window that has yet to be told
        self._steps: set[float] = set()

    def check(self, results: Mapping[Signal, Matrix], grid: Grid, at: float) -> bool:
        """Return whether the plan was changed, so that these newest rows must be read again."""
        with self._lock:
            self._steps.add(grid.step)
            for job, loss in _losses(results, grid, at - RECENT):
                known = self._losses.setdefault(job, loss)
                known.since = min(known.since, loss.since)
            self._losses = {job: one for job, one in self._losses.items() if abs(at - one.since) <= RECENT}
            due = {job: loss for job, loss in self._losses.items() if loss.next_check <= at}
            for loss in due.values():
                loss.next_check = at + _PAUSE_SHARE * (at - loss.since)
        if not due:
            return False
        intervals = self._intervals(due, at)
        slower = {job: new for job, new in intervals.items() if new > _SLOWER * due[job].interval}
        if slower:
            self._replan(slower, at)
        with self._lock:
            for job in intervals:
                self._losses.pop(job, None)
            for job, new in slower.items():
                first = due[job].since - new  # a few of its targets may have lost rows earlier
                for step in self._steps:
                    self._missed_since[step] = min(first, self._missed_since.get(step, first))
        return bool(slower)

    def missed(self, grid: Grid) -> list[Gap]:
        """Return, once for each step, the rows before `grid` that were read with too short ranges."""
        since = self._missed_since.pop(grid.step, math.inf)
        reason = "The scrape interval grew, and these rows have yet to be read again."
        return [Gap(since, grid.start, reason)] if since < grid.start else []

    def _intervals(self, losses: Mapping[JobKey, _Loss], at: float) -> dict[JobKey, float]:
        """Return the present interval of each job for which it is clear."""
        intervals, overdue = {}, {}
        # `up` also has a sample for a failed scrape. Pushed series have no `up`.
        scraped = self._sample_times(losses, lambda _: ["up"], at)
        pushed = {job: loss for job, loss in losses.items() if job not in scraped}
        for job, times in (scraped | self._sample_times(pushed, _own_selectors, at)).items():
            loss, spacings = losses[job], np.diff(times[-3:])
            longest = _SLOWER * loss.interval
            if len(spacings) == 2 and spacings.min() > longest:  # one long pause may be a restart
                intervals[job] = rounded(float(spacings[-1]))
            elif max(at - times[-1], spacings.max(initial=0)) > longest:
                overdue[job] = loss
            elif at - loss.since > 2 * loss.interval:  # until then, the change may not have reached all
                intervals[job] = loss.interval
        # Until its next samples, a slower job looks like one that has gone. Only the server can tell.
        return intervals | self._listed_intervals({job: overdue[job] for job in scraped if job in overdue})

    def _listed_intervals(self, losses: Mapping[JobKey, _Loss]) -> dict[JobKey, float]:
        """Return the longer intervals in the server's list of targets. A loss asks for it only once."""
        if all(loss.asked_for_targets for loss in losses.values()):
            return {}
        for loss in losses.values():
            loss.asked_for_targets = True
        try:
            listed = self._client.scrape_intervals()
        except SourceError:  # a store that does not scrape has no such list
            return {}
        return {
            (label, name): listed[name]
            for (label, name), loss in losses.items()
            if listed.get(name, 0) > _SLOWER * loss.interval
        }

    def _sample_times(
        self, losses: Mapping[JobKey, _Loss], candidates: Callable[[Signal], list[str]], at: float
    ) -> dict[JobKey, list[float]]:
        """Return each job's recent sample times, from the first of its candidate selectors that has any."""
        selectors: dict[tuple[str, Spelling], list[JobKey]] = defaultdict(list)
        for job, loss in losses.items():
            for selector in candidates(loss.signal):
                selectors[selector, loss.signal.spelling].append(job)
        times: dict[JobKey, list[float]] = {}
        with suppress(SourceError):  # the rows that were read are still of use
            for (selector, spelling), jobs in selectors.items():
                if unknown := [job for job in jobs if job not in times]:
                    times |= sample_times(self._client, selector, unknown, spelling, at)
        return times


def _own_selectors(signal: Signal) -> list[str]:
    metrics = selectors_of(signal.template)
    return [
        selector for selector, metric in metrics.items() if metric != "up" and signal.spelling.has(metric)
    ]


def _losses(results: Mapping[Signal, Matrix], grid: Grid, first: float) -> Iterator[tuple[JobKey, _Loss]]:
    """Yield the jobs that lose a good part of a signal's series after the time `first`."""
    times = grid.times()
    recent = slice(int(times.searchsorted(first)), None)
    for signal, matrix in results.items():
        # A ratio or a quantile has no value whenever there are no requests.
        if signal.event or signal.meaning.percentile or divisors_of(signal.template):
            continue
        missing = np.isnan(matrix.values[:, recent])
        if not (stops := missing[:, 1:] > missing[:, :-1]).any():
            continue
        since = float(times[recent][1 + stops.any(axis=0).argmax()])
        lost = Counter(job_of(labels_of(matrix.keys[row])) for row in np.flatnonzero(stops.any(axis=1)))
        keys = b"".join(matrix.keys)
        for job in signal.jobs:
            if job.label not in signal.grouping:
                is_hit = lost.total() >= _MIN_LOST_SHARE * len(matrix.keys)
            else:  # counting in the text spares parsing every series' labels
                count, label = lost[job.key], f'"{job.label}":"{job.name}"'.encode()
                is_hit = count > 0 and count >= _MIN_LOST_SHARE * keys.count(label)
            if is_hit:
                yield job.key, _Loss(since, job.cadence.interval, signal)
