"""The fit behind DirectLiNGAM and VAR-LiNGAM, which is the same but for the lags."""

from dataclasses import dataclass

import numpy as np

from rca_agent.discovery.arrays import Floats, Indices, Mask
from rca_agent.discovery.ordering import causal_order
from rca_agent.discovery.priors import Prior, add_required, reaches
from rca_agent.discovery.pruning import prune
from rca_agent.discovery.regression import EXACT, cholesky, covariance, select
from rca_agent.discovery.sample import Sample

_REORDERINGS = 4  # at most; each turns round every edge that runs against the prior


@dataclass(frozen=True)
class Fit:
    order: Indices
    matrices: Floats  # (lags + 1, effect, cause)
    residuals: Floats  # what the past leaves unexplained


def lag_price(criterion: str, rows: int) -> float:
    """What one more coefficient must gain in chi-square."""
    return float({"aic": 2.0, "hqic": 2 * np.log(np.log(rows)), "bic": np.log(rows)}[criterion])


def choose_lags(sample: Sample, criterion: str) -> int:
    """The best order from 1 to `sample.lags`, all judged on the same rows."""
    width, rows = sample.width, len(sample.rows)
    factor = cholesky(select(sample.moments, np.roll(np.arange(len(sample.moments)), -width)), EXACT)
    scores = []
    for lags in range(1, sample.lags + 1):
        rest = factor[-width:, lags * width :]
        if criterion == "fpe":
            penalty = width * np.log((rows + lags * width) / (rows - lags * width))
        else:
            penalty = lag_price(criterion, rows) * lags * width**2 / rows
        scores.append(np.linalg.slogdet(rest @ rest.T)[1] + penalty)
    return int(np.argmin(scores)) + 1


def fit_lingam(sample: Sample, prior: Prior, *, prune_lags: bool = True, price: float | None = None) -> Fit:
    """`price` is what an edge must gain in chi-square, by default that of BIC."""
    width = sample.width
    price = lag_price("bic", len(sample.rows)) if price is None else price
    autoregression = np.linalg.solve(sample.moments[width:, width:], sample.moments[width:, :width])
    residuals = (
        sample.design[:, :width] - sample.design[:, width:] @ autoregression if sample.lags else sample.design
    )
    covariances = covariance(residuals) if sample.lags else sample.covariances
    pruned = sample if prune_lags else Sample.of(residuals, 0)

    # A prior on direct edges says nothing about the order of two variables until they turn out to be linked.
    before = np.zeros((width, width), bool) if sample.lags else prior.required.copy()
    one_way = prior.one_way
    for _ in range(_REORDERINGS):
        order = causal_order(residuals, covariances, before)
        matrices = _prune_in_order(pruned, order, prior.forbidden & ~one_way.T, price)
        if not _constrain(before, matrices, one_way, prior.required):
            break
    if (prior.forbidden & matrices.any(axis=0)).any():
        matrices = _prune_in_order(pruned, order, prior.forbidden, price)

    if not prune_lags:
        lagged = autoregression.reshape(-1, width, width).transpose(0, 2, 1)
        matrices = np.concatenate([matrices, (np.eye(width) - matrices[0]) @ lagged * ~prior.forbidden])
    add_required(matrices, sample, prior)
    return Fit(_order_that_fits(order, matrices[0]) if prior.required.any() else order, matrices, residuals)


def _prune_in_order(sample: Sample, order: Indices, forbidden: Mask, price: float) -> Floats:
    width, columns = sample.width, sample.oldest_first(order)
    barred = forbidden[np.ix_(order, columns % width)]
    found = prune(select(sample.covariances, columns), sample.lags * width, len(sample.rows), barred, price)
    slopes = np.empty_like(found)
    slopes[np.ix_(order, columns)] = found
    return np.ascontiguousarray(slopes.reshape(width, -1, width).transpose(1, 0, 2))


def _constrain(before: Mask, matrices: Floats, one_way: Mask, required: Mask) -> bool:
    """Pin the direction of same-time edges, if any runs against the prior. Returns whether that is news."""
    linked = np.abs(matrices[0] + matrices[0].T) * one_way
    turned = False
    if (matrices[0].T * one_way).any():
        pairs = np.argwhere((linked > 0) & ~before)
        strongest_first = np.lexsort((-linked[tuple(pairs.T)], ~required[tuple(pairs.T)]))
        for effect, cause in pairs[strongest_first]:
            if not reaches(before, effect, cause):
                before[effect, cause] = True
                turned |= bool(matrices[0, cause, effect])
    return turned


def _order_that_fits(order: Indices, same_time: Floats) -> Indices:
    """`order`, with each variable put off until its parents have come."""
    waiting, result = list(order), []
    while waiting:
        result.append(next(i for i in waiting if not same_time[i, waiting].any()))
        waiting.remove(result[-1])
    return np.array(result)
