import networkx as nx
import numpy as np
import pytest

from benchmarks.tables import linear_model
from rca_agent.discovery import PC
from rca_agent.discovery.orientation import extend_to_dag
from rca_agent.discovery.sample import sample_of_moments


def exactly(weights, rows=5000):
    """A table whose covariances are exactly those of the model."""
    noise = np.random.default_rng(0).normal(size=(rows, len(weights)))
    return np.linalg.qr(noise - noise.mean(axis=0))[0] @ np.linalg.inv(np.eye(len(weights)) - weights).T


def v_structures(dag):
    linked = dag | dag.T
    return {
        (a, c, b) for c, a in np.argwhere(dag) for b in np.flatnonzero(dag[c]) if a < b and not linked[a, b]
    }


@pytest.mark.parametrize("seed", range(8))
def test_the_skeleton_equals_causal_learns(seed):
    pc = pytest.importorskip("causallearn.search.ConstraintBased.PC").pc
    table, _ = linear_model(6 + 2 * seed, 300, parents=1 + seed % 3, noise="gaussian", seed=seed)
    alpha = (0.01, 0.05)[seed % 2]
    ours = PC(alpha).fit(table).adjacency_matrix_
    theirs = pc(table, alpha, "fisherz", stable=True, show_progress=False).G.graph
    np.testing.assert_array_equal(ours + ours.T != 0, theirs != 0)


@pytest.mark.parametrize("seed", range(12))
def test_without_sampling_error_the_result_is_the_equivalence_class(seed):
    from itertools import permutations

    random = np.random.default_rng(seed)
    dag = np.tril(random.random((6, 6)) < 0.45, -1)
    model = PC(alpha=0.999).fit(exactly(dag * random.uniform(0.3, 0.9, dag.shape)))
    orderings = ((dag | dag.T) & np.greater.outer(rank, rank) for rank in permutations(range(6)))
    equivalent = [other for other in orderings if v_structures(other) == v_structures(dag)]
    np.testing.assert_array_equal(model.adjacency_matrix_ != 0, np.any(equivalent, axis=0))
    assert any(np.array_equal(model.to_dag() != 0, other) for other in equivalent)


@pytest.mark.parametrize("seed", range(10))
def test_the_order_of_the_columns_does_not_matter(seed):
    table, _ = linear_model(25, 200, lags=seed % 2, seed=seed)
    shuffle = np.random.default_rng(seed).permutation(25)
    plain, shuffled = (PC(0.05, lags=seed % 2).fit(t) for t in (table, table[:, shuffle]))
    np.testing.assert_array_equal(
        plain.adjacency_matrices_[:, shuffle][:, :, shuffle], shuffled.adjacency_matrices_
    )
    assert nx.is_directed_acyclic_graph(nx.DiGraph(plain.to_dag()))


def test_a_pattern_without_a_faithful_extension_still_gets_a_dag():
    square = nx.to_numpy_array(nx.cycle_graph(4)) != 0
    dag = extend_to_dag(square)
    assert np.array_equal(dag | dag.T, square)
    assert nx.is_directed_acyclic_graph(nx.DiGraph(dag))


def test_time_sets_the_direction():
    a, b, c = np.random.default_rng(0).normal(size=(3, 2000))
    b[2:] += 0.8 * a[:-2]
    found = PC(0.001, lags=2).fit(np.column_stack([a, b, c + b])).adjacency_matrices_
    assert np.argwhere(found).tolist() == [[0, 2, 1], [2, 1, 0]]


@pytest.mark.parametrize("lags", [0, 2])
@pytest.mark.parametrize("rows", [20, 1025, 2500])
def test_covariances_summed_in_blocks_equal_those_of_the_whole_table(rows, lags):
    table = linear_model(5, rows, lags=lags)[0] + 1e6 + np.linspace(0, 50, rows)[:, None]
    design = np.hstack([table[lags - lag : rows - lag] for lag in range(lags + 1)])
    sample, _ = sample_of_moments(table, lags)
    np.testing.assert_allclose(sample.covariances, np.cov(design.T, bias=True), rtol=1e-9)


@pytest.mark.parametrize("unit", [1e-200, 1e-30, 1e30, 1e200])
def test_the_unit_of_a_column_does_not_matter(unit):
    table, _ = linear_model(12, 700)
    rescaled = table * np.where(np.arange(12) % 2, unit, 1)
    np.testing.assert_array_equal(PC().fit(rescaled).adjacency_matrix_, PC().fit(table).adjacency_matrix_)
