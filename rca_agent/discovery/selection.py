"""Parents by stepwise least squares, with the extended BIC (Chen and Chen, 2008).

Monitoring data break the assumptions that the adaptive lasso's BIC rests on, and it then keeps several false
edges for each true one. Here a new parent pays for having been picked among many, while a further lag of a
parent pays the plain price. A parent must also hold up once the extremes are clipped: among many series, some
spike together by chance.
"""

import numpy as np

from rca_agent.discovery.arrays import Floats, Indices, Mask
from rca_agent.discovery.jit import helper, kernel

_MOST_TERMS = 48  # per variable, counting each lag
_DEPENDENT = 1e-9  # variance left of a standardised column that adds nothing
_CLIPPED_SHARE = 0.7  # of its price that a parent must gain on the clipped data


@helper
def _unexplained(
    covariances: Floats, target: int, terms: Indices, count: int, without: int, modulus: int, factor: Floats
) -> float:
    """The variance of `target` given the first `count` terms, but for those congruent to `without`."""
    for row in range(count + 1):
        a = terms[row] if row < count else target
        for column in range(row + 1):
            b = terms[column] if column < count else target
            rest = covariances[a, b]
            for k in range(column):
                rest -= factor[row, k] * factor[column, k]
            if column < row:
                factor[row, column] = rest * factor[column, column]
            elif row == count:
                return float(max(rest, _DEPENDENT))
            else:  # the diagonal holds reciprocals, so that zero leaves a term out
                factor[row, row] = 1 / np.sqrt(rest) if rest > _DEPENDENT and a % modulus != without else 0.0
    return 0.0


@helper
def _lags_taken(terms: Indices, count: int, variable: int, width: int) -> int:
    taken = 0
    for k in range(count):
        taken += terms[k] % width == variable
    return taken


@helper
def _shed(
    covariances: Floats,
    target: int,
    terms: Indices,
    count: int,
    width: int,
    rows: int,
    entry: float,
    price: float,
    factor: Floats,
) -> int:
    """Drop the term or whole parent least worth its price, until all are. Returns how many terms are left."""
    size = len(covariances)
    while True:
        now = _unexplained(covariances, target, terms, count, size, size, factor)
        saving, without, modulus = 0.0, size, size
        for k in range(count):
            variable = terms[k] % width
            lags = _lags_taken(terms, count, variable, width)
            for whole in range(2):
                cost, which, among = price, terms[k], size
                if whole:
                    cost, which, among = entry * (variable != target) + price * lags, variable, width
                if not (_lags_taken(terms, k, variable, width) if whole else lags == 1):
                    after = _unexplained(covariances, target, terms, count, which, among, factor)
                    if cost - rows * np.log(after / now) > saving:
                        saving, without, modulus = cost - rows * np.log(after / now), which, among
        if not saving:
            return count
        kept = 0
        for k in range(count):
            terms[kept] = terms[k]
            kept += terms[k] % modulus != without
        count = kept


@kernel
def select_parents(
    covariances: Floats, clipped: Floats, allowed: Mask, rows: int, entry: float, price: float
) -> tuple[Floats, float]:
    """Slopes on the chosen columns of a standardised design, and the criterion, which is better when lower.

    `allowed` and the slopes have shape (variables, columns). In chi-square, each term costs `price` and each
    parent other than the variable's own past `entry` more.
    """
    width, size = allowed.shape
    most = min(_MOST_TERMS, rows // 3)
    slopes, criterion = np.zeros((width, size)), 0.0
    terms, factor = np.zeros(most, np.int64), np.zeros((most + 1, most + 1))
    basis, variance, shared = np.zeros((most, size)), np.zeros(size), np.zeros(size)
    hurdle = np.zeros(size)  # the squared partial correlation at which a column earns its price
    first, further = 1 - np.exp(-(entry + price) / rows), 1 - np.exp(-price / rows)

    for target in range(width):
        for j in range(size):
            variance[j], shared[j], hurdle[j] = covariances[j, j], covariances[target, j], first
        count = 0
        while count < most and variance[target] > _DEPENDENT:
            # Its own past comes first, so that no other series gets credit for it.
            pick, best = (count + 1) * width + target, 1.0
            if pick >= size:
                pick = -1
                for j in range(size):
                    needed = hurdle[j] * variance[j] * variance[target]
                    if shared[j] ** 2 > best * needed and allowed[target, j] and variance[j] > _DEPENDENT:
                        pick, best = j, shared[j] ** 2 / needed
                if pick < 0:
                    break
            scale = 1 / np.sqrt(max(variance[pick], _DEPENDENT))
            load = shared[pick] * scale
            for j in range(size):
                basis[count, j] = covariances[pick, j] * scale
            for k in range(count):
                weight = basis[k, pick] * scale
                for j in range(size):
                    basis[count, j] -= weight * basis[k, j]
            for j in range(size):
                variance[j] -= basis[count, j] ** 2
                shared[j] -= basis[count, j] * load
            for j in range(pick % width, size, width):
                hurdle[j] = further
            terms[count] = pick
            count += 1

        for stage in range(3):
            share = _CLIPPED_SHARE if stage == 1 else 1.0
            matrix = clipped if stage == 1 else covariances
            before = count
            count = _shed(matrix, target, terms, count, width, rows, share * entry, share * price, factor)
            if stage and count == before:
                break

        criterion += rows * np.log(_unexplained(covariances, target, terms, count, size, size, factor))
        for row in range(count - 1, -1, -1):
            rest = factor[count, row]
            for k in range(row + 1, count):
                rest -= factor[k, row] * slopes[target, terms[k]]
            slopes[target, terms[row]] = rest * factor[row, row]
            variable = terms[row] % width
            criterion += price + entry * (variable != target and not _lags_taken(terms, row, variable, width))
    return slopes, criterion
