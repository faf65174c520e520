"""The map that quiet history alone gives."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.dependencies import directed, f1
from benchmarks.map_simulator import Conditions, play, random_calls, random_system
from benchmarks.map_systems import from_demo
from connectors.context import Context
from rca_agent import discover
from rca_agent.dependencies import dependency_map
from rca_agent.window.grid import to_grid
from rca_agent.window.window import open_window

CHAIN = {("web", "api"): 0.8, ("web", "ads"): 0.6, ("api", "db"): 0.7}


def test_the_demo_is_mapped_exactly():
    demo = from_demo()
    found = discover(demo.frame, series=demo.stated).dependencies
    assert {(one.pair, one.directed, one.basis) for one in found} == {
        (call, True, "learned") for call in demo.calls
    }


@pytest.mark.parametrize("method", ["pc", "cross-correlation"])
def test_the_method_has_no_say_in_the_map(method):
    frame = play(CHAIN)
    assert discover(frame, method).memory == discover(frame).memory


def test_confidence_means_what_it_says_on_systems_that_were_not_fitted():
    scores, judged = [], []
    for seed in range(5000, 5040):
        frame, calls = random_system(seed)
        found = dependency_map(open_window(to_grid(frame), None), Context())
        scores.append(f1(directed(found.dependencies), calls))
        judged += [
            (one.confidence, one.pair in calls) for one in found.dependencies + found.possible if one.directed
        ]
    confidence, true = np.array(judged).T
    assert np.mean(scores) > 0.55  # some have nothing but CPU to go by
    for low, high in ((0, 0.33), (0.33, 0.8), (0.8, 1)):
        band = (low <= confidence) & (confidence < high)
        assert true[band].mean() == pytest.approx(confidence[band].mean(), abs=0.08)


def test_services_that_have_nothing_to_do_with_each_other_are_not_linked():
    frame = play({}, Conditions(tide=0.0), alone=[f"s{number}" for number in range(8)])
    assert discover(frame).dependencies == ()


@pytest.mark.parametrize("services", [8, 30])
def test_equal_request_rates_alone_are_no_link(services):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            f'{metric}{{service="s{number}"}}': level * random.uniform(0.9, 1.1, 300)
            for number in range(services)
            for metric, level in (("latency_seconds", 0.02 * random.lognormal()), ("requests_per_second", 50))
        }
    )
    assert discover(frame).dependencies == ()


@pytest.mark.parametrize("seconds", [60, 1e5])
def test_an_unrelated_slow_job_leaves_the_map_as_it_was(seconds):
    frame = play(CHAIN)
    job = play({}, Conditions(tide=0.0), seed=1, alone=["job"]) * [1, 100 * seconds]
    alone, beside = (
        {d.pair: d.confidence for d in discover(f).dependencies} for f in (frame, frame.join(job))
    )
    assert [beside[call] for call in CHAIN] == pytest.approx([alone[call] for call in CHAIN], abs=0.1)


def test_names_order_and_common_units_decide_nothing():
    frame = play(CHAIN)
    other = frame.iloc[:, ::-1].rename(
        columns=lambda name: name.replace('="web', '="aaa').replace("_seconds", "_ms")
    )
    other[other.filter(like="_ms").columns] *= 1000
    one, two = (
        {(d.caller.replace("aaa", "web"), d.callee): d.confidence for d in discover(f).dependencies}
        for f in (frame, other)
    )
    assert one == pytest.approx(two, abs=0.002)
    assert {call for call, confidence in one.items() if confidence > 0.5} == CHAIN.keys()


def test_a_direction_that_cannot_be_told_is_left_open():
    random = np.random.default_rng(0)
    load = 10 + random.normal(size=400)
    frame = pd.DataFrame({f'cpu{{service="{name}"}}': load + random.normal(0, 0.2, 400) for name in "ab"})
    [tie] = discover(frame).dependencies
    assert not tie.directed


def test_series_edges_follow_the_map():
    graph = discover(play(CHAIN, Conditions(rows=600, offsets=0, smoothing=1)))
    edges = {(edge.cause, edge.effect) for edge in graph.edges if not edge.lag}
    for caller, callee in CHAIN:
        assert (
            f'latency_seconds{{service="{caller}"}}',
            f'latency_seconds{{service="{callee}"}}',
        ) not in edges
    assert ('requests_per_second{service="api"}', 'requests_per_second{service="db"}') in edges


def test_a_fleet_is_mapped_in_parts_and_an_analysis_looks_only_around():
    random, frames, calls = np.random.default_rng(0), [], set()
    for number in range(14):
        calls |= set(some := random_calls(random, 7, prefix=f"app{number}-"))
        frames.append(play(some, Conditions(visits=30), number))
    window = open_window(to_grid(pd.concat(frames, axis=1)), None)
    whole = directed(dependency_map(window, Context()).dependencies)
    assert f1(whole, calls) > 0.55
    first = {call for call in calls if call[0].startswith("app0-")}
    around = {end for call in first for end in call}
    near = directed(dependency_map(window, Context(), around=around).dependencies)
    assert len(near & first) >= len(whole & first) - 1 > 0
    assert all(around.issuperset(call) for call in near)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [0, 1, 13, 300])
def test_odd_series_do_no_harm(rows):
    frame = play(CHAIN)
    frame['latency{service="copy"}'] = frame['latency_seconds{service="db"}']
    frame['latency{service="negative"}'] = -frame['latency_seconds{service="db"}']
    frame['latency{service="huge"}'] = 1e99 * frame['latency_seconds{service="db"}'].to_numpy()[::-1]
    frame['requests{service="rare"}'] = (np.arange(300) == 7) * 1.0
    frame['requests{service="ramp"}'] = np.arange(300.0)
    frame.iloc[::9, 0], frame.iloc[100:150] = np.inf, np.nan
    graph = discover(frame.iloc[:rows])
    assert all(0 < one.confidence < 1 for one in graph.dependencies + graph.possible)
    assert rows < 300 or ("web", "api") in directed(graph.dependencies)


def test_a_large_map_waits_for_more_new_rows_than_a_small_one(monkeypatch):
    frame = play(CHAIN)
    first = discover(frame.iloc[:100])
    assert discover(frame.iloc[20:120], previous=first).memory.until == frame.index[119]
    monkeypatch.setattr("rca_agent.learning.pipeline._LARGE_MAP", 2)
    assert discover(frame.iloc[20:120], previous=first).dependencies == first.dependencies
    assert discover(frame.iloc[100:200], previous=first).memory.until == frame.index[199]
