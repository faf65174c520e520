"""When the service's jobs run. Each has a thread to itself, so one that hangs holds up no other."""

import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from connectors.prometheus.discovery.planner import DEFAULT_DELAY
from rca_agent.daemon.service import Service

_TICK_SECONDS = 1  # the interval of the jobs that first check whether there is anything to do
_PAGES_SECONDS, _TIDY_SECONDS = 5, 60


class Schedule:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._stopping = threading.Event()
        # By default APScheduler drops a run that is a second late.
        self._timers = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(12)},
            job_defaults={"misfire_grace_time": None},
        )

    def start(self) -> None:
        self._service.start()
        self.retime()
        self._timers.start()
        threading.Thread(target=self._respond, name="responder", daemon=True).start()
        threading.Thread(target=self._follow_clock, name="clock", daemon=True).start()

    def retime(self) -> None:
        """Takes the intervals from the present settings, and runs every job at once."""
        service, refresh = self._service, self._service.config.daemon.refresh_interval
        jobs: dict[Callable[[], None], float] = {
            service.backfill: refresh,
            service.poll: refresh,
            service.keep_warm: _TICK_SECONDS,
            service.learn: _TICK_SECONDS,
            service.add_details: _TICK_SECONDS,
            service.save_cases: min(refresh, 5),
            service.read_traced_calls: _TICK_SECONDS,
            service.prepare_pages: _PAGES_SECONDS,
            service.tidy: _TIDY_SECONDS,
        }
        # A row is fetched as soon as the source has it, so that hardly any alert has to wait for that.
        row_ready = datetime.fromtimestamp(DEFAULT_DELAY + 0.05, UTC)
        self._timers.add_job(
            service.collect, "interval", seconds=refresh, start_date=row_ready, id="collect",
            replace_existing=True,
        )  # fmt: skip
        self._timers.add_job(service.collect)
        for job, seconds in jobs.items():
            self._timers.add_job(
                job, "interval", seconds=seconds, id=job.__name__, replace_existing=True,
                next_run_time=datetime.now(UTC),
            )  # fmt: skip

    def stop(self) -> None:
        self._stopping.set()
        self._service.work_arrived.set()
        self._timers.shutdown(wait=False)

    def _follow_clock(self) -> None:
        """Reschedules the jobs if the wall clock is set back, since APScheduler would wait out the jump."""
        service = self._service
        offset = service.clock() - service.steady()
        while not self._stopping.wait(_TICK_SECONDS):
            earlier, offset = offset, service.clock() - service.steady()
            if earlier - offset > _TICK_SECONDS:
                self.retime()

    def _respond(self) -> None:
        """Alerts have a queue of their own, and wait for no timer."""
        service = self._service
        service.window.first_read_begun.wait(_TICK_SECONDS)  # or this thread would read the whole window
        while not self._stopping.is_set():
            service.work_arrived.clear()
            with suppress(Exception):  # the store cannot be read, which the probes report
                if service.respond():
                    continue
            service.work_arrived.wait(_TICK_SECONDS)
