"""The jobs that run in the worker. Each imports its heavy libraries itself, so that the daemon does not."""

import gc
import math
import os
import time
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd

import rca_agent
from connectors.protocol import Batch
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.config.cluster import ClusterSettings
from rca_agent.daemon.store.graphs import ScheduledGraph
from rca_agent.discovery.graph import Edge
from rca_agent.report.model import Report
from rca_agent.window.series import catalogue
from rca_agent.window.topology import match_topology


def analyze(
    batch: Batch,
    target: str | None,
    at: datetime,
    scheduled: ScheduledGraph | None,
    settings: AnalysisSettings,
) -> Report:
    graph = scheduled.map_only if scheduled else None
    return rca_agent.analyze(batch.frame, target, at, graph=graph, context=batch.context, settings=settings)


def check_edges(batch: Batch, scheduled: ScheduledGraph, edges: Sequence[Edge]) -> list[Edge]:
    from rca_agent.learning import annotate
    from rca_agent.quiet import quiet_history

    return annotate(scheduled.unpack(), quiet_history(batch.frame, batch.context), edges, logarithms=True)


def learn(
    batches: list[Batch],
    settings: AnalysisSettings,
    cluster: ClusterSettings,
    cpus: float,
    previous: ScheduledGraph | None,
    now: float,
) -> tuple[ScheduledGraph | None, float]:
    """The graph, or None while there is too little quiet history, and the CPU seconds that it took.

    The one batch is taken out of its list, so that its samples can be freed on the way.
    """
    from threadpoolctl import threadpool_limits

    from rca_agent import scheduled
    from rca_agent.executor import make_executor

    started = time.process_time()
    with threadpool_limits(1):  # the executor's threads are the parallelism
        executor = make_executor(cluster, min(math.ceil(cpus), os.cpu_count() or 1))
        learned = scheduled.learn(batches.pop(), settings, executor, previous.unpack() if previous else None)
    new = ScheduledGraph.of(learned.graph, now, learned.data_end.timestamp()) if learned else None
    del learned
    gc.collect()  # also empties Python's free lists, whose few objects keep much freed memory from the system
    return new, time.process_time() - started


def warm_up(settings: AnalysisSettings) -> None:
    """Loads the libraries and the kernels, by running one small analysis."""
    values = np.random.default_rng(0).laplace(100, 1, (120, 4)).cumsum(axis=1)
    values[-10:] *= 2
    names = ["db_cpu", "db_latency", "api_latency", "web_latency"]
    rca_agent.analyze(pd.DataFrame(values, np.arange(120) * 15.0, names), names[-1], settings=settings)
    gc.freeze()  # otherwise each full collection walks through all of their objects


def prepare(batch: Batch, scheduled: ScheduledGraph | None) -> None:
    """Leaves the series' descriptions, the unpacked graph and the fleet's structure in their caches."""
    from rca_agent.dependencies import join
    from rca_agent.ranking.model.structure import build_structure

    series, entities = catalogue(batch.frame.columns, batch.context.series)
    if scheduled:
        context = match_topology(batch.context, series, entities).context
        calls = join(scheduled.map_only.memory, context, series, entities)
        build_structure(series, entities, context, calls).build_indexes()
