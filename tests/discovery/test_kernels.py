"""The fast code against the textbook formulas."""

import numpy as np
import pytest

from benchmarks.tables import NOISES, linear_model
from rca_agent.discovery import diagnostics
from rca_agent.discovery.ordering import causal_order, exact_negentropy, rough_negentropy
from rca_agent.discovery.pruning import prune
from rca_agent.discovery.regression import covariance


def negentropy(u):
    log_cosh = np.logaddexp(u, -u) - np.log(2)
    return (
        79.047 * (log_cosh.mean(axis=0) - 0.37457) ** 2 + 7.4129 * (u * np.exp(-u * u / 2)).mean(axis=0) ** 2
    )


def textbook_order(table):
    left, order = list(range(table.shape[1])), []
    while left:
        table = (table - table.mean(axis=0)) / table.std(axis=0)
        r = (table.T @ table / len(table)) * (1 - np.eye(len(left)))
        residuals = (table[:, None, :] - r * table[:, :, None]) / np.sqrt(
            1 - r * r
        )  # [row, i, j]: j without i
        likelihood = negentropy(table)[:, None] + negentropy(residuals)
        root = np.square(np.minimum(likelihood - likelihood.T, 0)).sum(axis=1).argmin()
        order.append(left.pop(root))
        table = np.delete(residuals[:, root], root, axis=1)
    return order


@pytest.mark.parametrize("noise", NOISES)
def test_the_pruned_search_finds_the_order_of_the_full_one(noise):
    table, _ = linear_model(30, 203, parents=3, noise=noise)
    assert causal_order(table, covariance(table), np.zeros((30, 30), bool)).tolist() == textbook_order(table)


@pytest.mark.parametrize("rows", [17, 1000, 50_000])
def test_float32_stays_within_its_error_bound(rows):
    random = np.random.default_rng(rows)
    for shape in [
        *NOISES.values(),
        lambda r, s: r.standard_cauchy(s),
        lambda r, s: 1.0 * (r.random(s) < 0.3),
        lambda r, s: 1.0 * (r.random(s) < max(0.03, 5 / rows)),
    ]:
        for coupling in (0, 0.5, 30, 3000):
            pair = shape(random, (2, rows))
            pair[0] += coupling * pair[1]
            pair = (pair - pair.mean(axis=1, keepdims=True)) / pair.std(axis=1, keepdims=True)
            r = pair[0] @ pair[1] / rows
            expected = negentropy((pair[0] - r * pair[1]) / np.sqrt(1 - r * r))
            value, bound = rough_negentropy(
                np.pad(pair, [(0, 0), (0, -rows % 64)]).astype(np.float32), rows, 0, 1, r
            )
            assert abs(value - expected) <= bound
            assert exact_negentropy(pair, 0, 1, r) == pytest.approx(
                expected, rel=1e-11 * (1 + coupling**2), abs=1e-13
            )


@pytest.mark.parametrize("seed", range(6))
def test_pruning_equals_scikit_learns_adaptive_lasso(seed):
    linear = pytest.importorskip("sklearn.linear_model")
    table, _ = linear_model(25, 60 + 100 * seed, parents=2 + 2 * seed, seed=seed)
    forbidden = np.random.default_rng(seed).random((24, 25)) < 0.1 * (seed % 2)
    forbidden[:, 0] = False
    found = prune(covariance(table), 1, len(table), forbidden)
    for target in range(1, 25):
        allowed = np.flatnonzero(~forbidden[target - 1, :target])
        x, y = table[:, allowed], table[:, target]
        weights = np.abs(np.linalg.lstsq(x, y)[0])
        kept = allowed[np.abs(linear.LassoLarsIC("bic").fit(x * weights, y).coef_) > 1e-14]
        expected = np.zeros(25)
        expected[kept] = np.linalg.lstsq(table[:, kept], y)[0]
        np.testing.assert_allclose(found[target - 1], expected, atol=1e-9)


@pytest.mark.filterwarnings("error")
def test_shapiro_wilk_judges_each_column():
    random = np.random.default_rng(0)
    columns = np.column_stack([random.normal(size=300), random.exponential(size=300), np.ones(300)])
    assert list(diagnostics.shapiro_wilk(columns)[1] > 0.05) == [True, False, True]


@pytest.mark.filterwarnings("error")
def test_dickey_fuller_copes_with_gaps_units_and_flat_series():
    steps = np.random.default_rng(0).normal(size=500)
    gaps = np.where(np.arange(500) % 50, 1, np.nan)
    series = (1e200 * steps * gaps, steps.cumsum() * gaps, np.ones(500), steps[:8])
    stationary = [diagnostics.dickey_fuller(one) < diagnostics.STATIONARY_BELOW for one in series]
    assert stationary == [True, False, False, False]


def test_partial_correlation_is_that_of_the_residuals():
    table, _ = linear_model(5)
    residuals = table[:, :2] - table[:, 2:] @ np.linalg.lstsq(table[:, 2:], table[:, :2])[0]
    found = diagnostics.partial_correlations(covariance(table))
    np.testing.assert_allclose(found[:2, :2], np.corrcoef(residuals.T), atol=1e-9)


def test_hsic_sees_dependence_without_correlation():
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 300))
    sizes, p_values = diagnostics.hsic(np.column_stack([a, a * a, b]))
    assert p_values[0, 1] < 1e-6 < 0.05 < p_values[0, 2]
    assert sizes[0, 2] < 0.03 < 0.2 < sizes[0, 1]
