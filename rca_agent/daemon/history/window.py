"""The rolling window: recent history in memory, kept current by fetching only what is new."""

import math
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from copy import copy
from dataclasses import replace

from connectors.context import Gap
from connectors.errors import SourceError
from connectors.protocol import Batch, Connector
from rca_agent.config.daemon import DaemonSettings
from rca_agent.daemon.history.budget import Admission, series_limit
from rca_agent.daemon.history.filling import STILL_READING, WAIT_SECONDS, Filling
from rca_agent.daemon.history.freshness import Freshness
from rca_agent.daemon.history.overlay import gaps_outside, no_samples, overlay
from rca_agent.daemon.history.silence import Silence

_OVERLAP_ROWS = 2  # fetched again, since a scrape that was under way changes them
_SETTLED_ROWS = 16  # with fewer, the source may have misjudged its scrape interval
_FIRST_ROWS = 32  # fetched first: enough for a provisional answer, and they show how many series there are
_LEAST_ROWS, _SAMPLES_AT_ONCE = (
    64,
    400_000,
)  # of each further piece, whose samples take 30 bytes each at first
_STRETCHED_SAMPLES = 2_000_000  # beyond which a longer window has fewer rows, since an answer waits for it
_BACKFILL_TRIES = 3  # some holes are for good, as when the server itself was down
_BACKFILL_PAUSE_ROWS = 20  # after a hole was fetched again in vain


