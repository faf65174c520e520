"""Checks of what the estimators assume, each with an effect size beside its p-value.

The tests are written out because every answer runs some, and scipy.stats or statsmodels would take longer to
import than the whole answer takes.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from connectors.errors import InputError
from rca_agent.discovery.arrays import Floats
from rca_agent.discovery.regression import correlation

STATIONARY_BELOW = -2.86  # Dickey-Fuller's 5% point, with a constant (MacKinnon, 2010)
_FEWEST_HSIC_ROWS = 6
_KERNEL_CELLS = 1 << 20  # held at once


def hsic(columns: Floats) -> tuple[Floats, Floats]:
    """For each pair of columns: their dependence from 0 to 1, and its p-value (Gretton and others, 2008).

    Time grows with the square of the rows; memory does not.
    """
    from scipy.special import gammaincc

    count, width = columns.shape
    if count < _FEWEST_HSIC_ROWS:
        raise InputError(f"The HSIC test needs at least {_FEWEST_HSIC_ROWS} rows, not {count}.")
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
    """For each column of 12 to 5,000 rows: W, 1 for Gaussian data, and its p-value (Royston, 1992)."""
    ordered = np.sort(columns - columns.mean(axis=0), axis=0)
    total = np.maximum(np.square(ordered).sum(axis=0), np.finfo(float).tiny)
    w = np.minimum((_shapiro_weights(len(columns)) @ ordered) ** 2 / total, 1 - 1e-12)
    size = np.log(len(columns))
    expected = NormalDist(
        float(np.polyval([0.0038915, -0.083751, -0.31082, -1.5861], size)),
        float(np.exp(np.polyval([0.0030302, -0.082676, -0.4803], size))),
    )
    return w, np.array([expected.cdf(2 * expected.mean - value) for value in np.log(1 - w)])


@lru_cache(maxsize=8)
def _shapiro_weights(count: int) -> Floats:
    scores = np.array([NormalDist().inv_cdf((rank + 0.625) / (count + 0.25)) for rank in range(count)])
    corrections = (
        [-3.582633, 5.682633, -1.752461, -0.293762, 0.042981, 0],
        [-2.706056, 4.434685, -2.071190, -0.147981, 0.221157, 0],
    )
    ends = scores[-2:] / np.linalg.norm(scores) + [np.polyval(c, count**-0.5) for c in corrections]
    middle = scores[2:-2] / np.linalg.norm(scores[2:-2]) * np.sqrt(1 - 2 * ends @ ends)
    return np.concatenate([-ends[::-1], middle, ends])


def dickey_fuller(series: Floats, lags: int = 4) -> float:
    """The augmented Dickey-Fuller statistic: how surely the series returns to its level. NaN is skipped."""
    series = series / (np.nanmax(np.abs(series)) or 1.0)
    changes = np.diff(series)
    rows = np.column_stack([np.lib.stride_tricks.sliding_window_view(changes, lags + 1), series[lags:-1]])
    rows = rows[~np.isnan(rows).any(axis=1)]
    if len(rows) <= lags + 2:
        return 0.0
    rows = rows - rows.mean(axis=0)
    r = partial_correlations(rows.T @ rows)[-1, -2]
    return float(r * np.sqrt((len(rows) - lags - 2) / max(1 - r * r, 1e-12)))


def partial_correlations(covariances: Floats) -> Floats:
    """The correlation of each pair with all other variables held fixed."""
    identity = np.eye(len(covariances))
    precision = np.linalg.inv(correlation(covariances) + 1e-12 * identity)
    return 2 * identity - correlation(precision)
