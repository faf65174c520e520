"""The conditional independence tests of PC: Fisher's z on partial correlations.

Variables are columns of a correlation matrix: first the `width` present ones, then their lagged copies.
A list of pairs has shape (pairs, 2), with the lower index first, which is always a present variable.

Conditioning sets are drawn from neighbours that change only between depths, so the order of the columns
does not matter (PC-stable; Colombo and Maathuis, 2014).
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.discovery.jit import kernel
from rca_agent.discovery.regression import EXACT


class Neighbours(NamedTuple):
    """Adjacency lists: the entries of variable x run from `starts[x]` to `starts[x + 1]`."""

    starts: Indices
    variables: Indices  # the other end of each entry
    pairs: Indices  # the row of each entry in the list of pairs

    @classmethod
    def of(cls, pairs: Indices, size: int) -> "Neighbours":
        """Each of the `size` variables lists its neighbours in the order of `pairs`."""
        return cls(*_adjacency_lists(pairs, size))


def find_skeleton(
    correlations: Floats, rows: int, alpha: float, allowed: Mask, required: Mask, max_depth: int
) -> tuple[Indices, Indices]:
    """Find the pairs that stay dependent under every conditioning set of at most `max_depth` variables.

    Only `allowed` pairs are considered, and `required` ones are kept untested. Both masks have shape
    (width, all variables). Returns the remaining pairs, the most correlated first, and an array shaped like
    the masks with the size of the set that separated each other pair.
    """
    width, size = allowed.shape
    quantile = -NormalDist().inv_cdf(alpha / 2)

    def critical_correlation(depth: int) -> float:
        return math.tanh(quantile / math.sqrt(rows - depth - 3))

    dependent = np.abs(correlations[:width]) >= critical_correlation(0) if rows > 3 else True
    cells = np.flatnonzero(np.triu(allowed & (required | dependent)))
    # The strongest neighbours are the likeliest separators, so trying them first ends most searches early.
    cells = cells[np.argsort(-np.abs(correlations.take(cells)))]
    links, depths = as_pairs(cells, size), np.zeros(allowed.shape, np.int16)
    for depth in range(1, min(max_depth, rows - 4) + 1):
        neighbours = Neighbours.of(links, size)
        if (neighbours.starts[1 : width + 1] - neighbours.starts[:width]).max() <= depth:
            break
        threshold, kept = critical_correlation(depth) ** 2, required.take(cells)
        dependence = np.where(kept, 0.0, threshold)  # a pair below the threshold is not tested
        sets = np.empty((len(links), depth), np.int64)
        _minimise_dependence(correlations, width, neighbours, neighbours, depth, threshold, dependence, sets)
        kept |= dependence >= threshold
        depths.put(cells[~kept], depth)
        cells, links = cells[kept], links.compress(kept, axis=0)
    return links[np.lexsort((cells, -np.abs(correlations.take(cells))))], depths


def best_separators(
    correlations: Floats, width: int, neighbours: Neighbours, pairs: Indices, max_depths: Indices
) -> tuple[Floats, Indices]:
    """Find each pair's least squared partial correlation, and the conditioning set that gives it.

    The sets are subsets of either end's neighbours, of at most `max_depths[pair]` variables. They are
    returned as rows padded with -1. Unlike the first set that passes the test, the best one does not depend
    on the order of the columns (Ramsey, 2016).
    """
    dependence = correlations[pairs[:, 0], pairs[:, 1]] ** 2
    sets = np.full((len(pairs), max_depths.max(initial=0)), -1)
    for depth in range(1, sets.shape[1] + 1):
        chosen = np.flatnonzero(max_depths >= depth)
        tested = Neighbours.of(pairs[chosen], len(correlations))
        tested = tested._replace(pairs=chosen[tested.pairs])
        _minimise_dependence(correlations, width, neighbours, tested, depth, 0.0, dependence, sets)
    return dependence, sets


def as_pairs(cells: Indices, size: int) -> Indices:
    """Turn flat indices into a matrix of `size` columns into a list of (row, column) pairs."""
    return np.column_stack(np.divmod(cells, size))


@kernel
def _adjacency_lists(pairs: Indices, size: int) -> tuple[Indices, Indices, Indices]:
    starts = np.zeros(size + 2, np.int64)
    variables, rows = np.zeros(2 * len(pairs), np.int64), np.zeros(2 * len(pairs), np.int64)
    for row in range(len(pairs)):
        for side in range(2):
            starts[pairs[row, side] + 2] += 1
    for x in range(size):
        starts[x + 2] += starts[x + 1]
    # starts[x + 1] is the next free entry of x, and so ends up as the first entry of x + 1.
    for row in range(len(pairs)):
        for side in range(2):
            entry = starts[pairs[row, side] + 1]
            variables[entry], rows[entry] = pairs[row, 1 - side], row
            starts[pairs[row, side] + 1] += 1
    return starts[:-1], variables, rows


@kernel
def _minimise_dependence(
    correlations: Floats,
    width: int,
    neighbours: Neighbours,
    tested: Neighbours,
    depth: int,
    threshold: float,
    dependence: Floats,
    sets: Indices,
) -> None:
    """Condition each `tested` pair on every set of `depth` neighbours of one of its present variables.

    Lowers `dependence[pair]` to the least squared partial correlation, and writes the set that gave it to
    `sets[pair]`. The search for a pair ends as soon as its dependence is below `threshold`.

    The sets of a variable x are visited depth first. Each step adds one row to a Cholesky factor, so sets
    with a common prefix share its work, and so do all the pairs of x.
    """
    capacity = 0
    for x in range(width):
        entries = neighbours.starts[x + 1] - neighbours.starts[x] + tested.starts[x + 1] - tested.starts[x]
        capacity = max(capacity, entries)
    # The columns are the `count` neighbours of x, and then the other ends of its pairs that are still open.
    variable, pair = np.zeros(capacity, np.uint64), np.zeros(capacity, np.uint64)
    factor = np.zeros((depth, capacity))
    # Row k holds the variance, and the covariance with x, given the first k members of the set.
    variance, covariance = np.zeros((depth, capacity)), np.zeros((depth, capacity))
    variance_of_x, chosen = np.zeros(depth), np.zeros(depth, np.int64)

    for x in range(width):
        count = size = neighbours.starts[x + 1] - neighbours.starts[x]
        for column in range(count):
            variable[column] = neighbours.variables[neighbours.starts[x] + column]
        for entry in range(tested.starts[x], tested.starts[x + 1]):
            variable[size], pair[size] = tested.variables[entry], tested.pairs[entry]
            size += dependence[tested.pairs[entry]] >= threshold
        for column in range(size):
            variance[0, column], covariance[0, column] = 1.0, correlations[x, variable[column]]

        level, chosen[0], variance_of_x[0] = 0, -1, 1.0
        while level >= 0 and size > count:
            chosen[level] += 1
            if chosen[level] > count - depth + level:
                level -= 1
                continue
            # Unsigned indices spare Numba the check for negative ones.
            now, pick = np.uint64(level), np.uint64(chosen[level])
            if variance[now, pick] <= EXACT:
                continue
            picked, scale = variable[pick], 1 / np.sqrt(variance[now, pick])
            loading = covariance[now, pick] * scale
            rest_of_x = variance_of_x[now] - loading * loading
            if level < depth - 1:
                level += 1
                chosen[level], variance_of_x[level] = pick, rest_of_x
                for column in range(chosen[level] + 1, size):
                    k = np.uint64(column)
                    value = correlations[picked, variable[k]]
                    for row in range(now):
                        value -= factor[row, pick] * factor[row, k]
                    value = factor[now, k] = value * scale
                    variance[np.uint64(level), k] = variance[now, k] - value * value
                    covariance[np.uint64(level), k] = covariance[now, k] - value * loading
                continue

            for column in range(size - 1, count - 1, -1):
                k = np.uint64(column)
                value = correlations[picked, variable[k]]
                for row in range(now):
                    value -= factor[row, pick] * factor[row, k]
                value *= scale
                rest, square = variance[now, k] - value * value, (covariance[now, k] - value * loading) ** 2
                # A member of the set has no variance left, and so is not tested against itself.
                if square < dependence[pair[k]] * rest * rest_of_x and rest > EXACT:
                    dependence[pair[k]] = square / (rest * rest_of_x)
                    for row in range(np.uint64(depth)):
                        sets[pair[k], row] = variable[chosen[row]]
                    if dependence[pair[k]] < threshold:  # the last column takes the place of this one
                        size -= 1
                        variable[k], pair[k] = variable[size], pair[size]
                        for row in range(np.uint64(depth)):
                            factor[row, k] = factor[row, size]
                            variance[row, k], covariance[row, k] = variance[row, size], covariance[row, size]
