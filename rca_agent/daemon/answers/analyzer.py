"""Calls `analyze` in the worker, and has the worker do ahead of time whatever needs no alert."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from connectors.context import Context
from connectors.errors import RcaError
from connectors.protocol import Batch
from rca_agent.config import Config
from rca_agent.daemon.incident import utc
from rca_agent.daemon.knowledge.context import Knowledge, without_origins
from rca_agent.daemon.store.graphs import ScheduledGraph
from rca_agent.daemon.window.rolling import RollingWindow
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
    in_window: "Callable[[RollingWindow], AnalysisRequest] | None" = None  # rebuilds it for a longer window
    series: tuple[str | None, ...] = ()  # the series behind each of its alerts


class Analyzer:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self._spawns: int | None = None  # of the worker, when it last loaded its kernels
        self._prepared_for: tuple[float | None, datetime | None] | None = None  # newest row and graph
        self._names_forgotten_at: float | None = None

    def analyze(self, request: AnalysisRequest, scheduled: ScheduledGraph | None, config: Config) -> Report:
        batch = without_origins(request.batch)
        job = partial(jobs.analyze, batch, request.target, utc(request.at), scheduled, config.analysis)
        report = self.worker.call(job, config.daemon.work_timeout)
        return with_queries(report, _of_charted_entities(request.batch.context, report))

    def check_edges(
        self, batch: Batch, scheduled: ScheduledGraph, edges: Sequence[Edge], config: Config
    ) -> list[Edge]:
        job = partial(jobs.check_edges, without_origins(batch), scheduled, edges)
        return self.worker.call(job, config.daemon.work_timeout)

    def keep_warm(
        self, window: RollingWindow, knowledge: Knowledge, scheduled: ScheduledGraph | None
    ) -> bool:
        """Has the worker load its kernels, and fill its caches for each new row and graph.

        Returns whether there was anything new.
        """

        def run(job: Callable[[], object]) -> None:
            with suppress(RcaError):  # the next analysis will report the same error
                self.worker.call(job, knowledge.config.daemon.work_timeout)

        if self._spawns != self.worker.spawns:
            run(partial(jobs.warm_up, knowledge.config.analysis))
            self._prepared_for = None
        end = window.end
        if is_new := self._prepared_for != (latest := (end, scheduled.learned_at if scheduled else None)):
            self._prepared_for = latest
            self._names_forgotten_at = forgotten_at = self._names_forgotten_at or end
            if end and forgotten_at and abs(end - forgotten_at) > window.span / 4:
                self._names_forgotten_at = end  # many of the cached names are of dead pods by now
                forget_names()
                run(forget_names)
            batch = knowledge.added_to(without_origins(window.batch))
            run(partial(jobs.prepare, Batch(batch.frame.iloc[:0], batch.context), scheduled))
        self._spawns = self.worker.spawns  # last, so that a crash in here is not repeated for ever
        return is_new


def _of_charted_entities(context: Context, report: Report) -> Context:
    """Only the series that a chart's query can join, since looking through a large fleet's is slow."""
    infos = context.series
    entities = {
        (info := infos.get(name)) and info.entity for name in report.charts if name in context.origins
    }
    if None in entities:
        return context
    series = {name: info for name, info in infos.items() if info.entity in entities}
    origins = {name: context.origins[name] for name in series if name in context.origins}
    return replace(context, series=series, origins=origins)
