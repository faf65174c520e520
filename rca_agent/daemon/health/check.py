"""Collects the daemon's problems and status. It works even if the store or the source is down."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from connectors.errors import SourceError
from connectors.kubernetes.source import Kubernetes
from rca_agent.daemon.errors import Overloaded
from rca_agent.daemon.health.jobs import Jobs
from rca_agent.daemon.health.status import JobStatus, Status
from rca_agent.daemon.incident import utc
from rca_agent.daemon.knowledge.learner import Learner
from rca_agent.daemon.notifications import ChannelStatus, Notifier
from rca_agent.daemon.store import Store, work
from rca_agent.daemon.store.integrity import DamagedFile
from rca_agent.daemon.window.budget import explain_left_out
from rca_agent.daemon.window.refresher import Refresher
from rca_agent.daemon.window.rolling import RollingWindow

# These jobs run only on demand. A success may never come to clear their error, so it expires instead.
_ON_DEMAND = ("receive", "analyze", "cases", "details")
_ON_DEMAND_SECONDS = 600


@dataclass
class HealthCheck:
    store: Store
    jobs: Jobs
    refresher: Refresher
    learner: Learner
    clock: Callable[[], float]
    watchdog_at: datetime | None = None
    _started_at: datetime = field(init=False)

    def __post_init__(self) -> None:
        self._started_at = utc(self.clock())

    def problems(self, window: RollingWindow, notifier: Notifier, kubernetes: Kubernetes) -> list[str]:
        """Lists the problems, worst first, each with its remedy. It is cheap enough for every page."""
        damage = self.store.database.integrity.damage()
        failures = {job.error: job.name for job in reversed(self.jobs.all()) if self._is_failing(job)}
        return [
            *([f"store: {damage}"] if damage else []),
            *(f"{name}: {error}" for error, name in reversed(failures.items())),
            *self.refresher.problems(window),
            *(_kubernetes_failures(kubernetes) if kubernetes.settings.is_asked_for else ()),
            *(f"{one.channel}: {one.last_error}" for one in self._channels(notifier) if one.last_error),
        ]

    def status(self, window: RollingWindow, notifier: Notifier, kubernetes: Kubernetes) -> Status:
        now, (rows, series) = self.clock(), window.batch.frame.shape
        throttled = (self.refresher.throttle.note, self.learner.throttle.note)
        status = Status(
            started_at=self._started_at,
            problems=[],
            left_out=[*explain_left_out(window.left_out), *filter(None, throttled)],
            missing_data=[
                *window.silence.notes,
                *(() if kubernetes.settings.is_asked_for else _kubernetes_failures(kubernetes)),
            ],
            jobs=self.jobs.all(),
            series=series,
            dropped_series=window.left_out.total(),
            rows=rows,
            step=window.step,
            data_age=None if window.end is None else now - window.end,
            data_gaps=len(window.current_gaps),
            watchdog_at=self.watchdog_at,
            notifications=self._channels(notifier),
        )
        unreadable = []
        try:
            status = self._with_store(status)
            self.store.database.check()
        except Overloaded as error:
            unreadable = [f"store: {error}"]
        return replace(
            status, problems=list(dict.fromkeys([*unreadable, *self.problems(window, notifier, kubernetes)]))
        )

    def _with_store(self, status: Status) -> Status:
        graph = self.store.graphs.newest()
        with self.store.database.read() as db:
            waiting = work.waiting(db)
        return replace(
            status,
            graph_age=self.clock() - graph.learned_at.timestamp() if graph else None,
            graph_edges=graph.edge_count if graph else 0,
            queue=waiting,
            incidents=self.store.counts(),
            store_bytes=self.store.database.used_bytes(),
        )

    def _channels(self, notifier: Notifier) -> list[ChannelStatus]:
        with suppress(Overloaded), self.store.database.translated():
            return notifier.status()
        return []

    def _is_failing(self, job: JobStatus) -> bool:
        failure = self.jobs.failure(job.name)
        if failure is None or issubclass(failure.kind, DamagedFile):  # the store reports damage itself
            return False
        if job.name not in _ON_DEMAND:
            return True
        if issubclass(failure.kind, SourceError):
            refreshed = self.jobs["refresh"].last_success
            if refreshed and refreshed.timestamp() > failure.at:
                return False
        return self.clock() - failure.at < _ON_DEMAND_SECONDS


def _kubernetes_failures(kubernetes: Kubernetes) -> list[str]:
    return [f"kubernetes: {failure}" for failure in kubernetes.failures()]
