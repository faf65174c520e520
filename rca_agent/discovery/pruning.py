"""Selects parents by the adaptive lasso (Zou, 2006), tuned by BIC along its LARS path."""

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.discovery.jit import helper, kernel
from rca_agent.discovery.regression import EXACT, cholesky, correlation, slopes, slopes_on_predecessors

_PATH_END = float(np.finfo(np.float32).eps)  # where scikit-learn ends the path
_MAX_LATE_DROPS = 2  # parents that a path may shed again after it has stopped looking promising


def prune(covariances: Floats, first: int, rows: int, forbidden: Mask) -> Floats:
    """Regress each column from `first` on, on the parents that the lasso picks among the earlier columns.

    `forbidden` and the resulting slopes have shape (columns - first, columns).
    """
    correlations = np.ascontiguousarray(correlation(covariances))
    factor = cholesky(correlations, EXACT)
    full = slopes_on_predecessors(factor)[first:]
    unexplained = np.diagonal(factor)[first:] ** 2
    for effect in np.flatnonzero(np.tril(forbidden, first - 1).any(axis=1)):
        target = first + effect
        allowed = np.flatnonzero(~forbidden[effect, :target])
        full[effect] = 0
        full[effect, allowed] = slopes(correlations, target, allowed)
        unexplained[effect] = 1 - full[effect] @ correlations[target]
    spread = np.sqrt(np.diagonal(covariances))
    return np.asarray(_prune(correlations, full, unexplained, rows) * spread[first:, None] / spread)


@helper
def _append(correlations: Floats, factor: Floats, active: Indices, count: int) -> None:
    """Extend the Cholesky factor of the first `count` active columns by the next one."""
    for row in range(count + 1):
        rest = correlations[active[count], active[row]]
        for k in range(row):
            rest -= factor[count, k] * factor[row, k]
        factor[count, row] = rest / factor[row, row] if row < count else np.sqrt(max(rest, EXACT**2))


@helper
def _solve(factor: Floats, vector: Floats, count: int) -> None:
    """Solve the normal equations of the first `count` active columns, in place of `vector`."""
    for row in range(count):
        rest = vector[row]
        for k in range(row):
            rest -= factor[row, k] * vector[k]
        vector[row] = rest / factor[row, row]
    for row in range(count - 1, -1, -1):
        value = vector[row] = vector[row] / factor[row, row]
        for k in range(row):
            vector[k] -= factor[row, k] * value


@kernel
def _prune(correlations: Floats, full: Floats, unexplained: Floats, rows: int) -> Floats:
    """Follow each effect's LARS path. `full` holds its least-squares slopes, which weigh the penalties."""
    effects, size = full.shape
    penalty = np.log(rows)
    result = np.zeros((effects, size))
    factor = np.zeros((size, size))
    active, parents = np.zeros(size, np.int64), np.zeros(size, np.int64)
    direction, coefficients = np.zeros(size), np.zeros(size)  # by position in `active`
    # By column: its weight while it may enter, its correlation with the residual, and how fast that falls.
    weight, pull, fall = np.zeros(size), np.zeros(size), np.zeros(size)

    for effect in range(effects):
        target = size - effects + effect
        level, entering, predictors = 0.0, -1, 0  # level: the weighted pull that all active columns share
        for j in range(target):
            weight[j], pull[j] = abs(full[effect, j]), correlations[target, j]
            predictors += weight[j] > 0
            if weight[j] * abs(pull[j]) > level:
                level, entering = weight[j] * abs(pull[j]), j
        freedom = rows - predictors - 1
        noise = max(unexplained[effect], EXACT) / freedom
        count = chosen = 0
        residual, best = 1.0, 1 / noise

        for _ in range(8 * size):
            if level <= _PATH_END or freedom + penalty * (count - _MAX_LATE_DROPS) > best:
                break
            if entering >= 0:
                active[count], coefficients[count], weight[entering] = entering, 0.0, 0.0
                _append(correlations, factor, active, count)
                count += 1
            for k in range(count):
                direction[k] = np.copysign(1 / full[effect, active[k]], pull[active[k]])
            _solve(factor, direction, count)
            for j in range(target):
                fall[j] = 0.0
            for k in range(count):
                column, speed = active[k], direction[k]
                for j in range(target):
                    fall[j] += speed * correlations[column, j]

            # Walk until a column catches up with the active ones, or a coefficient returns to zero.
            step, entering, leaving = level, -1, -1
            for j in range(target):
                if weight[j] > 0:
                    for sign in (weight[j], -weight[j]):
                        gap, closing = level - sign * pull[j], 1 - sign * fall[j]
                        if 0 < gap < step * closing:
                            step, entering = gap / closing, j
            for k in range(count):
                if 0 < -coefficients[k] / direction[k] < step:
                    step, entering, leaving = -coefficients[k] / direction[k], -1, k
            for k in range(count):
                coefficients[k] += step * direction[k]
                residual -= step * direction[k] * (2 * pull[active[k]] - step * fall[active[k]])
            for j in range(target):
                pull[j] -= step * fall[j]
            level -= step

            if leaving >= 0:
                weight[active[leaving]] = abs(full[effect, active[leaving]])
                count -= 1
                for k in range(leaving, count):
                    active[k], coefficients[k] = active[k + 1], coefficients[k + 1]
                    _append(correlations, factor, active, k)
            if residual / noise + penalty * count < best:
                best, chosen = residual / noise + penalty * count, count
                for k in range(count):
                    parents[k] = active[k]

        for k in range(chosen):
            _append(correlations, factor, parents, k)
            direction[k] = correlations[target, parents[k]]
        _solve(factor, direction, chosen)
        for k in range(chosen):
            result[effect, parents[k]] = direction[k]
    return result
