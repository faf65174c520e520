"""Learns the scheduled graph."""

import math
import os
import time
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

import rca_agent
from connectors.protocol import Batch
from rca_agent.analysis import quiet_history
from rca_agent.config import Config
from rca_agent.discovery.graph import Graph
from rca_agent.executor import make_executor
from rca_agent.window.series import forget_names

MIN_ROWS = 60


@dataclass(frozen=True)
class Fit:
    graph: Graph
    data_end: float
    cpu_seconds: float


def fit(batch: Batch, config: Config, previous: Graph | None) -> Fit | None:
    """None while there is too little quiet history."""
    started = time.process_time()
    forget_names()  # of pods that have died since the last fit
    quiet = quiet_history(batch.frame, batch.context)
    used = quiet.index[quiet.notna().any(axis="columns")]
    if len(used) < MIN_ROWS:
        return None
    threads = min(math.ceil(config.daemon.budget.cpus), os.cpu_count() or 1)
    with threadpool_limits(1):  # the executor's threads are the parallelism
        graph = rca_agent.discover(
            quiet,
            settings=config.analysis,
            topology=batch.context.calls or None,
            executor=make_executor(config.cluster, threads),
            previous=previous,
        )
    return Fit(graph, float(used[-1]), time.process_time() - started)
