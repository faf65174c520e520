"""Learning the graph of a whole simulated fleet, in full and after a small change."""

import os
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.edges import f1, links
from benchmarks.measure import Row, main
from benchmarks.simulator import simulate
from rca_agent import discover
from rca_agent.executor import LocalExecutor

ROWS, NEW_ROWS = 720, 20


def timed(frame, **options):
    start = time.process_time()
    with threadpool_limits(1):  # as in the daemon, the executor's threads are the parallelism
        graph = discover(frame, executor=LocalExecutor(os.cpu_count()), **options)
    return graph, time.process_time() - start


def run(quick: bool):
    """CPU time and edge accuracy of `discover` from 500 to 100,000 series."""
    for size in (500, 2000) if quick else (500, 2000, 20_000, 100_000):
        fleet = simulate("healthy", series=size, rows=ROWS + NEW_ROWS, gaps=0.01)
        frame, later, truth = fleet.frame.iloc[:ROWS], fleet.frame.iloc[NEW_ROWS:], links(fleet.edges)
        discover(frame.iloc[:, :100])  # loads the kernels
        knowledge = {
            "no topology": {},
            "calls and placement known": {
                "topology": fleet.topology,
                "context": {"placement": fleet.context.placement},
            },
            "calls known": {"topology": fleet.topology},
        }
        for known in knowledge if size <= 20_000 else ["calls known"]:
            graph, took = timed(frame, **knowledge[known])
            task, score = f"{size:,} series x {ROWS} rows, {known}", f1(links(graph.edges), truth)
            yield Row(f"learn {task}", took, note="CPU time")
            yield Row(f"edges of {task}", score, "F1", goal="at least 0.60", met=score >= 0.6)
        if size <= 20_000:
            later = later * np.where(np.arange(size) % 100, 1, 2)
            _, took = timed(later, topology=fleet.topology, previous=graph)
            yield Row(
                f"relearn {size:,} series, {NEW_ROWS} rows later, 1% of them doubled", took, note="CPU time"
            )


if __name__ == "__main__":
    main(run)
