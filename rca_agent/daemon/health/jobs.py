"""Runs background jobs. A failure is recorded and logged once, and never ends the daemon."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from connectors.errors import RcaError
from rca_agent.daemon.health.logs import log
from rca_agent.daemon.health.status import JobStatus
from rca_agent.daemon.incident import utc


def explain(error: Exception) -> str:
    """The message to show for an error. Only an `RcaError` is written for users and free of secrets."""
    if isinstance(error, RcaError):
        return str(error)
    return f"an internal error ({type(error).__name__}); the daemon's log has the details."


@dataclass(frozen=True)
class Failure:
    kind: type[Exception]
    at: float


class Jobs:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.quiet = False  # set at shutdown, when jobs fail only because they are interrupted
        self._clock = clock
        self._status = {name: JobStatus(name) for name in ("refresh", "learn", "analyze", "tidy")}
        self._failures: dict[str, Failure] = {}
        self._running_since: dict[str, float] = {}

    @contextmanager
    def recorded(self, name: str) -> Iterator[None]:
        """Records the block's duration and outcome under `name`. An exception is raised on."""
        started = self._running_since[name] = time.monotonic()
        try:
            yield
        except Exception as error:
            last, message = self[name], explain(error)
            if message != last.error and not self.quiet:
                failure = None if isinstance(error, RcaError) else error
                log("job failed", logging.ERROR, failure, job=name, error=message)
            duration = time.monotonic() - started
            self._status[name] = replace(last, duration=duration, error=message, failures=last.failures + 1)
            self._failures[name] = Failure(type(error), self._clock())
            raise
        else:
            if self[name].error:
                log("job recovered", job=name)
            duration = time.monotonic() - started
            self._status[name] = JobStatus(name, utc(self._clock()), duration, None, self[name].failures)
        finally:
            self._running_since.pop(name, None)

    def run(self, name: str, work: Callable[[], object]) -> None:
        with suppress(Exception), self.recorded(name):
            work()

    def failure(self, name: str) -> Failure | None:
        """The failure of the job's last run, if that run failed."""
        return self._failures.get(name) if self[name].error else None

    def running_for(self, name: str) -> float:
        return time.monotonic() - self._running_since.get(name, time.monotonic())

    def all(self) -> list[JobStatus]:
        return list(self._status.values())

    def __getitem__(self, name: str) -> JobStatus:
        return self._status.get(name, JobStatus(name))
