"""Calls `analyze` in the worker, which has done ahead of time all that needs no alert."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from connectors.errors import RcaError
from connectors.protocol import Batch
from rca_agent.config import Config
from rca_agent.daemon.history.knowledge import without_origins
from rca_agent.daemon.history.window import RollingWindow
from rca_agent.daemon.incident import utc
from rca_agent.daemon.store.graphs import ScheduledGraph
from rca_agent.daemon.worker import Worker, jobs
from rca_agent.discovery.graph import Edge
from rca_agent.report.model import Report
from rca_agent.report.queries import with_queries
from rca_agent.window.series import forget_names


@dataclass(frozen=True)
class AnalysisRequest:
    batch: Batch
    target: str | None
    at: float
    began: float  # the best guess at the onset, before any analysis
    in_window: "Callable[[RollingWindow], AnalysisRequest] | None" = None  # puts it again, in a longer window
    series: tuple[str | None, ...] = ()  # behind each of the alerts that it is about


class Analyzer:
    def __init__(self) -> None:
        self.worker = Worker()
        self._spawns: int | None = None  # of the worker, when it was last warmed
        self._named_at = 0.0
        self._graph_at: datetime | None = None

    def analyze(self, request: AnalysisRequest, scheduled: ScheduledGraph | None, config: Config) -> Report:
        batch = without_origins(request.batch)
        job = partial(jobs.analyze, batch, request.target, utc(request.at), scheduled, config.analysis)
        return with_queries(self.worker.call(job, config.daemon.work_timeout), request.batch.context)

    def check_edges(
        self, batch: Batch, scheduled: ScheduledGraph, edges: Sequence[Edge], config: Config
    ) -> list[Edge]:
        job = partial(jobs.check_edges, without_origins(batch), scheduled, edges)
        return self.worker.call(job, config.daemon.work_timeout)

    def keep_warm(self, window: RollingWindow, scheduled: ScheduledGraph | None, config: Config) -> None:
        def prepare(job: Callable[[], object]) -> None:
            with suppress(RcaError):  # the next analysis would say the same
                self.worker.call(job, config.daemon.work_timeout)

        if self._spawns != self.worker.spawns:
            prepare(partial(jobs.warm_up, config.analysis))
            self._named_at, self._graph_at = 0.0, None
        if window.end and abs(window.end - self._named_at) > window.span / 4:
            self._named_at, batch = window.end, without_origins(window.batch)
            forget_names()  # this process reads names too
            prepare(partial(jobs.renew_names, Batch(batch.frame.iloc[:0], batch.context)))
        if scheduled and scheduled.learned_at != self._graph_at:
            self._graph_at = scheduled.learned_at
            prepare(partial(jobs.unpack, scheduled))
        self._spawns = self.worker.spawns  # last, so that a crash in here is not repeated for ever
