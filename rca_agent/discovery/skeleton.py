"""Which variables stay dependent whatever is held fixed: the search of PC, by Fisher's z.

The neighbours that are conditioned on change only between depths, so the order of the columns does not
matter (Colombo and Maathuis, 2014).
"""

from statistics import NormalDist

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.discovery.jit import kernel
from rca_agent.discovery.regression import EXACT


def find_skeleton(
    correlations: Floats, rows: int, alpha: float, possible: Mask, fixed: Mask, max_depth: int
) -> tuple[Mask, Indices]:
    """The pairs of `possible` that no test separates, and for the others the size of the set that did.

    Masks have shape (present variables, all variables); past variables come after the present ones.
    """
    width = len(possible)
    adjacent, depths = possible.copy(), np.zeros(possible.shape, np.int64)
    quantile = -NormalDist().inv_cdf(alpha / 2)
    for depth in range(min(max_depth, rows - 4) + 1):
        # Comparing with the critical correlation saves a p-value per test.
        critical = np.tanh(quantile / np.sqrt(rows - depth - 3))
        if depth:
            separated = _separate(correlations, adjacent, adjacent & ~fixed, depth, critical)
        else:
            separated = adjacent & ~fixed & (np.abs(correlations[:width]) < critical)
        adjacent &= ~separated
        depths[separated] = depth
        if adjacent.sum(axis=1).max() <= depth + 1:
            break
    return adjacent, depths


@kernel
def weaken(
    correlations: Floats,
    x: int,
    pool: Indices,
    others: Indices,
    depth: int,
    enough: float,
    weakest: Floats,
    sets: Indices,
) -> None:
    """Search the subsets of `pool` of size `depth` for those that leave x least dependent on `others`.

    Lowers `weakest[i]` to the least squared partial correlation with `others[i]`, and records its subset in
    `sets[i]`. The search for one of them ends below `enough`. Subsets with a common prefix share its work.
    """
    count, size = len(pool), len(pool) + len(others)
    members, slot = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for k in range(size):
        members[k] = pool[k] if k < count else others[k - count]
        slot[k] = k - count
    local = np.zeros((count, size))
    factor = np.zeros((depth, size))
    # Given the first members of the subset: each variable's variance, and its covariance with x.
    variance, shared = np.zeros((depth + 1, size)), np.zeros((depth + 1, size))
    variance_of_x = np.zeros(depth + 1)
    variance_of_x[0] = 1.0
    for k in range(size):
        variance[0, k], shared[0, k] = 1.0, correlations[x, members[k]]
        for row in range(count):
            local[row, k] = correlations[pool[row], members[k]]

    chosen = np.zeros(depth, np.int64)
    level, chosen[0] = 0, -1
    while level >= 0 and size > count:
        chosen[level] += 1
        pick = chosen[level]
        if pick > count - depth + level:
            level -= 1
            continue
        if variance[level, pick] <= EXACT:
            continue
        scale = 1 / np.sqrt(variance[level, pick])
        load = shared[level, pick] * scale
        rest = variance_of_x[level + 1] = variance_of_x[level] - load * load
        last = level == depth - 1
        start, stop = np.uint64(count if last else pick + 1), np.uint64(size)
        for k in range(start, stop):
            factor[level, k] = local[pick, k]
        for row in range(level):
            weight = factor[row, pick]
            for k in range(start, stop):
                factor[level, k] -= weight * factor[row, k]
        for k in range(start, stop):
            value = factor[level, k] = factor[level, k] * scale
            variance[level + 1, k] = variance[level, k] - value * value
            shared[level + 1, k] = shared[level, k] - value * load
        if not last:
            level += 1
            chosen[level] = pick
            continue

        for k in range(size - 1, count - 1, -1):
            product, i = rest * variance[depth, k], slot[k]
            # A member of the subset has no variance left, and so is not tested against itself.
            if variance[depth, k] > EXACT and shared[depth, k] ** 2 < weakest[i] * product:
                weakest[i] = shared[depth, k] ** 2 / product
                for row in range(depth):
                    sets[i, row] = pool[chosen[row]]
                if weakest[i] < enough:
                    size -= 1
                    slot[k] = slot[size]
                    for row in range(count):
                        local[row, k] = local[row, size]
                    for row in range(depth):
                        factor[row, k] = factor[row, size]
                        variance[row, k], shared[row, k] = variance[row, size], shared[row, size]


@kernel
def _separate(correlations: Floats, adjacent: Mask, open_pairs: Mask, depth: int, critical: float) -> Mask:
    width, size = adjacent.shape
    separated = np.zeros((width, size), np.bool_)
    pool, others = np.zeros(size, np.int64), np.zeros(size, np.int64)
    weakest, sets = np.zeros(size), np.zeros((size, depth), np.int64)
    for x in range(width):
        neighbours = tested = 0
        for y in range(size):
            if adjacent[x, y]:
                pool[neighbours] = y
                neighbours += 1
                if open_pairs[x, y] and not separated[x, y]:
                    others[tested], weakest[tested] = y, critical**2
                    tested += 1
        if neighbours > depth and tested:
            weaken(correlations, x, pool[:neighbours], others[:tested], depth, critical**2, weakest, sets)
            for k in range(tested):
                if weakest[k] < critical**2:
                    separated[x, others[k]] = True
                    if others[k] < width:
                        separated[others[k], x] = True
    return separated


@kernel
def best_separators(
    correlations: Floats, adjacent: Mask, depths: Indices, pairs: Indices
) -> tuple[Floats, Indices]:
    """For each separated pair, its least squared partial correlation and the set for it, padded by -1.

    A common neighbour outside that set is a collider (Ramsey, 2016). Unlike the first set that passed the
    test, the best one does not depend on the order of the columns.
    """
    width, size = adjacent.shape
    deepest = 1
    for k in range(len(pairs)):
        deepest = max(deepest, depths[pairs[k, 0], pairs[k, 1]] + 1)
    weakest, sets = np.zeros(len(pairs)), np.zeros((len(pairs), deepest), np.int64)
    pool, other = np.zeros(size, np.int64), np.zeros(1, np.int64)
    for k in range(len(pairs)):
        weakest[k] = correlations[pairs[k, 0], pairs[k, 1]] ** 2
        for row in range(deepest):
            sets[k, row] = -1
        for depth in range(1, depths[pairs[k, 0], pairs[k, 1]] + 2):
            for side in range(2):
                x, other[0] = pairs[k, side], pairs[k, 1 - side]
                neighbours = 0
                for y in range(size if x < width else 0):
                    pool[neighbours] = y
                    neighbours += adjacent[x, y]
                if neighbours >= depth:
                    weaken(correlations, x, pool[:neighbours], other, depth, 0.0, weakest[k:], sets[k:])
    return weakest, sets
