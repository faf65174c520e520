"""Keeps the window current, on schedule and for alerts, and reports what prevents that."""

import time
from collections.abc import Callable
from contextlib import suppress

from connectors.errors import SourceError
from rca_agent.config.daemon import DaemonSettings
from rca_agent.daemon.health.jobs import Jobs
from rca_agent.daemon.window.budget import Throttle
from rca_agent.daemon.window.rolling import RollingWindow

_FAILURE_SECONDS = 2  # for this long, the incidents in the queue share one failed refresh
_SLOW_SECONDS = 10


class Refresher:
    def __init__(self, jobs: Jobs, clock: Callable[[], float]) -> None:
        self.throttle = Throttle("Refreshing", clock)
        self._jobs = jobs
        self._failed: tuple[float, str] | None = None

    def refresh(self, window: RollingWindow) -> None:
        failed = self._failed
        if failed and time.monotonic() - failed[0] < _FAILURE_SECONDS:
            raise SourceError(failed[1])
        try:
            with self._jobs.recorded("refresh"):
                window.refresh()
        except SourceError as error:
            self._failed = time.monotonic(), str(error)
            raise

    def refresh_if_due(
        self, window: RollingWindow, settings: DaemonSettings, then: Callable[[], None]
    ) -> None:
        """`then` runs on the fresh window, and counts toward the same budget."""
        if not self.throttle.is_due() or window.is_filling:
            return
        started, is_first_read, self._failed = time.process_time(), not window.is_filled, None
        with suppress(Exception):  # `jobs` has recorded it
            self.refresh(window)
            then()
        if not is_first_read:
            self.throttle.spent(time.process_time() - started, settings.refresh_interval, settings.budget)

    def problems(self, window: RollingWindow) -> list[str]:
        """What the last fetch found wrong. Nothing if the job has failed since, as that error says more."""
        if self._jobs["refresh"].error:
            return []
        slow = self._jobs.running_for("refresh") > _SLOW_SECONDS
        data_problem = window.freshness.problem or window.silence.problem
        return [
            *([f"refresh: the source has not finished answering after {_SLOW_SECONDS} s."] if slow else []),
            *([f"refresh: {data_problem}"] if data_problem else []),
            *dict.fromkeys(f"partial data: {gap.reason}" for gap in window.current_gaps),
        ]
