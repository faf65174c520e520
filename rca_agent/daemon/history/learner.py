"""Learns the scheduled graph, in a process of its own."""

import math
import os
import time
from collections.abc import Callable
from functools import partial

from threadpoolctl import threadpool_limits

from connectors.context import Context
from connectors.protocol import Batch
from rca_agent.config import Config
from rca_agent.daemon.health.jobs import Jobs
from rca_agent.daemon.health.logs import log
from rca_agent.daemon.history.baseline import with_past
from rca_agent.daemon.history.budget import Throttle
from rca_agent.daemon.history.window import RollingWindow
from rca_agent.daemon.store import Store
from rca_agent.daemon.store.graphs import ScheduledGraph
from rca_agent.daemon.worker import Worker
from rca_agent.executor import make_executor
from rca_agent.scheduled import MIN_ROWS, learn
from rca_agent.window.series import forget_names


class Learner:
    def __init__(self, store: Store, jobs: Jobs, clock: Callable[[], float]) -> None:
        self.worker, self.throttle = Worker("learning", niceness=8), Throttle("Learning", clock)
        self._store, self._jobs, self._clock = store, jobs, clock

    def learn_if_due(self, window: RollingWindow, config: Config) -> None:
        if len(window.batch.frame) < MIN_ROWS or not self.throttle.is_due():
            return
        last, interval = self._store.graphs.newest(), config.daemon.relearn_interval
        if last and is_current(last, config):
            age = self._clock() - last.learned_at.timestamp()
            if 0 <= age < interval or (window.end or 0) <= last.data_end.timestamp():
                return
        self.throttle.wait(min(interval, 60))  # too few rows may be quiet
        self._jobs.run("learn", lambda: self._learn(window, config, last))
        if self._jobs["learn"].error:
            self.throttle.wait(interval)

    def _learn(self, window: RollingWindow, config: Config, previous: ScheduledGraph | None) -> None:
        batch = with_past(window.batch, self._store, closed_before=None)
        since = previous.data_end.timestamp() if previous else self._clock()
        told = Context(changes=self._store.changes.between(since - window.span, self._clock()))
        batch = Batch(batch.frame, config.topology.declared.over(told).over(batch.context))
        job = partial(_fit, batch, config, previous, self._clock())
        new, cpu_seconds = self.worker.call(job, config.daemon.work_timeout)
        if new:
            self._store.graphs.add(new, keep_for=window.span)
            self.throttle.spent(cpu_seconds, config.daemon.relearn_interval, config.daemon.budget)
            log("learned", method=config.analysis.method, series=batch.frame.shape[1], edges=new.edge_count)


def is_current(scheduled: ScheduledGraph, config: Config) -> bool:
    return scheduled.settings == config.analysis.model_dump_json()


def _fit(
    batch: Batch, config: Config, previous: ScheduledGraph | None, now: float
) -> tuple[ScheduledGraph | None, float]:
    """The graph, or None while there is too little quiet history, and the CPU seconds that it took."""
    started = time.process_time()
    forget_names()  # of pods that have died since the last fit
    threads = min(math.ceil(config.daemon.budget.cpus), os.cpu_count() or 1)
    with threadpool_limits(1):  # the executor's threads are the parallelism
        executor = make_executor(config.cluster, threads)
        learned = learn(batch, config.analysis, executor, previous.graph if previous else None)
    new = ScheduledGraph.of(learned.graph, now, learned.data_end.timestamp()) if learned else None
    return new, time.process_time() - started
