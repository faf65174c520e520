"""Finds the few likely neighbours of each series among very many."""

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.discovery.jit import helper, kernel

_TILE = 1024  # series per side of the correlations held at once
_CLIP = 4.0  # deviations; a single shared spike must not look like dependence


def prewhitened(series: Floats) -> Floats:
    """Remove each series' dependence on its previous row, and clip the spikes.

    From shape (series, times) to float32 unit vectors of shape (series, times - 1).
    """
    result = np.empty((len(series), series.shape[1] - 1), np.float32)
    for start in range(0, len(series), _TILE):
        block = series[start : start + _TILE]
        now, before = block[:, 1:], block[:, :-1]
        memory = np.einsum("ij,ij->i", now, before) / np.einsum("ij,ij->i", block, block)
        limit = _CLIP / np.sqrt(now.shape[1])
        result[start : start + _TILE] = unit_length(
            unit_length(now - memory[:, None] * before).clip(-limit, limit)
        )
    return result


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
    vectors: Floats, targets: Indices, candidates: Indices, lags: int, most: int, penalty: float
) -> Indices:
    """Select the `candidates` (targets, any) that explain each target best together, padded by -1.

    The result has shape (targets, most). Forward selection passes over the many series that only share a
    cause with the target. `penalty` is the chi-square that a neighbour must gain.
    """
    length, count = vectors.shape[1], candidates.shape[1]
    result = np.zeros((len(targets), most), np.int64)
    basis = np.zeros((2 * most + 1, length), np.float32)
    lag_of, shared, variance = np.zeros(2 * count, np.int64), np.zeros(2 * count), np.zeros(2 * count)
    for row in range(len(targets)):
        target = targets[row]
        # A candidate enters at its two best lags: scrape offsets spread one effect over neighbouring rows.
        for k in range(0, 2 * count, 2):
            other = candidates[row, k // 2]
            shared[k] = shared[k + 1] = 0.0
            variance[k] = variance[k + 1] = 1.0
            for lag in range(-lags, lags + 1 if 0 <= other != target else -lags):
                value = _dot(vectors, target, vectors, other, lag)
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
                basis[step, t] = vectors[other, t - lag] * scale if 0 <= t - lag < length else 0
            for earlier in range(step):
                overlap = np.float32(_dot(basis, step, basis, earlier, 0))
                for t in range(length):
                    basis[step, t] -= overlap * basis[earlier, t]
            load = shared[pick] * scale
            unexplained = max(unexplained - gain, 1e-2)
            for k in range(2 * count):
                if shared[k] and variance[k] > 1e-2:
                    part = _dot(basis, step, vectors, candidates[row, k // 2], lag_of[k])
                    variance[k] -= part * part
                    shared[k] -= part * load
            variance[pick] = 0.0
    return result
