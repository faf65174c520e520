"""DirectLiNGAM's causal order: take out the most exogenous variable, regress it away, and repeat.

A variable's score is the sum of squares of its lost pairwise likelihood ratios (Hyvarinen and Smith, 2013),
and the lowest score wins. Sums of squares only grow, so most variables are out after a few pairs. Pairs are
measured in float32 with a bound on the error, and again in float64 when the bounds leave the winner open.
"""

import math
from typing import TypeVar

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.discovery.jit import helper, kernel
from rca_agent.discovery.regression import correlation

Real = TypeVar("Real", float, np.float32)


def _floats(*values: float) -> tuple[np.float32, ...]:
    return tuple(map(np.float32, values))


# The entropy approximation of Hyvarinen (1998), from the means of log cosh(u) and u exp(-u^2 / 2).
_EVEN_WEIGHT, _ODD_WEIGHT, _GAUSSIAN_LOG_COSH = 79.047, 7.4129, 0.37457

# Minimax polynomials, highest power first, which vectorise where calls to exp and log1p do not.
_REACH = np.float32(7.5)  # of |u|; both exponentials are negligible beyond it
_EIGHTH_ROOT_OF_DECAY = _floats(  # exp(-2 |u|), in |u|
    2.14034173e-07, -7.58697843e-06, 0.000161607109, -0.00260302098, 0.0312495083, -0.249999925, 1.0
)
_EIGHTH_ROOT_OF_BELL = _floats(  # exp(-u^2 / 2), in u^2
    3.66166646e-11, -6.70633282e-09, 6.20160108e-07, -4.05955761e-05, 0.00195286353, -0.0624997169, 0.99999994
)
_LOG1P_OVER_X = _floats(
    -0.00645228755, 0.0360833108, -0.0953206792, 0.167646453, -0.240730152, 0.331798106, -0.499874026,
    0.99999642,
)  # fmt: skip
# Taylor series that are exact to float64 where they are used.
_EXP = tuple(1 / math.factorial(power) for power in range(10, -1, -1))
_ATANH_OVER_X = tuple(1 / power for power in range(27, 0, -2))  # in x^2
_MEAN_ERROR = 4e-7  # of either mean in float32
_LANES = 64  # float32 rows are padded to a multiple, or their scalar remainder would take half the time
# Values summed in float32 before the sum moves to float64. Equal values all round the same way, so more
# would pass the error bound on a CPU with few vector lanes.
_BLOCK = 128


