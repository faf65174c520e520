"""Partitioning, merging and relearning."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from benchmarks.edges import f1, links
from rca_agent import discover
from rca_agent.executor import LocalExecutor
from rca_agent.learning import partition


class Elsewhere:
    """Runs each task on a pickled copy, the last first."""

    tasks = 0

    def map(self, fn, items):
        results = [
            pickle.loads(pickle.dumps(fn))(pickle.loads(pickle.dumps(item))) for item in list(items)[::-1]
        ]
        self.tasks += len(results)
        return reversed(results)


@pytest.fixture
def fleet_sized(monkeypatch):
    """Sends a small frame the way of a very large one."""
    monkeypatch.setattr(partition, "_EVERY_LAG_UP_TO", 0)
    monkeypatch.setattr(partition, "_BLOCK", 64)


def test_parts_recover_the_graph(wide):
    frame, truth = wide
    graph = discover(frame)
    assert f1(links(graph.edges), truth) > 0.93
    assert len({(edge.cause, edge.effect, edge.lag) for edge in graph.edges}) == len(graph.edges)


def test_the_coarse_screen_loses_little(wide, fleet_sized):
    frame, truth = wide
    assert f1(links(discover(frame).edges), truth) > 0.9


def test_the_topology_brings_together_what_is_out_of_reach(fleet_sized, monkeypatch):
    monkeypatch.setattr(partition, "_REACH", 64)
    values = np.random.default_rng(0).exponential(size=(300, 200))
    values[:, :100] += values[:, 100:]
    name = 'latency_seconds{{service="s{:03}"}}'.format
    frame = pd.DataFrame(values, columns=list(map(name, range(200))))
    graph = discover(frame, topology=[(f"s{i:03}", f"s{i + 100:03}") for i in range(100)])
    assert f1(links(graph.edges), {(name(i + 100), name(i)) for i in range(100)}) > 0.98


def test_every_executor_gives_the_same_graph(wide, fleet_sized):
    frame, elsewhere = wide[0].iloc[:, :100], Elsewhere()
    graph = discover(frame, bootstrap=3)
    assert all(edge.support is not None for edge in graph.edges)
    assert graph == discover(frame, bootstrap=3, executor=LocalExecutor(2))
    assert graph == discover(frame, bootstrap=3, executor=elsewhere)
    assert elsewhere.tasks > 5


def test_no_matrix_over_all_series_is_held():
    frame = pd.DataFrame(np.random.default_rng(0).random((100, 5000)))
    discover(frame.iloc[:, :100])
    tracemalloc.start()
    discover(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 5000 * 4 / 2


def test_nothing_is_relearned_while_the_graph_fits(wide):
    frame, elsewhere = wide[0], Elsewhere()
    before = discover(frame.iloc[:-10])
    after = discover(frame.iloc[10:], previous=before, executor=elsewhere)
    assert (elsewhere.tasks, after.updates) == (0, 1)
    assert links(after.edges) == links(before.edges)


def test_what_changed_is_relearned(wide):
    frame, elsewhere = wide[0], Elsewhere()
    before = discover(frame)
    gone = next(edge.cause for edge in before.edges if edge.cause not in ("x1", "x2", "x3", edge.effect))
    noise = np.random.default_rng(0).exponential(size=len(frame))
    changed = frame.assign(x1=frame.x1 + frame.x2, new=frame.x3 + noise).drop(columns=gone)
    after = discover(changed, previous=before, executor=elsewhere)
    assert {("x2", "x1"), ("x3", "new")} <= links(after.edges)
    assert not any(gone in link for link in links(after.edges))
    assert f1(links(after.edges), links(discover(changed).edges)) > 0.95
    assert 0 < elsewhere.tasks <= 2


def test_other_settings_or_many_updates_relearn_everything(wide):
    frame = wide[0].iloc[:, :80]
    graphs = [discover(frame)]
    assert discover(frame, "pc", previous=graphs[0]) == discover(frame, "pc")
    for _ in range(12):
        graphs.append(discover(frame, previous=graphs[-1]))
    assert [graph.updates for graph in graphs] == [*range(12), 0]
