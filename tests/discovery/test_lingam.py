"""DirectLiNGAM and VARLiNGAM against published figures, the lingam package and known truth."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.tables import NOISES, linear_model
from connectors.errors import InputError
from rca_agent.discovery import PC, DirectLiNGAM, VARLiNGAM
from rca_agent.executor import LocalExecutor

ESTIMATORS = [DirectLiNGAM, VARLiNGAM, PC]


@pytest.fixture(scope="module")
def lingam():
    return pytest.importorskip("lingam", reason="lingam needs Python 3.12 or older")


@pytest.fixture
def published():
    e = np.random.RandomState(1).uniform(-1, 1, (1000, 4))
    x2 = e[:, 1]
    x1 = x2 + e[:, 0]
    return pd.DataFrame({"x1": x1, "x2": x2, "x3": 2 * x2 - x1 + e[:, 2], "x4": x2 + e[:, 3]})


def lagged_chain(rows=3000, seed=0):
    """a -> b one row later with 0.8, and b -> c at once with 0.5."""
    a, b, c = np.random.default_rng(seed).uniform(-1, 1, (3, rows))
    b[1:] += 0.8 * a[:-1]
    return np.column_stack([a, b, c + 0.5 * b])


def test_published_coefficients_and_total_effect(published):
    model = DirectLiNGAM().fit(published)
    expected = np.zeros((4, 4))
    expected[[0, 2, 2, 3], [1, 0, 1, 1]] = 1.05671176, -0.95838879, 1.9550515, 1.01647299
    np.testing.assert_allclose(model.adjacency_matrix_, expected, atol=1e-8)
    assert model.estimate_total_effect(published, 1, 2) == pytest.approx(0.94231079, abs=1e-8)
    assert model.estimate_total_effect(published, 2, 1) == 0


def test_published_bootstrap(published):
    shares = DirectLiNGAM(random_state=0).bootstrap(published, 100).get_probabilities()
    true = DirectLiNGAM().fit(published).adjacency_matrix_ != 0
    assert (shares[true] == 1).all()
    assert (shares[~true] <= 0.5).all()


def test_published_checks_of_the_assumptions(published):
    from rca_agent.discovery.diagnostics import shapiro_wilk

    model = DirectLiNGAM().fit(published)
    assert (model.get_error_independence_p_values(published)[~np.eye(4, dtype=bool)] > 0.05).all()
    noise = published.to_numpy() @ (np.eye(4) - model.adjacency_matrix_).T
    assert (shapiro_wilk(noise)[1] < 0.05).all()
    hidden = published.drop(columns="x2")
    p_values = DirectLiNGAM().fit(hidden).get_error_independence_p_values(hidden)
    assert p_values[0, 1] == pytest.approx(1.636e-08, rel=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_direct_lingam_equals_lingam(lingam, seed):
    table, _ = linear_model(
        3 + seed, 150 + 53 * seed, parents=1 + seed % 3, noise=list(NOISES)[seed % 5], seed=seed
    )
    ours, theirs = DirectLiNGAM().fit(table), lingam.DirectLiNGAM().fit(table)
    assert ours.causal_order_ == theirs.causal_order_
    np.testing.assert_allclose(ours.adjacency_matrix_, theirs.adjacency_matrix_, atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_var_lingam_equals_lingam(lingam, seed):
    options = {"lags": 1 + seed % 3, "criterion": None, "prune": seed % 4 > 0}
    table, _ = linear_model(3 + seed, 400, lags=options["lags"], noise=list(NOISES)[seed % 5], seed=seed)
    ours, theirs = VARLiNGAM(**options).fit(table), lingam.VARLiNGAM(**options).fit(table)
    assert ours.causal_order_ == theirs.causal_order_
    np.testing.assert_allclose(ours.adjacency_matrices_, theirs.adjacency_matrices_, atol=1e-6)
    np.testing.assert_allclose(ours.residuals_, theirs.residuals_, atol=1e-6)
    if not seed:
        np.testing.assert_allclose(
            ours.get_error_independence_p_values(), theirs.get_error_independence_p_values()
        )


@pytest.mark.parametrize("criterion", ["aic", "bic", "fpe", "hqic"])
@pytest.mark.parametrize("lag", [1, 2, 3])
def test_the_true_lag_is_chosen(criterion, lag):
    table = np.random.default_rng(lag).laplace(size=(1500, 5))
    table[lag:, 1] += 0.7 * table[:-lag, 0]
    matrices = VARLiNGAM(lags=5, criterion=criterion).fit(table).adjacency_matrices_
    assert len(matrices) == lag + 1
    assert matrices[lag, 1, 0] == pytest.approx(0.7, abs=0.08)


def test_units_and_offsets_change_nothing_but_the_units():
    table, _ = linear_model(5, lags=1)
    units = np.array([1e8, 1e-2, 1, 1e120, 1e-9])
    plain, mixed = VARLiNGAM().fit(table), VARLiNGAM().fit((table + 100) * units)
    np.testing.assert_allclose(mixed.adjacency_matrices_ / units[:, None] * units, plain.adjacency_matrices_)


def test_white_noise_around_a_level_has_no_memory():
    table = 100 + np.random.default_rng(0).uniform(size=(1000, 3))
    assert np.abs(VARLiNGAM(prune=False).fit(table).adjacency_matrices_).max() < 0.1


def test_a_second_fit_forgets_the_first():
    model, table = VARLiNGAM(lags=3), linear_model(4, lags=2)[0]
    model.fit(lagged_chain())
    np.testing.assert_array_equal(
        model.fit(table).adjacency_matrices_, VARLiNGAM(3).fit(table).adjacency_matrices_
    )


def test_independence_is_not_judged_on_a_handful_of_rows():
    table = lagged_chain()
    with pytest.raises(InputError, match="at least 6 rows"):
        DirectLiNGAM().fit(table).get_error_independence_p_values(table[:3])


def test_total_effects_run_through_lags():
    table = lagged_chain()
    model = VARLiNGAM(lags=3, random_state=0)
    result = model.bootstrap(table, 20)
    assert result.adjacency_matrices_.shape == (20, 3, 6)
    assert model.estimate_total_effect(table, 0, 2, from_lag=1) == pytest.approx(0.4, abs=0.05)
    assert np.median(result.total_effects_[:, 2, 3]) == pytest.approx(0.4, abs=0.05)
    paths = result.get_paths(0, 2, from_lag=1)
    assert result.get_paths(0, 2, 1, 0, 0.0) == paths
    assert (paths["path"][0], paths["probability"][0]) == ([3, 1, 2], 1)
    assert paths["effect"][0] == pytest.approx(0.4, abs=0.05)


def test_effects_in_either_unit():
    table = lagged_chain() * [1, 10, 1000]
    model, in_deviations = VARLiNGAM().fit(table), VARLiNGAM().fit(table / table.std(axis=0))
    assert model.effects()[1, 2, 0] == 0
    assert model.effects(total=True)[1, 2, 0] == pytest.approx(400, rel=0.1)
    for total in (False, True):
        np.testing.assert_allclose(
            model.effects(total=total, standardized=True), in_deviations.effects(total=total)
        )


def test_the_bootstrap_depends_on_its_seed_alone():
    def fits(seed, **options):
        return VARLiNGAM(random_state=seed).bootstrap(lagged_chain(300), 8, **options).adjacency_matrices_

    np.testing.assert_array_equal(fits(1), fits(1, executor=LocalExecutor(3)))
    assert not np.array_equal(fits(1), fits(2))


@pytest.mark.parametrize("threshold", [None, 0.3])
def test_bootstrap_summaries_equal_lingams(lingam, threshold):
    ours = DirectLiNGAM(random_state=0).bootstrap(linear_model(5, 120, seed=3)[0], 30)
    theirs = lingam.BootstrapResult(ours.adjacency_matrices_, ours.total_effects_)

    def same(method, *arguments, **options):
        found = [
            getattr(r, method)(*arguments, min_causal_effect=threshold, **options) for r in (ours, theirs)
        ]
        assert found[0].keys() == found[1].keys()
        rows = [
            sorted(repr([_plain(cell) for cell in row]) for row in zip(*map(f.get, sorted(f)), strict=True))
            for f in found
        ]
        assert rows[0] == rows[1] != []

    np.testing.assert_array_equal(ours.get_probabilities(threshold), theirs.get_probabilities(threshold))
    same("get_total_causal_effects")
    strongest = ours.get_total_causal_effects(threshold)
    ends = strongest["from"][0], strongest["to"][0]
    same("get_paths", *ends)
    assert ours.get_paths(*ends, threshold) == ours.get_paths(*ends, min_causal_effect=threshold)
    for signed in (False, True):
        same("get_causal_direction_counts", split_by_causal_effect_sign=signed)
        same("get_directed_acyclic_graph_counts", split_by_causal_effect_sign=signed)
    fit = ours.adjacency_matrices_[0]
    np.testing.assert_allclose(ours.total_effects_[0], np.linalg.inv(np.eye(5) - fit) - np.eye(5), atol=1e-12)


def _plain(cell):
    return [_plain(part) for part in cell.values()] if isinstance(cell, dict) else np.round(cell, 9).tolist()


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("column", "fault"),
    [
        (lambda t: t.x1.where(t.index != 7), "missing"),
        (lambda t: t.x1.where(t.index != 7, np.inf), "infinite"),
        (lambda t: 0.0, "constant"),
        (lambda t: 0.1, "constant"),
        (lambda t: t.x1, "linear function"),
        (lambda t: 1e9 * t.x1 - 3 * t.x4 + 5, "linear function"),
        (lambda t: "text", "something else"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(published, estimator, column, fault):
    with pytest.raises(InputError, match=f"'odd'.*{fault}"):
        estimator().fit(published.assign(odd=column))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_shapes(published, estimator):
    with pytest.raises(InputError, match="need at least"):
        estimator().fit(published.head(5))
    with pytest.raises(InputError, match="shape"):
        estimator().fit(published.x1)
    assert not estimator().fit(published[["x2"]]).adjacency_matrices_.any()


def test_barely_enough_rows_do_not_invent_a_dense_graph():
    table = np.random.default_rng(0).uniform(size=(30, 10))
    with pytest.raises(InputError, match="need at least"):
        VARLiNGAM().fit(table)
