"""Finds the few likely neighbours of each series among very many."""

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.discovery.jit import helper, kernel

_TILE = 1024  # series per side of the correlations held at once
_CLIP = 4.0  # deviations; a single shared spike must not look like dependence


@helper
def _to_unit_length(vector: Floats) -> None:
    total = squares = np.float32(0)
    for t in range(len(vector)):
        total += vector[t]
    mean = total / np.float32(len(vector))
    for t in range(len(vector)):
        vector[t] -= mean
        squares += vector[t] * vector[t]
    scale = np.float32(1 / np.sqrt(squares + 1e-30))
    for t in range(len(vector)):
        vector[t] *= scale


@helper
def _prewhiten(values: Floats, vector: Floats) -> None:
    shared, squares = np.float32(0), values[0] * values[0]
    for t in range(len(vector)):
        shared += values[t + 1] * values[t]
        squares += values[t + 1] * values[t + 1]
    memory, limit = shared / squares, np.float32(_CLIP / np.sqrt(len(vector)))
    for t in range(len(vector)):
        vector[t] = values[t + 1] - memory * values[t]
    _to_unit_length(vector)
    for t in range(len(vector)):
        vector[t] = min(max(vector[t], -limit), limit)
    _to_unit_length(vector)


@kernel
def prewhitened(series: Floats, rows: Indices) -> Floats:
    """Remove the dependence of the `series` at `rows` on their previous sample, and clip their spikes.

    From shape (series, times) to float32 unit vectors of shape (rows, times - 1).
    """
    vectors = np.zeros((len(rows), series.shape[1] - 1), np.float32)
    for row in range(len(rows)):
        _prewhiten(series[rows[row]], vectors[row])
    return vectors


def unit_length(vectors: Floats) -> Floats:
    """Centre each row of `vectors`, and scale it to length 1."""
    centred = vectors - vectors.mean(axis=1, keepdims=True)
    centred /= np.sqrt(np.einsum("ij,ij->i", centred, centred) + 1e-30)[:, None]
    return np.asarray(centred)


def most_correlated(queries: Floats, pool: Floats, lags: int, count: int) -> Indices:
    """Find the `count` rows of `pool` that correlate most with each query, at any lag up to `lags`.

    Both inputs have unit vectors as rows. The result has shape (queries, count), the most correlated first.
    """
    best, where = np.zeros((len(queries), count), np.float32), np.zeros((len(queries), count), np.int64)
    length = queries.shape[1]
    for row in range(0, len(queries), _TILE):
        rows = slice(row, row + _TILE)
        for column in range(0, len(pool), _TILE):
            others = pool[column : column + _TILE]
            tile = queries[rows] @ others.T
            for lag in range(1, lags + 1):
                tile = np.maximum(np.abs(tile), np.abs(queries[rows, lag:] @ others[:, : length - lag].T))
            _keep_largest(tile, column, best[rows], where[rows])
    return where


@kernel
def _keep_largest(tile: Floats, offset: int, best: Floats, where: Indices) -> None:
    """Merge a tile of correlations, whose first column is `offset`, into each row's sorted best so far."""
    last = best.shape[1] - 1
    for row in range(len(tile)):
        least = best[row, last]
        for column in range(tile.shape[1]):
            value = abs(tile[row, column])
            if value > least:
                position = last
                while position and best[row, position - 1] < value:
                    best[row, position], where[row, position] = (
                        best[row, position - 1],
                        where[row, position - 1],
                    )
                    position -= 1
                best[row, position], where[row, position] = value, offset + column
                least = best[row, last]


@helper
def _dot(left: Floats, i: int, right: Floats, j: int, lag: int) -> float:
    """Multiply left[i] with right[j] as it was `lag` rows earlier, or later if `lag` is negative."""
    total = np.float32(0)
    ahead, behind = np.uint64(max(lag, 0)), np.uint64(max(-lag, 0))
    for k in range(np.uint64(left.shape[1] - abs(lag))):
        total += left[i, k + ahead] * right[j, k + behind]
    return float(total)


@kernel
def select_neighbours(
    series: Floats, targets: Indices, candidates: Indices, lags: int, most: int, penalty: float
) -> Indices:
    """Select the `candidates` (targets, any) that explain each target best together, padded by -1.

    The result has shape (targets, most). Forward selection passes over the many series that only share a
    cause with the target. `penalty` is the chi-square that a neighbour must gain. The `series` are
    prewhitened anew for each target, which spares a copy of them all.
    """
    length, count = series.shape[1] - 1, candidates.shape[1]
    vectors = np.zeros((count + 1, length), np.float32)  # the candidates, and then the target
    result = np.zeros((len(targets), most), np.int64)
    basis = np.zeros((2 * most + 1, length), np.float32)
    lag_of, shared, variance = np.zeros(2 * count, np.int64), np.zeros(2 * count), np.zeros(2 * count)
    for row in range(len(targets)):
        target = targets[row]
        _prewhiten(series[target], vectors[count])
        # A candidate enters at its two best lags: scrape offsets spread one effect over neighbouring rows.
        for k in range(0, 2 * count, 2):
            other = candidates[row, k // 2]
            shared[k] = shared[k + 1] = 0.0
            variance[k] = variance[k + 1] = 1.0
            if other < 0 or other == target:
                continue
            _prewhiten(series[other], vectors[k // 2])
            for lag in range(-lags, lags + 1):
                value = _dot(vectors, count, vectors, k // 2, lag)
                if abs(value) > abs(shared[k]):
                    shared[k + 1], lag_of[k + 1] = shared[k], lag_of[k]
                    shared[k], lag_of[k] = value, lag
                elif abs(value) > abs(shared[k + 1]):
                    shared[k + 1], lag_of[k + 1] = value, lag
        for position in range(most):
            result[row, position] = -1

        found, unexplained = 0, 1.0
        for step in range(2 * most):
            pick, gain = -1, unexplained * (1 - np.exp(-penalty / length))
            for k in range(2 * count):
                if variance[k] > 1e-2 and shared[k] ** 2 > gain * variance[k]:
                    pick, gain = k, shared[k] ** 2 / variance[k]
            if pick < 0 or found == most:
                break
            other, lag = candidates[row, pick // 2], lag_of[pick]
            known = False
            for position in range(found):
                known |= result[row, position] == other
            if not known:
                result[row, found] = other
                found += 1
            scale = np.float32(1 / np.sqrt(variance[pick]))
            for t in range(length):
                basis[step, t] = vectors[pick // 2, t - lag] * scale if 0 <= t - lag < length else 0
            for earlier in range(step):
                overlap = np.float32(_dot(basis, step, basis, earlier, 0))
                for t in range(length):
                    basis[step, t] -= overlap * basis[earlier, t]
            load = shared[pick] * scale
            unexplained = max(unexplained - gain, 1e-2)
            for k in range(2 * count):
                if shared[k] and variance[k] > 1e-2:
                    part = _dot(basis, step, vectors, k // 2, lag_of[k])
                    variance[k] -= part * part
                    shared[k] -= part * load
            variance[pick] = 0.0
    return result
