"""Relearns the causal graph on schedule, as background work of the worker."""

from collections.abc import Callable
from functools import partial

from connectors.protocol import Batch
from rca_agent.config import Config
from rca_agent.daemon.health.jobs import Jobs
from rca_agent.daemon.health.logs import log
from rca_agent.daemon.knowledge.context import Knowledge, without_origins
from rca_agent.daemon.store import Store
from rca_agent.daemon.store.graphs import ScheduledGraph
from rca_agent.daemon.window.budget import Throttle
from rca_agent.daemon.window.rolling import RollingWindow
from rca_agent.daemon.worker import Worker
from rca_agent.daemon.worker.jobs import learn
from rca_agent.scheduled import MIN_ROWS


class Learner:
    def __init__(self, worker: Worker, store: Store, jobs: Jobs, clock: Callable[[], float]) -> None:
        self._worker, self.throttle = worker, Throttle("Learning", clock)
        self._store, self._jobs, self._clock = store, jobs, clock

    def learn_if_due(self, window: RollingWindow, knowledge: Knowledge) -> None:
        config = knowledge.config
        if not window.is_filled or len(window.batch.frame) < MIN_ROWS or not self.throttle.is_due():
            return
        last, interval = self._store.graphs.newest(), config.daemon.relearn_interval
        if last and has_current_settings(last, config):
            age = self._clock() - last.learned_at.timestamp()
            if 0 <= age < interval or (window.end or 0) <= last.data_end.timestamp():
                return
        self.throttle.wait(min(interval, 60))  # in case too few rows are quiet
        self._jobs.run("learn", lambda: self._learn(window, knowledge, last))
        if self._jobs["learn"].error:
            self.throttle.wait(interval)

    def _learn(self, window: RollingWindow, knowledge: Knowledge, previous: ScheduledGraph | None) -> None:
        config = knowledge.config
        batches, timeout = [window.batch], config.daemon.work_timeout
        series, newest_row = batches[0].frame.shape[1], float(batches[0].frame.index[-1])
        new, cpu_seconds = self._worker.call_in_background(
            self._job(batches.pop(), window.span, knowledge, previous), timeout
        )
        if new:
            self._store.graphs.add(new, keep_for=window.span)
            self.throttle.spent(cpu_seconds, config.daemon.relearn_interval, config.daemon.budget)
            log(
                "learned",
                method=config.analysis.method,
                series=series,
                edges=new.edge_count,
                newest_row=newest_row,
            )

    def _job(
        self, held: Batch, span: float, knowledge: Knowledge, previous: ScheduledGraph | None
    ) -> Callable[[], tuple[ScheduledGraph | None, float]]:
        config, now = knowledge.config, self._clock()
        since = previous.data_end.timestamp() if previous else now
        batch = knowledge.added_to(without_origins(held), now, since=since - span)
        cpus = config.daemon.budget.cpus
        return partial(learn, [batch], config.analysis, config.cluster, cpus, previous, now)


def has_current_settings(scheduled: ScheduledGraph, config: Config) -> bool:
    return scheduled.settings == config.analysis.model_dump_json()