def causal_order(rows: Floats, covariances: Floats, before: Mask, *, exact: bool = True) -> Indices:
    """Return the columns of `rows` (rows, variables) in causal order, causes first.

    `before[i, j]` puts j ahead of i, and must have no cycle. Unless `exact`, float32 decides near ties.
    """
    series = np.ascontiguousarray(((rows - rows.mean(axis=0)) / np.sqrt(np.diagonal(covariances))).T)
    correlations = np.ascontiguousarray(correlation(covariances))
    rivals = np.argsort(2 * np.eye(len(series)) - np.abs(correlations), axis=1)  # itself last
    rough = np.zeros((len(series), -(-len(rows) // _LANES) * _LANES), np.float32)
    rough[:, : len(rows)] = series
    size = len(series)
    order, remaining, waiting = np.zeros(size, np.int64), np.arange(size), before.sum(axis=1)
    work = (
        np.zeros((size, size)),
        np.zeros((size, size), np.int64),
        np.zeros((5, size)),
        np.zeros((2, size), np.int64),
    )
    _order(
        series,
        rough,
        correlations,
        rivals,
        np.ascontiguousarray(before),
        order,
        remaining,
        waiting,
        *work,
        exact or None,
    )
    return order


@helper
def _polynomial(coefficients: tuple[Real, ...], x: Real) -> Real:
    value = coefficients[0]
    for coefficient in coefficients[1:]:
        value = value * x + coefficient
    return value


@helper
def _eighth_power(x: Real) -> Real:
    square = x * x
    fourth = square * square
    return fourth * fourth


@helper
def _exp_of_minus(x: float) -> float:
    return _eighth_power(_eighth_power(_polynomial(_EXP, (x if x < 40 else 40.0) / -64)))


@helper
def _negentropy(even_mean: float, odd_mean: float) -> tuple[float, float]:
    """Return the distance from a Gaussian, and a bound on its derivative by the two means."""
    even = even_mean - np.log(2.0) - _GAUSSIAN_LOG_COSH
    value = _EVEN_WEIGHT * even * even + _ODD_WEIGHT * odd_mean * odd_mean
    return value, 2 * (_EVEN_WEIGHT * (abs(even) + _MEAN_ERROR) + _ODD_WEIGHT * abs(odd_mean))


@kernel
def rough_negentropy(series: Floats, count: int, i: int, j: int, r: float) -> tuple[float, float]:
    """Return the negentropy of series i given series j, whose correlation is r, and a bound on its error.

    `series` is float32, with shape (variables, padded rows). Zeros follow the `count` values of each.
    """
    padded = series.shape[1]
    scale = 1 / np.sqrt(1 - r * r)
    own, other = np.float32(scale), np.float32(r * scale)
    even_sum, odd_sum = (count - padded) * np.log(2.0), np.float64(0)
    for start in range(0, padded, _BLOCK):
        even = odd = np.float32(0)
        for offset in range(min(_BLOCK, padded - start)):
            k = np.uint64(start + offset)
            u = own * series[i, k] - other * series[j, k]
            size = abs(u)
            near = size if size < _REACH else _REACH
            decay = _eighth_power(_polynomial(_EIGHTH_ROOT_OF_DECAY, near))
            even += size + decay * _polynomial(_LOG1P_OVER_X, decay)
            odd += (near if u > 0 else -near) * _eighth_power(_polynomial(_EIGHTH_ROOT_OF_BELL, near * near))
        even_sum += even
        odd_sum += odd
    value, steepness = _negentropy(even_sum / count, odd_sum / count)
    return value, steepness * _MEAN_ERROR * scale * padded / count


@kernel
def exact_negentropy(series: Floats, i: int, j: int, r: float) -> float:
    count = series.shape[1]
    scale = 1 / np.sqrt(1 - r * r)
    even = odd = 0.0
    for k in range(count):
        u = (series[i, k] - r * series[j, k]) * scale
        decay = _exp_of_minus(2 * abs(u))
        z = decay / (2 + decay)
        even += abs(u) + 2 * z * _polynomial(_ATANH_OVER_X, z * z)
        odd += u * _exp_of_minus(0.5 * u * u)
    return _negentropy(even / count, odd / count)[0]


@helper
def _break_tie(
    series: Floats, correlations: Floats, contenders: Indices, rivals: Indices, lead: Floats, low: Floats
) -> int:
    """Return the contender with the lowest float64 score, refining each only until it has lost."""
    own = np.zeros(len(series))
    winner, least = contenders[0], np.inf
    for i in contenders:
        score = low[i]
        for j in rivals[i]:
            if score >= least:
                break
            if lead[i, j] < 0:
                for k in (i, j):
                    own[k] = own[k] or exact_negentropy(series, k, k, 0.0)
                r = correlations[i, j]
                ratio = (
                    own[i] + exact_negentropy(series, j, i, r) - own[j] - exact_negentropy(series, i, j, r)
                )
                score += min(ratio, 0.0) ** 2 - min(-lead[j, i], 0.0) ** 2
        if score < least:
            winner, least = i, score
    return int(winner)


@kernel
def _order(
    series: Floats, rough: Floats, correlations: Floats, rivals: Indices, before: Mask, order: Indices,
    remaining: Indices, waiting: Indices, lead: Floats, measured_at: Indices, reals: Floats,
    integers: Indices, exact: bool | None,
) -> None:  # fmt: skip
    """Fill `order`. The later arguments are work space: allocating it here would slow compilation.

    `rivals[i]` lists the other variables, and is kept with those that i lost most to at the front.
    `waiting[i]` counts the variables that must still come before i. `lead[i, j]` is the least that the ratio
    of i over j can be, when last measured. If `exact` is None, Numba does not compile the float64 step.
    """
    size, count = series.shape
    own, own_error, scales = reals[0], reals[1], reals[2]
    low, high = reals[3], reals[4]  # bounds on each score, over the pairs measured so far
    cursor, contenders = integers[0], integers[1]
    limit = 0.0

    for left in range(size, 0, -1):
        candidates = remaining[:left]
        for i in candidates:
            own[i], own_error[i] = rough_negentropy(rough, count, i, i, 0.0)
            low[i] = high[i] = np.inf if waiting[i] else 0.0
            cursor[i] = 0

        # Raise the limit until some variable gets through all its pairs below it.
        best, root = np.inf, remaining[0]
        while True:
            lowest = np.inf
            for i in candidates:
                while cursor[i] < left - 1 and low[i] <= limit and low[i] <= best:
                    position = cursor[i]
                    j = rivals[i, position]
                    if measured_at[i, j] != left:
                        measured_at[i, j] = measured_at[j, i] = left
                        forward, forward_error = rough_negentropy(rough, count, j, i, correlations[i, j])
                        backward, backward_error = rough_negentropy(rough, count, i, j, correlations[i, j])
                        ratio = own[i] + forward - own[j] - backward
                        error = own_error[i] + forward_error + own_error[j] + backward_error
                        lead[i, j], lead[j, i] = ratio - error, -ratio - error
                        low[i] += _loss(ratio + error)
                        high[i] += _loss(ratio - error)
                        low[j] += _loss(error - ratio)
                        high[j] += _loss(-ratio - error)
                    while position and lead[i, j] < 0 and lead[i, j] < lead[i, rivals[i, position - 1]]:
                        rivals[i, position] = rivals[i, position - 1]
                        position -= 1
                    rivals[i, position] = j
                    cursor[i] += 1
                if cursor[i] < left - 1:
                    lowest = low[i] if low[i] < lowest else lowest
                elif high[i] < best:
                    best, root = high[i], i
            if lowest > best or lowest == np.inf:
                break
            limit = 1.2 * limit if 1.2 * limit > lowest else lowest
        limit = best / 2

        if exact is not None:
            contenders[0], close = root, 1  # the likely winner goes first, which ends the others early
            for i in candidates:
                if low[i] <= best and i != root:
                    contenders[close] = i
                    close += 1
            if close > 1:
                root = _break_tie(series, correlations, contenders[:close], rivals[:, : left - 1], lead, low)

        order[size - left] = root
        _remove(remaining, root, left)
        for i in remaining[: left - 1]:
            _remove(rivals[i], root, left - 1)
            waiting[i] -= before[i, root]
            scales[i] = 1 / math.sqrt(1 - correlations[root, i] * correlations[root, i])
        for i in remaining[: left - 1]:  # regress the root away
            r, scale = correlations[root, i], scales[i]
            for k in range(count):
                series[i, k] = rough[i, k] = (series[i, k] - r * series[root, k]) * scale
            for j in remaining[: left - 1]:
                correlations[i, j] = (correlations[i, j] - r * correlations[root, j]) * scale * scales[j]


@helper
def _loss(ratio: float) -> float:
    return ratio * ratio if ratio < 0 else 0.0


@helper
def _remove(items: Indices, item: int, count: int) -> None:
    kept = 0
    for position in range(count):
        items[kept] = items[position]
        kept += items[position] != item
