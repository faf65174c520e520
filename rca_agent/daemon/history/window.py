"""The rolling window: recent history in memory, kept current by fetching only what is new."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from connectors.context import Context, Gap
from connectors.errors import SourceError
from connectors.protocol import Batch, Connector
from rca_agent.config.daemon import DaemonSettings
from rca_agent.daemon.history.budget import Admission, series_limit
from rca_agent.daemon.history.freshness import Freshness

_OVERLAP_ROWS = 2  # fetched again, since a scrape that was under way changes them
_FIRST_ROWS = 16  # fetched first, to see how many series there are before asking for all of their history
_WAIT_SECONDS = 10  # for another thread's fetch
_MEND_TRIES = 3  # some holes are for good, as when the server itself was down
_MEND_PAUSE_ROWS = 20  # after a hole was fetched again in vain


class RollingWindow:
    """`batch` is replaced, never changed, so readers need no lock."""

    def __init__(self, source: Connector, settings: DaemonSettings, clock: Callable[[], float]) -> None:
        self.batch = _empty()
        self.step: float | None = None  # known after the first contact
        self.span = settings.window or 3_600.0
        self.left_out: Counter[str] = Counter()
        self.current_gaps: tuple[Gap, ...] = ()  # what the last fetch could not read
        self.freshness = Freshness()
        self._source, self._settings, self._clock = source, settings, clock
        self._admission = Admission(0)
        self._fetched_at = self._mend_after = -math.inf
        self._last_seen: dict[object, float] = {}  # of each call and placement
        self._tries: dict[float, int] = {}  # to mend a gap, by its end
        self._lock = threading.Lock()

    @property
    def end(self) -> float | None:
        """The time of the newest row."""
        times = self.batch.frame.index
        return float(times[-1]) if len(times) else None

    def refresh(self) -> None:
        if not self._lock.acquire(timeout=_WAIT_SECONDS):
            raise SourceError("the metrics are still being read; the source is slow or hangs.")
        try:
            # A source that has only just started cannot tell its scrape interval yet.
            held, settled = self.step, len(self.batch.frame) >= _FIRST_ROWS
            step = held if held and settled else self._choose_step()
            now = self._clock()
            end = now // step * step
            if step != held or (self.end or 0) > end + step:  # the latter: the clock was set back
                self.batch = _empty()
            age = now - self._fetched_at
            nothing_new = self.end is not None and (self.end >= end or 0 <= age < step / 3)
            # Even then every second refresh asks, or with a long step an outage would go unseen.
            if nothing_new and age < 1.5 * self._settings.refresh_interval:
                return
            start = max(end - self.span, (self.end or -math.inf) - _OVERLAP_ROWS * step)
            fetched, left_out = self._read(start, end, step, self._admission)
            self.left_out = left_out | self._merge(fetched, start, end)
            self.current_gaps = tuple(gap for gap in fetched.context.gaps if gap.end >= (self.end or end))
            self.freshness.judge(fetched.frame, self.end, now, step, self.span)
            self._fetched_at = now
        finally:
            self._lock.release()

    def mend(self) -> None:
        """Fetch again what an earlier, partial answer lacked, once its reason has gone."""
        lasting = {(gap.reason, gap.metrics) for gap in self.current_gaps}
        self._tries = {gap.end: self._tries.get(gap.end, 0) for gap in self.batch.context.gaps}
        holes = [
            gap
            for gap in self.batch.context.gaps
            if (gap.reason, gap.metrics) not in lasting
            and self._tries.get(gap.end, _MEND_TRIES) < _MEND_TRIES
        ]
        if not holes or self.step is None or self._clock() < self._mend_after:
            return
        step, self._mend_after = self.step, self._clock() + _MEND_PAUSE_ROWS * self.step
        start = min(gap.start for gap in holes) // step * step
        end = math.ceil(max(gap.end for gap in holes) / step) * step
        # Without the lock, which an alert may need.
        fetched, _ = self._read(start, end, step, copy(self._admission))
        with self._lock:
            self._merge(fetched, start, end)
        self._tries |= {gap.end: self._tries.get(gap.end, 0) + 1 for gap in fetched.context.gaps}
        if {(gap.reason, gap.metrics) for gap in fetched.context.gaps} <= lasting:
            self._mend_after = -math.inf

    def around(self, at: float) -> Batch:
        """History up to `at`: the window if half of it lies before then, else a fetch of its own."""
        step = self.step or self._choose_step()
        if at >= self._clock() - self.span / 2:
            return self.batch
        end = at // step * step
        return self._read(end - self.span, end, step, copy(self._admission))[0]

    def _choose_step(self) -> float:
        step = self._settings.step or self._source.step()
        self.span = math.ceil((self._settings.window or max(720 * step, 3_600)) / step) * step
        self._admission.limit = series_limit(self._settings.budget, round(self.span / step) + 1)
        self.step = step
        return step

    def _read(
        self, first: float, end: float, step: float, admission: Admission
    ) -> tuple[Batch, Counter[str]]:
        """Newest rows first, in pieces that fit the budget even with the series that are then left out."""
        whole, left_out, rows = _empty(), Counter[str](), _FIRST_ROWS
        while True:
            start = max(first, end - rows * step)
            part = self._source.fetch(start, end, step)
            whole, dropped = _admit(_overlay(part, whole), admission, self._clock(), self.span)
            left_out |= dropped
            if start <= first:
                return whole, left_out
            width = len(part.frame.columns)
            rows = max(_FIRST_ROWS, int(admission.limit * self.span / step / width)) if width else rows * 16
            end = start

    def _merge(self, fetched: Batch, start: float, end: float) -> Counter[str]:
        now, held = self._clock(), self.batch
        first = now - self.span - (self.step or 0)
        seen = self._last_seen | dict.fromkeys((*fetched.context.calls, *fetched.context.placement), now)
        self._last_seen = {fact: time for fact, time in seen.items() if time > first}
        outside = replace(held.context, gaps=tuple(_outside(held.context.gaps, start, end)))
        merged = _overlay(Batch(held.frame, outside), fetched, first)
        context = replace(
            merged.context,
            calls=tuple(call for call in merged.context.calls if call in self._last_seen),
            placement=tuple(place for place in merged.context.placement if place in self._last_seen),
        )
        self.batch, left_out = _admit(Batch(merged.frame, context), self._admission, now, self.span)
        return left_out


def _empty() -> Batch:
    return Batch(pd.DataFrame(index=pd.Index([], dtype=float), dtype=float))


def _overlay(under: Batch, over: Batch, first: float = -math.inf) -> Batch:
    """Both batches after `first`. Where both have a sample, that of `over`. Empty series are gone."""
    frames = [frame.iloc[frame.index.searchsorted(first, "right") :] for frame in (under.frame, over.frame)]
    times = np.union1d(*(frame.index.to_numpy(float) for frame in frames))
    names = frames[0].columns.union(frames[1].columns, sort=False)
    values = np.full((len(names), len(times)), np.nan)  # a series to a row, as pandas keeps them
    values[: frames[0].shape[1], _places(times, frames[0].index)] = frames[0].to_numpy(float).T
    cells = np.ix_(names.get_indexer(frames[1].columns), times.searchsorted(frames[1].index.to_numpy(float)))
    newer = frames[1].to_numpy(float).T
    values[cells] = np.where(np.isnan(newer), values[cells], newer)
    alive = ~np.isnan(values).all(axis=1)
    if not alive.all():
        values, names = values[alive], names[alive]
    old, new = under.context, over.context
    origins, series = old.origins | new.origins, old.series | new.series
    context = Context(
        calls=tuple(dict.fromkeys(old.calls + new.calls)),
        placement=tuple(dict.fromkeys(old.placement + new.placement)),
        changes=tuple(sorted({change for change in old.changes + new.changes if change.time > first})),
        gaps=_joined(old.gaps + new.gaps, first),
        origins={name: origins[name] for name in names.tolist() if name in origins},
        series={name: series[name] for name in names.tolist() if name in series},
    )
    return Batch(pd.DataFrame(values.T, index=times, columns=names, copy=False), context)


def _places(times: NDArray[np.float64], index: pd.Index) -> slice | NDArray[np.intp]:
    """Where the rows of `index` go. A slice, as is usual, copies several times faster."""
    places = times.searchsorted(index.to_numpy(float))
    return (
        slice(places[0], places[-1] + 1) if len(places) and places[-1] - places[0] < len(places) else places
    )


def _admit(batch: Batch, admission: Admission, now: float, span: float) -> tuple[Batch, Counter[str]]:
    kept, left_out = admission.admit(batch.frame.columns.tolist(), now, span, batch.context.series)
    return (Batch(batch.frame[kept], batch.context) if left_out else batch), left_out


def _outside(gaps: Iterable[Gap], start: float, end: float) -> Iterable[Gap]:
    for gap in gaps:
        if gap.start < start:
            yield replace(gap, end=min(gap.end, start))
        if gap.end > end:
            yield replace(gap, start=max(gap.start, end))


def _joined(gaps: Iterable[Gap], first: float) -> tuple[Gap, ...]:
    """One gap for each run of fetches that failed alike."""
    joined: list[Gap] = []
    for gap in sorted((gap for gap in gaps if gap.end > first), key=lambda g: (g.reason, g.metrics, g.start)):
        last = joined[-1] if joined else None
        if last and (last.reason, last.metrics) == (gap.reason, gap.metrics) and gap.start <= last.end:
            joined[-1] = replace(last, end=max(last.end, gap.end))
        else:
            joined.append(replace(gap, start=max(gap.start, first)))
    return tuple(sorted(joined))
