from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from benchmarks.tables import linear_model
from connectors.errors import InputError
from rca_agent.discovery import PC, DirectLiNGAM, VARLiNGAM

WITHOUT_LAGS = [DirectLiNGAM, PC]
WITH_LAGS = [partial(VARLiNGAM, 2), partial(VARLiNGAM, 2, prune=False), partial(PC, lags=2)]


@pytest.mark.parametrize("estimator", WITHOUT_LAGS + WITH_LAGS)
@pytest.mark.parametrize("seed", range(15))
def test_any_prior_binds(estimator, seed):
    random = np.random.default_rng(seed)
    prior = random.choice([-1, 0, 1], (8, 8), p=[0.55, 0.3, 0.15])
    if estimator in WITHOUT_LAGS:
        prior[(prior == 1) & np.triu(np.ones((8, 8), bool))] = -1
    model = estimator(prior_knowledge=prior).fit(linear_model(8, 300, lags=2, seed=seed)[0])
    edges = model.adjacency_matrices_.any(axis=0)
    np.fill_diagonal(prior, -1)
    assert edges[prior == 1].all()
    assert not edges[prior == 0].any()
    if isinstance(model, PC):
        assert nx.is_directed_acyclic_graph(nx.DiGraph(model.to_dag()))
    else:
        order = model.causal_order_
        assert not np.triu(model.adjacency_matrices_[0][np.ix_(order, order)]).any()


@pytest.mark.parametrize("estimator", WITHOUT_LAGS + WITH_LAGS)
@pytest.mark.parametrize("cause", [0, 1])
def test_forbidding_one_direction_settles_what_gaussian_data_cannot(estimator, cause):
    a, b = np.random.default_rng(0).normal(size=(2, 500))
    prior = np.full((2, 2), -1)
    prior[cause, 1 - cause] = 0
    same_time = estimator(prior_knowledge=prior).fit(np.column_stack([a, a + b])).adjacency_matrices_[0]
    assert np.argwhere(same_time).tolist() == [[1 - cause, cause]]


def test_a_forbidden_edge_leaves_the_path_through_others():
    a, b, c = np.random.default_rng(0).uniform(size=(3, 2000)).cumsum(axis=0)
    prior = np.full((3, 3), -1)
    prior[2, 0] = 0
    found = DirectLiNGAM(prior_knowledge=prior).fit(np.column_stack([a, b, c])).adjacency_matrix_
    assert np.argwhere(found).tolist() == [[1, 0], [2, 1]]


@pytest.mark.parametrize("estimator", WITHOUT_LAGS)
def test_a_required_cycle_is_refused_with_its_names(estimator):
    table = pd.DataFrame(linear_model(4)[0], columns=["web", "cart", "db", "other"])
    prior = np.full((4, 4), -1)
    prior[[1, 2, 0], [0, 1, 2]] = 1
    with pytest.raises(InputError, match="cycle") as refusal:
        estimator(prior_knowledge=prior).fit(table)
    assert [name in str(refusal.value) for name in table] == [True, True, True, False]


@pytest.mark.parametrize("prior", [np.zeros((2, 2)), np.full((3, 3), 2)])
def test_a_malformed_prior_is_refused(prior):
    with pytest.raises(InputError, match="3 x 3 matrix"):
        DirectLiNGAM(prior_knowledge=prior).fit(linear_model(3)[0])
