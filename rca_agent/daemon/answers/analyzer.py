"""Calls `analyze` in a process of its own, which has done ahead of time all that needs no alert."""

import gc
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd

import rca_agent
from connectors.errors import RcaError
from connectors.protocol import Batch
from rca_agent.config import Config
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.daemon.history.window import RollingWindow
from rca_agent.daemon.incident import utc
from rca_agent.daemon.store.graphs import ScheduledGraph
from rca_agent.daemon.worker import Worker
from rca_agent.report.model import Report
from rca_agent.window.series import describe, forget_names


@dataclass(frozen=True)
class Question:
    batch: Batch
    target: str | None
    at: float
    began: float  # the best guess at the onset, before any analysis


class Analyzer:
    def __init__(self) -> None:
        self.worker = Worker("the analysis", niceness=2)
        self._spawns: int | None = None  # of the worker, when it was last warmed
        self._named_at = 0.0
        self._graph_at: datetime | None = None

    def analyze(self, question: Question, scheduled: ScheduledGraph | None, config: Config) -> Report:
        job = partial(_analyze, question, scheduled, config.analysis)
        return self.worker.call(job, config.daemon.work_timeout)

    def keep_warm(self, window: RollingWindow, scheduled: ScheduledGraph | None, config: Config) -> None:
        def prepare(job: Callable[[], object]) -> None:
            with suppress(RcaError):  # the next analysis would say the same
                self.worker.call(partial(_prepare, job), config.daemon.work_timeout)

        if self._spawns != self.worker.spawns:
            prepare(partial(_rehearse, config.analysis))
            self._named_at, self._graph_at = 0.0, None
        if window.end and abs(window.end - self._named_at) > window.span / 4:
            self._named_at, renew = window.end, partial(_renew_names, window.batch.frame.columns.tolist())
            renew()  # this process reads names too
            prepare(renew)
        if scheduled and scheduled.learned_at != self._graph_at:
            self._graph_at = scheduled.learned_at
            prepare(partial(getattr, scheduled, "graph"))
        self._spawns = self.worker.spawns  # last, so that a crash in here is not repeated for ever


def _analyze(question: Question, scheduled: ScheduledGraph | None, settings: AnalysisSettings) -> Report:
    return rca_agent.analyze(
        question.batch.frame,
        question.target,
        utc(question.at),
        graph=scheduled.graph if scheduled else None,
        context=question.batch.context,
        settings=settings,
    )


def _prepare(job: Callable[[], object]) -> None:
    """What `job` leaves in caches is then out of the way of the collections during an analysis."""
    job()
    gc.unfreeze()
    gc.collect()
    gc.freeze()


def _rehearse(settings: AnalysisSettings) -> None:
    """One small analysis loads the libraries and the kernels."""
    values = np.random.default_rng(0).laplace(100, 1, (120, 4)).cumsum(axis=1)
    values[-10:] *= 2
    names = ["db_cpu", "db_latency", "api_latency", "web_latency"]
    rca_agent.analyze(pd.DataFrame(values, np.arange(120) * 15.0, names), names[-1], settings=settings)


def _renew_names(names: list[str]) -> None:
    """Drops the names of dead pods from their cache, and fills it with the living."""
    forget_names()
    describe(names)