class RollingWindow:
    """`batch` is replaced, never changed, so readers need no lock."""

    def __init__(
        self,
        source: Connector,
        settings: DaemonSettings,
        clock: Callable[[], float],
        delay: Callable[[], float] = lambda: 0.0,
    ) -> None:
        """`delay` gives the seconds after its time from which the source has a row."""
        self.batch = no_samples()
        self.step: float | None = None  # known after the first contact
        self.span = settings.window or 3_600.0
        self.left_out: Counter[str] = Counter()
        self.current_gaps: tuple[Gap, ...] = ()  # what the last fetch could not read
        self.freshness, self.silence, self.filling = Freshness(), Silence(), Filling()
        self._source, self._settings, self._clock, self._delay = source, settings, clock, delay
        self._admission = Admission(0)
        self._fetched_at = self._asked_until = self._backfill_after = -math.inf
        self._last_seen: dict[object, float] = {}  # of each call, placement, store and node with a zone
        self._tries: dict[float, int] = {}  # to backfill a gap, by its end
        self._stretched: dict[int, RollingWindow] = {}  # by how many times as long they are
        self._lock = threading.Lock()

    @property
    def end(self) -> float | None:
        """The time of the newest row."""
        times = self.batch.frame.index
        return float(times[-1]) if len(times) else None

    def refresh(self) -> None:
        if not self._lock.acquire(timeout=WAIT_SECONDS):
            raise SourceError(STILL_READING)
        try:
            with self.filling.under_way() if self.end is None else nullcontext():
                self._refresh()
        finally:
            self._lock.release()

    def with_only(self, batch: Batch) -> "RollingWindow":
        """A copy to read from."""
        partial = copy(self)
        partial.batch = batch
        return partial

    def _refresh(self) -> None:
        held, settled = self.step, len(self.batch.frame) >= _SETTLED_ROWS
        step = held if held and settled else self._choose_step()
        now = self._clock()
        end = (now - self._delay()) // step * step
        if step != held or (self.end or 0) > now + step:  # the latter: the clock was set back
            self.batch = no_samples()
        age = now - self._fetched_at
        just_asked = end == self._asked_until and 0 <= age < step / 3
        nothing_new = self.end is not None and (self.end >= end or just_asked)
        # Even then every second refresh asks, or with a long step an outage would go unseen.
        if nothing_new and age < 1.5 * self._settings.refresh_interval:
            return
        start = max(end - self.span, min(self.end or -math.inf, end) - _OVERLAP_ROWS * step)
        fetched, left_out = self._read(start, end, step, self._admission, self.filling.show)
        self.left_out = left_out | self._merge(fetched, start, end)
        self.current_gaps = tuple(gap for gap in fetched.context.gaps if gap.end >= (self.end or end))
        self.freshness.judge(fetched.frame, self.end, now, step, self.span)
        self.silence.judge(self.batch, is_whole=not self.current_gaps)
        self._fetched_at, self._asked_until = now, end

    def backfill(self) -> None:
        """Fetch again what an earlier, partial answer lacked, once its reason has gone."""
        lasting = {(gap.reason, gap.metrics) for gap in self.current_gaps}
        self._tries = {gap.end: self._tries.get(gap.end, 0) for gap in self.batch.context.gaps}
        holes = [
            gap
            for gap in self.batch.context.gaps
            if (gap.reason, gap.metrics) not in lasting
            and self._tries.get(gap.end, _BACKFILL_TRIES) < _BACKFILL_TRIES
        ]
        if not holes or self.step is None or self._is_pausing(self.step):
            return
        step, self._backfill_after = self.step, self._clock() + _BACKFILL_PAUSE_ROWS * self.step
        start = min(gap.start for gap in holes) // step * step
        end = math.ceil(max(gap.end for gap in holes) / step) * step
        # Without the lock, which an alert may need.
        fetched, _ = self._read(start, end, step, copy(self._admission))
        with self._lock:
            self._merge(fetched, start, end)
        self._tries |= {gap.end: self._tries.get(gap.end, 0) + 1 for gap in fetched.context.gaps}
        if {(gap.reason, gap.metrics) for gap in fetched.context.gaps} <= lasting:
            self._backfill_after = -math.inf

    def _is_pausing(self, step: float) -> bool:
        """Not for longer than a pause, if the clock was set back."""
        return 0 < self._backfill_after - self._clock() <= _BACKFILL_PAUSE_ROWS * step

    def around(self, at: float) -> Batch:
        """History up to `at`: the window if half of it lies before then, else a fetch of its own."""
        step = self.step or self._choose_step()
        if self._holds(at):
            return self.batch
        end = at // step * step
        return self._read(end - self.span, end, step, copy(self._admission))[0]

    def stretched(self, factor: int, at: float) -> "RollingWindow":
        """One `factor` times as long, to ask `around(at)`. It is kept, so that only new rows are fetched."""
        thinning = next((n for n in (1, 2) if self.batch.frame.size <= n * _STRETCHED_SAMPLES), 4)
        step = factor * thinning * (self.step or self._choose_step())
        settings = self._settings.model_copy(update={"step": step, "window": factor * self.span})
        longer = self._stretched.get(factor)
        if longer is None or longer._settings != settings:
            longer = self._stretched[factor] = RollingWindow(self._source, settings, self._clock, self._delay)
        if longer._holds(at):
            longer.refresh()
            longer.backfill()
        return longer

    def _holds(self, at: float) -> bool:
        return at >= self._clock() - self.span / 2

    def _choose_step(self) -> float:
        step = self._settings.step or self._source.step()
        self.span = math.ceil((self._settings.window or max(720 * step, 3_600)) / step) * step
        self._admission.limit = series_limit(self._settings.budget, round(self.span / step) + 1)
        self.step = step
        return step

    def _read(
        self,
        first: float,
        end: float,
        step: float,
        admission: Admission,
        show: Callable[[Batch, float], None] = lambda *_: None,
    ) -> tuple[Batch, Counter[str]]:
        """Newest rows first, in pieces that fit the budget even with the series that are then left out."""
        whole, left_out, rows, start = no_samples(), Counter[str](), _FIRST_ROWS, end
        while True:
            start, reached = max(first, start - rows * step), start
            part = self._source.fetch(start, end, step)
            whole, dropped = _admit(overlay(part, whole), admission, self._clock(), self.span)
            left_out |= dropped
            if start <= first:
                return whole, left_out
            if part.frame.empty:
                end, rows = start, rows * 2
                continue
            fitting = int(admission.limit * self.span / step / part.frame.shape[1])
            rows = max(_SETTLED_ROWS, min(fitting, max(_LEAST_ROWS, _SAMPLES_AT_ONCE // part.frame.shape[1])))
            # A piece that ends on a sample holds all of a silence before that, and can report it.
            oldest = float(part.frame.index[int(part.frame.notna().to_numpy().any(axis=1).argmax())])
            end = oldest if oldest < reached else start
            del part
            show(whole, (start - first) / step)

    def _merge(self, fetched: Batch, start: float, end: float) -> Counter[str]:
        now, held = self._clock(), self.batch
        first = now - self.span - (self.step or 0)
        told = fetched.context
        seen = self._last_seen | dict.fromkeys((*told.calls, *told.placement, *told.zones, *told.stores), now)
        self._last_seen = {fact: time for fact, time in seen.items() if time > first}
        outside = replace(held.context, gaps=tuple(gaps_outside(held.context.gaps, start, end)))
        merged = overlay(Batch(held.frame, outside), fetched, first)
        context = replace(
            merged.context,
            calls=tuple(call for call in merged.context.calls if call in self._last_seen),
            placement=tuple(place for place in merged.context.placement if place in self._last_seen),
            zones={node: zone for node, zone in merged.context.zones.items() if node in self._last_seen},
            stores=tuple(store for store in merged.context.stores if store in self._last_seen),
        )
        self.batch, left_out = _admit(Batch(merged.frame, context), self._admission, now, self.span)
        return left_out


def _admit(batch: Batch, admission: Admission, now: float, span: float) -> tuple[Batch, Counter[str]]:
    kept, left_out = admission.admit(batch.frame.columns.tolist(), now, span, batch.context.series)
    return (Batch(batch.frame[kept], batch.context) if left_out else batch), left_out
