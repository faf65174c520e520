import networkx as nx
import numpy as np
import pandas as pd
import pytest

from benchmarks.simulator import SCENARIOS, simulate
from benchmarks.simulator.mechanics import queue_length
from connectors.names import parse_series

FAULTS = [name for name in SCENARIOS if name != "healthy"]
SEEDS = range(4)


def usual_and_now(case):
    return case.frame[case.frame.index < case.onset].median(), case.frame.iloc[-4:].median()


def growth(case):
    usual, now = usual_and_now(case)
    return now / usual - 1


def of(values, entity, metric=""):
    return values[[name for name in values.index if f'"{entity}"' in name and name.startswith(metric)]]


def entry(case):
    return parse_series(case.target)[1]["service"]


def dependencies(case):
    return nx.descendants(nx.DiGraph(case.topology), entry(case)) | {entry(case)}


def test_a_seed_fixes_everything():
    first, again, other = (simulate("crash", seed=seed, gaps=0.05) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first.frame, again.frame)
    assert (first.context, first.edges, first.causes) == (again.context, again.edges, again.causes)
    assert first.target != other.target


@pytest.mark.parametrize("scenario", FAULTS)
@pytest.mark.parametrize(("services", "step"), [(10, 15), (40, 5), (20, 300)])
def test_every_fault_moves_the_target(scenario, services, step):
    case = simulate(scenario, services=services, step=step)
    before = case.frame.loc[case.frame.index < case.onset, case.target]
    assert case.frame[case.target].iloc[-4:].median() > before.median() + 4 * before.std()
    assert (case.frame.fillna(0) >= 0).all(axis=None)


@pytest.mark.parametrize("scenario", [name for name in FAULTS if name != "crash"])
def test_every_cause_shows_in_its_own_series_and_can_reach_the_target(scenario):
    case = simulate(scenario)
    usual, now = usual_and_now(case)
    sigmas = (now - usual) / case.frame[case.frame.index < case.onset].std()
    upstream = nx.ancestors(nx.DiGraph((edge.cause, edge.effect) for edge in case.edges), case.target)
    for cause in case.causes:
        assert of(sigmas[[*upstream, case.target]], cause).max() > 4


def test_a_healthy_window_has_no_cause_and_a_level_target():
    case = simulate("healthy", seed=1)
    assert (case.causes, case.onset) == ((), None)
    latency = case.frame[f'latency_seconds{{service="{entry(case)}"}}']
    assert latency.iloc[-12:].median() == pytest.approx(latency.median(), rel=0.15)


def test_the_victim_moves_ten_times_more_than_its_cause():
    ratios = []
    for case in (simulate("loud_victim", seed=seed) for seed in range(9)):
        latency = growth(case).filter(like="latency")
        ratios.append(latency.max() / of(latency, case.causes[0]).item())
    assert np.median(ratios) >= 10


@pytest.mark.parametrize("seed", SEEDS)
def test_callers_see_more_of_a_network_delay_than_its_cause(seed):
    case = simulate("network_delay", seed=seed)
    usual, now = usual_and_now(case)
    added = (now - usual).filter(like="latency")
    callers = [caller for caller, callee in case.topology if callee == case.causes[0]]
    assert max(of(added, caller).item() for caller in callers) > 1.5 * of(added, case.causes[0]).item()


def test_a_surge_is_blamed_on_the_entry_where_it_arrives():
    case = simulate("load_surge")
    assert case.causes == (entry(case),)
    assert of(growth(case), entry(case), "requests").item() > 0.3


@pytest.mark.parametrize("seed", SEEDS)
def test_a_noisy_neighbour_shares_a_node_but_is_not_called(seed):
    case = simulate("noisy_neighbour", seed=seed)
    greedy = parse_series(of(growth(case), case.causes[0], "cpu").idxmax())[1]["pod"]
    [node] = [place.node for place in case.context.placement if place.pod == greedy]
    assert case.causes[0] not in dependencies(case)
    assert {place.entity for place in case.context.placement if place.node == node} & dependencies(case)


def test_only_one_replica_is_bad():
    case = simulate("bad_replica")
    cpu = of(growth(case), case.causes[0], "cpu")
    assert len(cpu) >= 3
    assert (cpu > 0.5).sum() == 1


def test_a_crash_ends_the_series_of_its_service_alone():
    case = simulate("crash")
    last = case.frame.iloc[-1]
    assert set(last.index[last.isna()]) == set(of(last, case.causes[0]).index)
    assert case.frame[case.frame.index < case.onset].notna().all(axis=None)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_loudest_latency_is_unrelated(seed):
    case = simulate("louder_unrelated", seed=seed)
    loudest = parse_series(growth(case).filter(like="latency").idxmax())[1]["service"]
    assert loudest not in dependencies(case)


def test_two_causes_do_not_depend_on_each_other():
    case = simulate("two_causes")
    calls = nx.DiGraph(case.topology)
    assert not nx.has_path(calls, *case.causes)
    assert not nx.has_path(calls, *reversed(case.causes))


def test_late_and_long_incidents():
    late, long = simulate("late_alert"), simulate("short_window")
    assert late.frame.index[-1] - late.onset >= 15 * 60
    assert (long.frame.index >= long.onset).mean() > 0.5
    with pytest.raises(ValueError, match="18 minutes"):
        simulate("late_alert", step=1)


def test_a_guilty_rollout_comes_with_a_harmless_one():
    case = simulate("errors")
    assert sorted(change.entity in case.causes for change in case.context.changes) == [False, True]


@pytest.mark.parametrize("series", [100, 333, 2000])
def test_size_gaps_and_graph_are_as_asked(series):
    case = simulate("cpu", series=series, rows=120, step=60, gaps=0.1, end=1_800_000_000)
    assert case.frame.shape == (120, series)
    assert case.frame.columns.is_unique
    assert list(case.frame.index[-2:]) == [1_799_999_940, 1_800_000_000]
    assert case.frame.isna().mean(axis=None) == pytest.approx(0.1, abs=0.03)
    graph = nx.DiGraph((edge.cause, edge.effect) for edge in case.edges)
    assert set(graph) == set(case.frame.columns)
    assert nx.is_directed_acyclic_graph(graph)


@pytest.mark.parametrize("use", [0.0, 0.3, 0.95, 1.0, 1.4])
def test_queue_length_is_the_mean_of_the_stationary_distribution(use):
    jobs = np.arange(31)
    assert queue_length(np.array(use), 30) == pytest.approx(np.average(jobs, weights=use**jobs), rel=1e-3)
