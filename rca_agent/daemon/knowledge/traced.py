"""The calls that traces have shown in the last day. They are read in the background, so no answer waits."""

from collections.abc import Callable
from heapq import nlargest

from connectors.context import Context
from connectors.errors import SourceError
from connectors.protocol import Batch
from connectors.traces.calls import LOOK_BACK_SECONDS, MAX_CALLS, Call, between_entities, read_calls
from connectors.traces.settings import TraceSettings
from rca_agent.daemon.health.jobs import Jobs
from rca_agent.window.series import catalogue

# The pause doubles from run to run, so that the map fills soon after a start.
_FIRST_PAUSE, _LONGEST_PAUSE = 5.0, 300.0


class TracedCalls:
    def __init__(self, jobs: Jobs, clock: Callable[[], float]) -> None:
        self._jobs, self._clock = jobs, clock
        self._reset(None)

    def _reset(self, settings: TraceSettings | None) -> None:
        self.context = Context()
        self._settings, self._due, self._pause = settings, 0.0, _FIRST_PAUSE
        self._last_seen: dict[Call, float] = {}

    def refresh_if_due(self, settings: TraceSettings | None, batch: Batch) -> None:
        """While the trace store fails, the calls that it showed last stay on the map."""
        if settings != self._settings:
            self._reset(settings)
            if self._jobs["traces"].error:
                self._jobs.run("traces", lambda: None)  # clears the error of the old settings
        if settings and len(batch.frame.columns) and self._clock() >= self._due:
            self._jobs.run("traces", lambda: self._refresh(settings, batch))
            self._due, self._pause = self._clock() + self._pause, min(2 * self._pause, _LONGEST_PAUSE)

    def _refresh(self, settings: TraceSettings, batch: Batch) -> None:
        now = self._clock()
        try:
            seen = self._last_seen | dict.fromkeys(read_calls(settings, now), now)
        except SourceError as error:  # every page shows it, and it must not look like Prometheus's
            raise SourceError(f"the traces cannot be read: {error}") from error
        newest = nlargest(MAX_CALLS, seen.items(), key=lambda item: item[1])
        self._last_seen = {call: time for call, time in newest if now - time < LOOK_BACK_SECONDS}
        series, _ = catalogue(batch.frame.columns.tolist(), batch.context.series)
        entities = {name for one in series for name in (one.entity, one.client) if name}
        self.context = Context(traced_calls=tuple(between_entities(self._last_seen, entities, settings)))
