"""One fault among many entities."""

import numpy as np
import pandas as pd
import pytest

import rca_agent
from benchmarks.simulator import simulate
from connectors.context import Alerting, Context
from rca_agent.quiet import quiet_history
from tests.ranking.shop import ask, column, culprit

ROWS, FAULT_ROWS = 60, 8


@pytest.fixture(scope="module")
def fleet():
    """3,000 services in namespaces of 20. The first has just begun to use 60% more CPU."""
    values = np.random.default_rng(0).uniform(0.95, 1.05, (ROWS, 3000))
    values[-FAULT_ROWS:, 0] *= 1.6
    names = [column("cpu_cores", f"s{number}", namespace=f"n{number // 20}") for number in range(3000)]
    return pd.DataFrame(values, np.arange(ROWS) * 15.0, names)


def test_a_mild_anomaly_among_thousands_is_no_incident_by_itself(fleet):
    assert rca_agent.analyze(fleet, use_graph=False).verdict == "no_anomaly"


def test_it_is_one_when_the_alert_is_about_it_or_its_namespace(fleet):
    alert = Context(scope={"namespace": "n0"}, alerting=(Alerting(fleet.index[-1]),))
    for question in ({"target": fleet.columns[0]}, {"context": alert}):
        assert rca_agent.analyze(fleet, use_graph=False, **question).causes[0].entity == "s0"


def test_it_stays_out_of_learning_all_the_same(fleet):
    assert len(quiet_history(fleet).dropna()) == ROWS - FAULT_ROWS


@pytest.mark.parametrize(
    ("scenario", "seed", "calls_known"),
    [
        pytest.param("cpu", 108, True, id="a few retries do not explain a long delay"),
        pytest.param("errors", 111, True, id="a storm of retries explains the overload below it"),
        pytest.param("load_surge", 112, True, id="a late burst of a few victims is not the onset"),
        pytest.param("network_delay", 121, False, id="a rare call shows in the callee's load"),
    ],
)
def test_a_fault_deep_in_a_large_application(scenario, seed, calls_known):
    case = simulate(scenario, series=2500, rows=720, seed=seed)
    topology = case.topology if calls_known else None
    report = ask(case.frame, case.target, topology=topology, context=case.context)
    assert culprit(report) in case.causes


def test_the_onset_is_sought_where_the_calls_lead():
    case = simulate("short_window", series=20_000, seed=115)
    report = rca_agent.analyze(case.frame, case.target, topology=case.topology)
    assert culprit(report) in case.causes


@pytest.mark.parametrize("seed", range(3))
def test_a_victims_spike_shortly_before_the_fault_does_not_make_it_the_cause(seed):
    random, rows, onset = np.random.default_rng(seed), 200, 176
    db = 0.1 * random.normal(1, 0.05, rows) * np.where(np.arange(rows) >= onset, 2, 1)
    api = 0.2 * random.normal(1, 0.02, rows) * np.where(np.arange(rows) >= onset, 10, 1)
    api[onset - 6] = 1.2
    latencies = {"db": db, "api": api, "web": api + 0.05 * random.normal(1, 0.05, rows)}
    frame = pd.DataFrame({column("latency_seconds", name): one for name, one in latencies.items()})
    frame.index = np.arange(rows) * 15.0
    calls = [("web", "api"), ("api", "db")]
    assert rca_agent.analyze(frame, frame.columns[-1], topology=calls).causes[0].entity == "db"


def test_a_strangers_faint_shift_among_thousands_of_series_is_not_taken_for_the_cause():
    random, rows, onset = np.random.default_rng(0), 300, 260
    names = [column("latency_seconds", f"s{number}") for number in range(5000)]
    frame = pd.DataFrame(random.normal(0.1, 0.002, (rows, 5000)), np.arange(rows) * 15.0, names)
    frame.iloc[onset:, 0] *= 2
    frame[column("error_ratio", "stranger")] = np.where(np.isin(np.arange(rows), [270, 271, 285]), 0.01, 0)
    report = rca_agent.analyze(frame, names[0], topology=[("s0", "s1")])
    assert all(cause.confidence < 0.3 for cause in report.causes if cause.entity == "stranger")
