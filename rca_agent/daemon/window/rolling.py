"""The rolling window: recent history in memory, kept current by fetching only what is new."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from connectors.context import Context, Gap
from connectors.errors import SourceError
from connectors.protocol import Batch, Connector
from connectors.sources import Sources
from rca_agent.config.daemon import DaemonSettings
from rca_agent.daemon.window.budget import Admission, series_limit
from rca_agent.daemon.window.cache import WindowCache, WindowState
from rca_agent.daemon.window.freshness import Freshness
from rca_agent.daemon.window.overlay import gaps_outside, no_samples, overlay
from rca_agent.daemon.window.silence import Silence
from rca_agent.window.series import describe

_LOCK_SECONDS = 10  # to wait for another thread's refresh
_FIRST_READ_SECONDS = 20  # for this long after the first read has begun, alerts wait for it
_OVERLAP_ROWS = 2  # fetched again, since a scrape that was under way changes them
_SETTLED_ROWS = 16  # with fewer, the source may have misjudged its scrape interval
_FIRST_PIECE_ROWS = 32  # the first piece of a long read shows how many series there are
_MIN_PIECE_ROWS = 64
_PIECE_SAMPLES = 400_000  # a sample takes about 30 bytes while it is parsed
_LONGER_WINDOW_SAMPLES = (
    2_000_000  # above this, a longer window gets fewer rows, since an answer waits for it
)
_BACKFILL_TRIES = 3  # some gaps are permanent, as when the server itself was down
_BACKFILL_PAUSE_ROWS = 20  # after a gap was fetched again without success
# The source may contradict the cache on these shares of the series, since some samples arrive late.
_MAX_MISMATCH, _MAX_MISMATCH_IN_GROUP = 0.01, 0.5


class RollingWindow:
    """`batch` is replaced, never changed, so readers need no lock."""

    def __init__(
        self,
        source: Connector,
        settings: DaemonSettings,
        clock: Callable[[], float],
        delay: Callable[[], float] = lambda: 0.0,
        cache: WindowCache | None = None,
        cache_key: str = "",
    ) -> None:
        """`delay` gives the seconds that the source needs before it has a row.

        The first refresh starts from what `cache` holds under `cache_key`.
        """
        self.batch = no_samples()
        self.step: float | None = None  # known after the first contact
        self.span = settings.window or 3_600.0
        self.left_out: Counter[str] = Counter()
        self.current_gaps: tuple[Gap, ...] = ()  # what the last fetch could not read
        self.freshness, self.silence = Freshness(), Silence()
        self.first_read_begun = threading.Event()
        self.is_from_cache = False  # true until the source has confirmed and continued the cached rows
        self._source, self._settings, self._clock, self._delay = source, settings, clock, delay
        self._cache, self._cache_key = cache, cache_key
        self._admission = Admission(0)
        self._fetched_at = self._fetched_until = self._backfill_after = self._first_read_deadline = -math.inf
        self._changed_since = math.inf  # the earliest row that has changed since the last save
        self._last_seen: dict[object, float] = {}  # for each of `_facts`
        self._backfill_tries: dict[float, int] = {}  # by the end of the gap
        self._longer: dict[int, RollingWindow] = {}  # by how many times as long they are
        self._lock = threading.Lock()

    @property
    def end(self) -> float | None:
        """The time of the newest row."""
        times = self.batch.frame.index
        return float(times[-1]) if len(times) else None

    @property
    def is_filled(self) -> bool:
        return self.end is not None and not self.is_from_cache

    @property
    def is_filling(self) -> bool:
        """Whether a thread is reading the whole window, or the rows that a restart has missed."""
        return self._lock.locked() and not self.is_filled

    def wait_for_first_read(self) -> None:
        if (left := self._first_read_deadline - time.monotonic()) > 0 and self._lock.acquire(timeout=left):
            self._lock.release()

    def refresh(self) -> None:
        if not self._lock.acquire(timeout=_LOCK_SECONDS):
            raise SourceError("the metrics are still being read; the source is slow or hangs.")
        try:
            if not self.first_read_begun.is_set():
                self._first_read_deadline = time.monotonic() + _FIRST_READ_SECONDS
                self.first_read_begun.set()
                self._restore()
            self._refresh()
        finally:
            self._lock.release()

    def _refresh(self) -> None:
        old_step, is_settled = self.step, len(self.batch.frame) >= _SETTLED_ROWS and not self.is_from_cache
        step = old_step if old_step and is_settled else self._choose_step()
        now = self._clock()
        end = (now - self._delay()) // step * step
        if step != old_step or (self.end or 0) > now + step:  # the second means that the clock was set back
            self._clear()
        age = now - self._fetched_at
        just_fetched = end == self._fetched_until and 0 <= age < step / 3
        nothing_new = self.end is not None and (self.end >= end or just_fetched)
        # Every second refresh fetches anyway. Otherwise, with a long step, an outage would go unnoticed.
        if nothing_new and age < 1.5 * self._settings.refresh_interval:
            return
        start = max(end - self.span, min(self.end or -math.inf, end) - _OVERLAP_ROWS * step)
        fetched, left_out = self._read(start, end, step, self._admission)
        if self.is_from_cache and _contradicts(fetched, self.batch, start):
            if isinstance(self._source, Sources):
                self._source.forget()
            self._clear()
            self._refresh()
            return
        self.left_out = left_out | self._merge(fetched, start, end)
        self.current_gaps = tuple(gap for gap in fetched.context.gaps if gap.end >= (self.end or end))
        self.freshness.update(fetched.frame, self.end, now, step, self.span)
        self.silence.update(self.batch, is_complete=not self.current_gaps)
        self._fetched_at, self._fetched_until = now, end
        self.is_from_cache &= fetched.frame.empty  # an empty reply confirms nothing

    def _clear(self) -> None:
        self.batch, self.is_from_cache, self._changed_since = no_samples(), False, -math.inf

    def _restore(self) -> None:
        if not (cached := self._cache and self._cache.load(self._cache_key, self._source)):
            return
        batch, state = cached
        self._set_step(state.step)
        # The cache is of use only if the next fetch overlaps it, so that the two can be compared.
        if 0 <= self._clock() - batch.frame.index[-1] < self.span - _OVERLAP_ROWS * state.step:
            self._last_seen = dict(zip(_facts(batch.context), state.last_seen, strict=True))
            self._admission.refused, self.freshness.reporting = state.refused, state.reporting
            self.is_from_cache, self.left_out, self.batch = True, Counter(state.left_out), batch

    def save(self) -> None:
        """Writes what has changed to the cache. Call it from one thread at a time."""
        with self._lock:
            if not (self._cache and self.step and self.is_filled and self._changed_since < math.inf):
                return
            batch, since, self._changed_since = self.batch, self._changed_since, math.inf
            last_seen = [self._last_seen[fact] for fact in _facts(batch.context)]
            refused, reporting = self._admission.refused, self.freshness.reporting
            state = WindowState(self.step, last_seen, refused, dict(self.left_out), reporting)
        self._cache.save(self._cache_key, self._source, batch, state, since)

    def backfill(self) -> None:
        """Fetches again what an earlier, partial answer lacked, once the reason for that has gone."""
        if not self.is_filled:
            return
        lasting = {(gap.reason, gap.metrics) for gap in self.current_gaps}
        known = self.batch.context.gaps
        self._backfill_tries = tries = {gap.end: self._backfill_tries.get(gap.end, 0) for gap in known}
        gaps = [
            gap
            for gap in known
            if (gap.reason, gap.metrics) not in lasting and tries[gap.end] < _BACKFILL_TRIES
        ]
        if not gaps or self.step is None or self._is_backfill_paused(self.step):
            return
        step, self._backfill_after = self.step, self._clock() + _BACKFILL_PAUSE_ROWS * self.step
        start = min(gap.start for gap in gaps) // step * step
        end = math.ceil(max(gap.end for gap in gaps) / step) * step
        # The read does not hold the lock, which an alert may need.
        fetched, _ = self._read(start, end, step, copy(self._admission))
        with self._lock:
            self._merge(fetched, start, end)
        tries |= {gap.end: tries.get(gap.end, 0) + 1 for gap in fetched.context.gaps}
        if {(gap.reason, gap.metrics) for gap in fetched.context.gaps} <= lasting:
            self._backfill_after = -math.inf

    def _is_backfill_paused(self, step: float) -> bool:
        """The upper bound ends a pause after the clock was set back."""
        return 0 < self._backfill_after - self._clock() <= _BACKFILL_PAUSE_ROWS * step

    def around(self, at: float) -> Batch:
        """History up to `at`: the window itself if half of it lies before that time, or else a new fetch."""
        step = self.step or self._choose_step()
        if self._covers(at):
            return self.batch
        end = at // step * step
        return self._read(end - self.span, end, step, copy(self._admission))[0]

    def longer(self, factor: int, at: float) -> "RollingWindow":
        """A window `factor` times as long, ready for `around(at)`. It is kept for later questions."""
        thinning = next((n for n in (1, 2) if self.batch.frame.size <= n * _LONGER_WINDOW_SAMPLES), 4)
        step = factor * thinning * (self.step or self._choose_step())
        settings = self._settings.model_copy(update={"step": step, "window": factor * self.span})
        longer = self._longer.get(factor)
        if longer is None or longer._settings != settings:
            longer = self._longer[factor] = RollingWindow(self._source, settings, self._clock, self._delay)
        if longer._covers(at):
            longer.refresh()
            longer.backfill()
        return longer

    def _covers(self, at: float) -> bool:
        return at >= self._clock() - self.span / 2

    def _choose_step(self) -> float:
        self._set_step(step := self._settings.step or self._source.step())
        return step

    def _set_step(self, step: float) -> None:
        self.span = math.ceil((self._settings.window or max(720 * step, 3_600)) / step) * step
        self._admission.limit = series_limit(self._settings.budget, round(self.span / step) + 1)
        self.step = step

    def _read(
        self, first: float, end: float, step: float, admission: Admission
    ) -> tuple[Batch, Counter[str]]:
        """The rows from `first` to `end`, and how many series of each metric were left out.

        It reads the newest rows first, in pieces that fit the memory budget even before series are left out.
        """
        whole, left_out, rows, start = no_samples(), Counter[str](), _FIRST_PIECE_ROWS, end
        while True:
            start, previous_start = max(first, start - rows * step), start
            piece = self._source.fetch(start, end, step)
            whole, dropped = _admit(overlay(piece, whole), admission, self._clock(), self.span)
            left_out |= dropped
            if start <= first:
                return whole, left_out
            if piece.frame.empty:
                end, rows = start, rows * 2
                continue
            series = piece.frame.shape[1]
            affordable = int(admission.limit * self.span / step / series)
            rows = max(_SETTLED_ROWS, min(affordable, max(_MIN_PIECE_ROWS, _PIECE_SAMPLES // series)))
            # The next piece ends on a sample, so that it holds the whole of an outage before that sample
            # and can report it as a gap.
            oldest = float(piece.frame.index[int(piece.frame.notna().to_numpy().any(axis=1).argmax())])
            end = oldest if oldest < previous_start else start
            del piece

    def _merge(self, fetched: Batch, start: float, end: float) -> Counter[str]:
        """Lays the fetch of `start` to `end` over the window, and drops what has become too old."""
        now, held = self._clock(), self.batch
        first = now - self.span - (self.step or 0)
        seen = self._last_seen | dict.fromkeys(_facts(fetched.context), now)
        self._last_seen = seen = {fact: time for fact, time in seen.items() if time > first}
        outside = replace(held.context, gaps=tuple(gaps_outside(held.context.gaps, start, end)))
        merged = overlay(Batch(held.frame, outside), fetched, first)
        context = replace(
            merged.context,
            calls=tuple(call for call in merged.context.calls if call in seen),
            placement=tuple(place for place in merged.context.placement if place in seen),
            zones={node: zone for node, zone in merged.context.zones.items() if node in seen},
            stores=tuple(store for store in merged.context.stores if store in seen),
        )
        self.batch, left_out = _admit(Batch(merged.frame, context), self._admission, now, self.span)
        self._changed_since = min(self._changed_since, start, *fetched.frame.index[:1])
        return left_out


def _facts(context: Context) -> tuple[object, ...]:
    """The parts of a context that have no time of their own, and expire once no fetch reports them."""
    return *context.calls, *context.placement, *context.zones, *context.stores


def _admit(batch: Batch, admission: Admission, now: float, span: float) -> tuple[Batch, Counter[str]]:
    kept, left_out = admission.admit(batch.frame.columns.tolist(), now, span, batch.context.series)
    return (Batch(batch.frame[kept], batch.context) if left_out else batch), left_out


def _contradicts(fetched: Batch, cached: Batch, time: float) -> bool:
    """Whether the source now uses other queries, or gives other series or values for the row at `time`.

    An upgrade or an edited profile can cause that. Joined to the cached rows, it would look like a fault,
    even if it concerns only one metric or one entity of a large fleet.
    """
    origins = cached.context.origins
    pairs = ((origins.get(name, now), now) for name, now in fetched.context.origins.items())
    if any(was is not now and was.query != now.query for was, now in pairs):
        return True
    if time not in fetched.frame.index or time not in cached.frame.index:
        return False
    new, old = (batch.frame.loc[time].dropna() for batch in (fetched, cached))
    if new.empty or old.empty:
        return False
    # Where a query failed, a missing series proves nothing.
    is_partial = any(gap.start <= time <= gap.end for gap in (*fetched.context.gaps, *cached.context.gaps))
    new, old = new.align(old, join="inner" if is_partial else "outer")
    differs = pd.Series(~np.isclose(new, old, rtol=1e-3, atol=0))
    if not differs.any():
        return False
    series = describe(new.index, cached.context.series | fetched.context.series)
    groups = np.array([one.metric for one in series]), np.array([one.entity for one in series])
    worst = max(differs.groupby(group).mean().max() for group in groups)
    return bool(differs.mean() > _MAX_MISMATCH or worst > _MAX_MISMATCH_IN_GROUP)
