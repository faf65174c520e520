from dataclasses import replace
from datetime import UTC, datetime

import pytest

from benchmarks.simulator import simulate
from connectors.protocol import Batch
from rca_agent import scheduled
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.daemon.store.graphs import ScheduledGraph
from rca_agent.daemon.worker import jobs
from rca_agent.discovery.graph import Graph
from rca_agent.evaluation import replay as module
from rca_agent.evaluation.daemon_setup import Setup
from rca_agent.evaluation.replay import replay
from rca_agent.scheduled import Learned

CASE = simulate("errors", services=10, rows=200)
BATCH = Batch(CASE.frame, replace(CASE.context, calls=tuple(CASE.topology)))
TIMES = CASE.frame.index


@pytest.fixture
def fits(monkeypatch):
    """The last row that each scheduled fit was given."""
    ends = []

    def learn(batch, settings):
        ends.append(batch.frame.index[-1])
        return scheduled.learn(batch, settings)

    monkeypatch.setattr(module, "learn", learn)
    return ends


def stored(data_end):
    graph = Graph("stored", tuple(CASE.frame.columns), ())
    return Setup(AnalysisSettings(max_lag=3), Learned(graph, datetime.fromtimestamp(data_end, UTC)))


def test_a_case_without_a_graph_gets_the_one_that_the_schedule_would_have_given(fits):
    report = replay(BATCH, CASE.target, TIMES[-1], AnalysisSettings(), None, relearn_interval=600)
    assert (report.graph.source, report.top_cause.entity) == ("given", CASE.causes[0])
    assert fits == [TIMES[179]]  # the 60th row, and then every 40


def test_a_graph_that_saw_the_fault_gives_way_to_an_earlier_one(fits):
    report = replay(BATCH, CASE.target, TIMES[-1], AnalysisSettings(), stored(TIMES[-1]))
    assert report.graph.method == "var-lingam"
    assert fits[-1] <= CASE.onset


def test_a_stored_graph_is_used_unless_other_settings_are_asked_for(fits):
    used = replay(BATCH, CASE.target, TIMES[-1], AnalysisSettings(), stored(TIMES[99])).graph
    assert (used.source, fits) == ("given", [])
    other = AnalysisSettings(method="pc")
    assert replay(BATCH, CASE.target, TIMES[-1], other, stored(TIMES[99])).graph.method == "pc"


def test_a_daemon_that_had_no_graph_learned_one_on_the_spot(fits):
    report = replay(BATCH, CASE.target, TIMES[-1], AnalysisSettings(), Setup(AnalysisSettings(), None))
    assert (report.graph.source, fits) == ("learned", [])


def test_the_answer_is_the_daemons():
    case, settings = simulate("cpu", services=10, rows=200, seed=1), AnalysisSettings()
    batch, times = Batch(case.frame, case.context), case.frame.index
    learned = scheduled.learn(Batch(case.frame.iloc[:100], case.context), settings)
    kept = ScheduledGraph.of(learned.graph, times[99], times[99])
    live = jobs.analyze(batch, case.target, times[-1], kept, settings)
    assert replay(batch, case.target, times[-1], settings, Setup(settings, learned)) == live
