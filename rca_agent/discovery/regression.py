"""Least squares from a covariance matrix, so that the rows are read only once."""

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.discovery.jit import kernel

EXACT = 1e-12  # a share of variance that is rounding error


def covariance(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=0)
    return np.asarray(centred.T @ centred / len(rows))


def correlation(covariances: Floats) -> Floats:
    spread = np.sqrt(np.diagonal(covariances))
    spread = np.where(spread > 0, spread, 1.0)
    return np.asarray(covariances / spread / spread[:, None])


def select(matrix: Floats, columns: Indices) -> Floats:
    return matrix.take(columns, axis=0).take(columns, axis=1)


def slopes(covariances: Floats, target: int, predictors: Indices) -> Floats:
    return np.linalg.solve(select(covariances, predictors), covariances[target, predictors])


def dependent_columns(covariances: Floats, tolerance: float = EXACT) -> Mask:
    """Columns of which the earlier ones leave at most `tolerance` of the variance unexplained."""
    return np.asarray(np.diagonal(cholesky(covariances, tolerance)) == 0)


@kernel
def cholesky(covariances: Floats, tolerance: float) -> Floats:
    """The lower factor, in which a dependent column is left out as zeros."""
    size = len(covariances)
    factor = np.zeros((size, size))
    for column in range(size):
        pivot = 0.0
        for row in range(column, size):
            rest = covariances[column, row]
            for k in range(column):
                rest -= factor[row, k] * factor[column, k]
            if row == column:
                if rest <= tolerance * covariances[row, row]:
                    break
                pivot = np.sqrt(rest)
            factor[row, column] = rest / pivot
    return factor


@kernel
def slopes_on_predecessors(factor: Floats) -> Floats:
    """Row i regresses column i on all earlier columns, given the Cholesky factor of their covariances."""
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
