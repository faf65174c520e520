"""Least squares from a covariance matrix, so that the rows are read only once."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf

from connectors.arrays import Floats, Indices, Mask
from rca_agent.discovery.jit import kernel

EXACT = 1e-12  # a share of variance that is rounding error

Cell = TypeVar("Cell", bound=np.generic)


def covariance(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=0)
    return np.asarray(centred.T @ centred / len(rows))


def correlation(covariances: Floats) -> Floats:
    spread = np.sqrt(np.diagonal(covariances))
    spread = np.where(spread > 0, spread, 1.0)
    return np.asarray(covariances / spread / spread[:, None])


def select(matrix: NDArray[Cell], columns: Indices) -> NDArray[Cell]:
    return matrix.take(columns, axis=0).take(columns, axis=1)


def slopes(covariances: Floats, target: int, predictors: Indices) -> Floats:
    return np.linalg.solve(select(covariances, predictors), covariances[target, predictors])


def slopes_on(covariances: Floats, predictors: Mask) -> Floats:
    """Regress column i on the columns that `predictors[i]` marks. The result is shaped like `predictors`."""
    most = predictors.sum(axis=1).max(initial=0)
    columns = np.argsort(~predictors, axis=1, kind="stable")[:, :most]
    targets = np.arange(len(predictors))[:, None]
    used = predictors[targets, columns]
    # Rows with fewer predictors are padded with independent columns, so that one call solves them all.
    among = np.where(
        used[:, :, None] & used[:, None], covariances[columns[:, :, None], columns[:, None]], np.eye(most)
    )
    result = np.zeros(predictors.shape)
    with_target = covariances[targets, columns] * used
    result[targets, columns] = np.linalg.solve(among, with_target[..., None])[..., 0]
    return result


def dependent_columns(covariances: Floats, tolerance: float = EXACT) -> Mask:
    """Mark the columns of which the earlier ones leave at most `tolerance` of the variance unexplained."""
    return np.asarray(np.diagonal(cholesky(covariances, tolerance)) == 0)


def cholesky(covariances: Floats, tolerance: float) -> Floats:
    """Return the lower factor, in which a dependent column is left out as zeros."""
    kept, least = np.arange(len(covariances)), tolerance * np.diagonal(covariances)
    while True:
        factor, failed_at = dpotrf(select(covariances, kept), lower=True)
        dependent = (np.diagonal(factor) ** 2 <= least[kept]) | (np.arange(len(kept)) == failed_at - 1)
        if not dependent.any():
            break
        kept = np.delete(kept, dependent.argmax())
    if len(kept) == len(covariances):
        return np.ascontiguousarray(factor)
    whole = np.zeros(covariances.shape)
    whole[np.ix_(kept, kept)] = factor
    return whole


@kernel
def slopes_on_predecessors(factor: Floats) -> Floats:
    """Regress each column on all earlier ones, given the Cholesky factor. Row i is for column i."""
    size = len(factor)
    result = np.zeros((size, size))
    for row in range(size):
        for column in range(row):
            if factor[column, column] > 0:
                slope = factor[row, column] / factor[column, column]
                result[row, column] = slope
                for k in range(column):
                    result[row, k] -= slope * result[column, k]
    return result
