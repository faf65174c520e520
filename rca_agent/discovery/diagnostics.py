"""Checks of what the estimators assume, each with an effect size beside its p-value.

SciPy's statistics and statsmodels are imported on first use, since they are slow to load.
"""

import warnings
from functools import lru_cache

import numpy as np

from connectors.arrays import Floats
from connectors.errors import InputError
from rca_agent.discovery.regression import correlation

STATIONARY_BELOW = -2.86  # Dickey-Fuller's 5% point, with a constant (MacKinnon, 2010)
_MIN_HSIC_ROWS, _MIN_ROWS_PER_LAG = 6, 3
_KERNEL_CELLS = 1 << 20  # held at once


def hsic(columns: Floats) -> tuple[Floats, Floats]:
    """Test each pair of `columns` (rows, variables) for independence (Gretton and others, 2008).

    Returns two matrices: the dependence from 0 to 1, and its p-value. Time grows with the square of the rows,
    but memory does not.
    """
    from scipy.special import gammaincc

    count, width = columns.shape
    if count < _MIN_HSIC_ROWS:
        raise InputError(f"The HSIC test needs at least {_MIN_HSIC_ROWS} rows, not {count}.")
    scaled = np.array([column / _median_distance(column[:100]) for column in columns.T])
    step = max(1, _KERNEL_CELLS // (count * width))
    starts = range(0, count, step)

    @lru_cache(maxsize=1)  # a lone block serves both passes
    def kernel_rows(start: int) -> Floats:
        cells = scaled[:, start : start + step, None] - scaled[:, None, :]
        np.square(cells, out=cells)
        return np.asarray(np.exp(np.negative(cells, out=cells), out=cells))

    row_means = np.hstack([kernel_rows(start).mean(axis=2) for start in starts])
    means = row_means.mean(axis=1)
    offsets = row_means - means[:, None] / 2
    products, squares = np.zeros((width, width)), np.zeros((width, width))
    for start in starts:
        centred = kernel_rows(start)
        centred -= offsets[:, start : start + step, None]
        centred -= offsets[:, None, :]
        cells = centred.reshape(width, -1)
        products += cells @ cells.T
        cells *= cells
        squares += cells @ cells.T

    # Under independence the statistic is close to a gamma variable with this mean and variance.
    diagonal = (1 - 2 * offsets) ** 2
    pairs = count * (count - 1.0)
    variance = 2 * (count - 4) * (count - 5) / (pairs * (count - 2) * (count - 3))
    variance = variance * (squares - diagonal @ diagonal.T) / pairs
    unlike = 1 - (means * count - 1) / (count - 1)
    mean = np.outer(unlike, unlike) / count
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = gammaincc(mean**2 / variance, products / count**2 * mean / variance)
    return correlation(products), np.nan_to_num(p_values, nan=1.0)


def _median_distance(values: Floats) -> float:
    gaps = values - values[:, None]
    squares = np.square(gaps[gaps > 0])  # each pair once
    return float(np.sqrt(np.median(squares))) if squares.any() else 1.0


def shapiro_wilk(columns: Floats) -> tuple[Floats, Floats]:
    """Return W, which is 1 for Gaussian data, and its p-value for each column of 12 to 5,000 rows."""
    from scipy.stats import shapiro

    w, p_values = np.array([shapiro(column) if np.ptp(column) else (1, 1) for column in columns.T]).T
    return w, p_values


def dickey_fuller(series: Floats, lags: int = 4) -> float:
    """Return the augmented Dickey-Fuller statistic, skipping NaN. The lower, the more surely stationary."""
    from statsmodels.tsa.stattools import adfuller

    seen = series[np.isfinite(series)].astype(np.float64)
    if len(seen) < _MIN_ROWS_PER_LAG * (lags + 1) or seen.min() == seen.max():
        return 0.0
    # Where lags of the series are collinear, the statistic may be undefined.
    with warnings.catch_warnings(action="ignore"):
        statistic = adfuller(seen / np.abs(seen).max(), lags, autolag=None)[0]
    return float(np.nan_to_num(statistic))


def partial_correlations(covariances: Floats) -> Floats:
    """Return the correlation of each pair of variables, given all the others."""
    identity = np.eye(len(covariances))
    precision = np.linalg.inv(correlation(covariances) + 1e-12 * identity)
    return 2 * identity - correlation(precision)
