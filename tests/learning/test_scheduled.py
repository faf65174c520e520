"""Learning on schedule, which reads the window in chunks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.simulator import simulate
from connectors.context import Context
from connectors.protocol import Batch
from rca_agent import discover, scheduled
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.quiet import quiet_history

SETTINGS = AnalysisSettings()


def learned_from_a_frame(batch, **options):
    return discover(
        quiet_history(batch.frame, batch.context), context=batch.context, logarithms=True, **options
    )


@pytest.mark.parametrize("past", [(0, 30), (100, 120), (60, 200)])
def test_the_graph_is_that_of_the_quiet_history(past):
    case = simulate("cpu", services=12, rows=400, gaps=0.01, seed=1)
    times = case.frame.index
    batch = Batch(case.frame, replace(case.context, past_incidents=((times[past[0]], times[past[1]]),)))
    learned = scheduled.learn(batch, SETTINGS)
    assert learned.graph.edges
    assert learned.graph == learned_from_a_frame(batch)
    assert learned.data_end.timestamp() < times[-1]
    again = scheduled.learn(batch, SETTINGS, previous=learned.graph)
    assert again.graph == learned_from_a_frame(batch, previous=learned.graph)


def test_the_pace_is_that_of_the_merged_series():
    names = [f'cpu{{pod="p{i}",service="a"}}' for i in range(8)] + [
        f'latency{{service="{s}"}}' for s in "abc"
    ]
    values = np.random.default_rng(0).uniform(1, 2, (400, len(names)))
    values[::2, 8:] = np.nan
    batch = Batch(pd.DataFrame(values, 15.0 * np.arange(400), names))
    graph = scheduled.learn(batch, SETTINGS).graph
    assert graph == learned_from_a_frame(batch)
    assert len(graph.series) == 4
    assert 190 < graph.rows <= 200


def test_nothing_is_learned_from_one_long_incident():
    frame = simulate("healthy", services=10, rows=200).frame
    context = Context(past_incidents=((frame.index[0], frame.index[-1]),))
    assert scheduled.learn(Batch(frame, context), SETTINGS) is None
