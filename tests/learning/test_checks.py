"""Support and marks."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from rca_agent import discover
from rca_agent.discovery.graph import Edge, Graph
from rca_agent.learning import annotate


def by_diagnosis(frame):
    return [edge for edge in discover(frame, bootstrap=20, diagnose=True).edges if edge.cause != edge.effect]


def by_annotation(frame):
    graph = discover(frame)
    return annotate(graph, frame, [edge for edge in graph.edges if edge.cause != edge.effect])


both_ways = pytest.mark.parametrize("judge", [by_diagnosis, by_annotation])


@both_ways
def test_sound_edges_have_support_and_no_marks(chain, judge):
    assert [(edge.support, edge.marks) for edge in judge(chain)] == [(1, ()), (1, ())]


@both_ways
def test_gaussian_noise_leaves_the_direction_in_doubt(judge):
    a, b = np.random.default_rng(1).normal(size=(2, 500))
    [edge] = judge(pd.DataFrame({"a": a, "b": a + b}))
    assert edge.marks == ("direction uncertain: both noises look Gaussian",)
    assert edge.support < 1


@both_ways
def test_a_hidden_cause_shows_in_the_residuals(judge):
    a, b, hidden = np.random.default_rng(0).exponential(size=(3, 600))
    [edge] = judge(pd.DataFrame({"a": a + 2 * (hidden > 1), "b": b - 3 * (hidden > 1)}))
    assert "hidden common cause" in edge.marks[0]


@both_ways
def test_drift_is_marked(judge):
    a, b = np.random.default_rng(0).uniform(-1, 1, size=(2, 500)).cumsum(axis=1)
    assert {edge.marks for edge in judge(pd.DataFrame({"a": a, "b": a + b}))} == {("both series drift",)}


def test_a_diagnosis_has_effect_sizes(chain):
    graph = discover(chain, diagnose=True)
    assert [(c.series, c.stationary, c.shapiro_p < 0.05) for c in graph.series_checks] == [
        (n, True, True) for n in "abcd"
    ]
    partial = {(check.first, check.second): check.partial_correlation for check in graph.pair_checks}
    assert partial.pop(("a", "b")) == pytest.approx(0.8 / np.hypot(1, 0.8), abs=0.06)
    assert len(partial) == 5
    assert max(map(abs, partial.values())) < 0.15


def test_a_wide_graph_is_diagnosed_along_its_edges(wide):
    graph = discover(wide[0].iloc[:, :70], diagnose=True)
    linked = {frozenset((edge.cause, edge.effect)) for edge in graph.edges if edge.cause != edge.effect}
    assert {frozenset((check.first, check.second)) for check in graph.pair_checks} == linked != set()


def test_more_edges_than_one_fit_holds_all_get_support(wide):
    graph = discover(wide[0])
    strongest = sorted(graph.edges, key=lambda edge: -abs(edge.weight))[:40]
    support = [edge.support for edge in annotate(graph, wide[0].head(130), strongest)]
    assert None not in support
    assert np.median(support) > 0.7


def test_an_edge_that_the_data_lack_has_no_support(chain):
    edge = Edge("d", "a", weight=0.5)
    assert annotate(Graph("var-lingam", ("a", "d"), (edge,)), chain, [edge])[0].support <= 0.1


def test_edges_that_cannot_be_judged_come_back_unchanged(chain):
    graph = discover(chain)
    for frame in (chain.head(5), chain[["d"]], chain.assign(b=1.0)):
        assert annotate(graph, frame, graph.edges) == list(graph.edges)


def test_the_default_path_imports_no_slow_library(chain, tmp_path):
    discover(chain)
    chain.to_csv(tmp_path / "chain.csv", index=False)
    script = (
        "import sys, pandas; from rca_agent import discover;"
        "frame = pandas.read_csv(sys.argv[1]); discover(frame);"
        "print([m for m in ('scipy.stats', 'statsmodels', 'networkx', 'lingam') if m in sys.modules])"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "chain.csv"], text=True) == "[]\n"
    )


def test_edges_between_logarithms_are_checked_on_logarithms(chain):
    frame = np.exp(5 * chain)
    graph = discover(frame, logarithms=True)
    checked = annotate(graph, frame, graph.edges, logarithms=True)
    assert checked != annotate(graph, frame, graph.edges)
    assert all(edge.support > 0.8 for edge in checked if (edge.cause, edge.effect) == ("a", "b"))
