"""The fit behind DirectLiNGAM and VAR-LiNGAM, which differ only in their lags."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.discovery.ordering import causal_order
from rca_agent.discovery.priors import Prior, add_required, reaches
from rca_agent.discovery.pruning import prune
from rca_agent.discovery.regression import EXACT, cholesky, correlation, covariance, select
from rca_agent.discovery.sample import Sample
from rca_agent.discovery.selection import Selection

_REORDERINGS = 4  # at most; each turns round every edge that runs against the prior
_MAY_BE_LINKED = 9  # the chi-square from which two innovations may be linked; an edge costs far more
_CLEARLY_LINKED = 25


@dataclass(frozen=True)
class Fit:
    order: Indices
    matrices: Floats  # (lags + 1, effect, cause)
    residuals: Floats  # what the past leaves unexplained


def choose_lags(sample: Sample, criterion: str) -> int:
    """Return the number of lags, from 1 to `sample.lags`, that is best by `criterion` on the same rows."""
    width, rows = sample.width, len(sample.rows)
    factor = cholesky(select(sample.moments, np.roll(np.arange(len(sample.moments)), -width)), EXACT)
    scores = []
    for lags in range(1, sample.lags + 1):
        rest = factor[-width:, lags * width :]
        if criterion == "fpe":
            penalty = width * np.log((rows + lags * width) / (rows - lags * width))
        else:
            penalty = {"aic": 2, "hqic": 2 * np.log(np.log(rows)), "bic": np.log(rows)}[criterion]
            penalty = penalty * lags * width**2 / rows
        scores.append(np.linalg.slogdet(rest @ rest.T)[1] + penalty)
    return int(np.argmin(scores)) + 1


def fit_lingam(sample: Sample, prior: Prior, *, prune_lags: bool = True) -> Fit:
    """Run the published algorithm, which gives the order and coefficients of the lingam package."""
    width = sample.width
    autoregression, residuals = fit_autoregression(sample)
    choose = partial(_prune_in_order, sample if prune_lags else Sample.of(residuals, 0))
    order, matrices = _with_prior(
        partial(causal_order, residuals, covariance(residuals)),
        choose,
        prior,
        prior.required & (not sample.lags),
    )
    if not prune_lags:
        lagged = autoregression.reshape(-1, width, width).transpose(0, 2, 1)
        matrices = np.concatenate([matrices, (np.eye(width) - matrices[0]) @ lagged * ~prior.forbidden])
    add_required(matrices, sample, prior)
    return Fit(_order_that_fits(order, matrices[0]) if prior.required.any() else order, matrices, residuals)


def fit_sparse_lingam(sample: Sample, prior: Prior, among: int) -> Floats:
    """Fit the same model to monitoring data, whose variables were picked `among` that many.

    Returns slopes of shape (lags + 1, effect, cause). Only the variables that may have a same-time edge
    need ordering, and the others come first.
    """
    noise = fit_autoregression(sample)[1]
    covariances = covariance(noise)
    dependence = correlation(covariances) ** 2 * len(noise)
    possible = (
        (dependence > _MAY_BE_LINKED)
        & ~(prior.forbidden & prior.forbidden.T)
        & ~np.eye(sample.width, dtype=bool)
    )
    linked = (possible | prior.required | prior.required.T).any(axis=0)
    selection = Selection(sample, among, prior.related)
    # Expected links that are plain from the start are directed at once, which mostly saves a second fit.
    before = prior.required & (not sample.lags)
    _pin(
        before,
        dependence * (prior.one_way & prior.expected & possible & (dependence > _CLEARLY_LINKED)),
        prior.required,
    )
    _, matrices = _with_prior(
        partial(_order_linked, noise, covariances, linked), selection.parents, prior, before
    )
    add_required(matrices, sample, prior)
    return matrices


def fit_autoregression(sample: Sample) -> tuple[Floats, Floats]:
    """Return the VAR's coefficients (lags * variables, variables) and its residuals (rows, variables)."""
    width = sample.width
    autoregression = np.linalg.solve(sample.moments[width:, width:], sample.moments[width:, :width])
    if not sample.lags:
        return autoregression, sample.design
    return autoregression, sample.design[:, :width] - (autoregression.T @ sample.design[:, width:].T).T


def _order_linked(noise: Floats, covariances: Floats, linked: Mask, before: Mask) -> Indices:
    """Return all variables: first the unlinked ones, and then the `linked` ones in causal order."""
    members = np.flatnonzero(linked := linked | (before | before.T).any(axis=0))
    if len(members):
        members = members[
            causal_order(
                noise[:, members], select(covariances, members), select(before, members), exact=False
            )
        ]
    return np.concatenate([np.flatnonzero(~linked), members])


def _with_prior(
    orderer: Callable[[Mask], Indices], choose: Callable[[Indices, Mask], Floats], prior: Prior, before: Mask
) -> tuple[Indices, Floats]:
    """Order the variables and choose their parents, again and again while an edge runs against the prior.

    A prior on direct edges says nothing about the order of two variables until they prove to be linked.
    `before[i, j]` puts j ahead of i, and grows with each round. Returns the order and the slopes.
    """
    one_way = prior.one_way
    for _ in range(_REORDERINGS):
        order = orderer(before)
        matrices = choose(order, prior.forbidden & ~one_way.T)
        if not _constrain(before, matrices, one_way, prior.required):
            break
    if (prior.forbidden & matrices.any(axis=0)).any():
        matrices = choose(order, prior.forbidden)
    return order, matrices


def _prune_in_order(sample: Sample, order: Indices, forbidden: Mask) -> Floats:
    """Choose each variable's parents among its predecessors. Returns slopes (lags + 1, effect, cause)."""
    width, rows, columns = sample.width, len(sample.rows), sample.oldest_first(order)
    barred = forbidden[np.ix_(order, columns % width)]
    found = prune(select(sample.covariances, columns), sample.lags * width, rows, barred)
    slopes = np.empty_like(found)
    slopes[np.ix_(order, columns)] = found
    return sample.by_lag(slopes)


def _constrain(before: Mask, matrices: Floats, one_way: Mask, required: Mask) -> bool:
    """If a same-time edge runs against the prior, add the prior's directions to `before`.

    Returns whether that turned an edge round.
    """
    against = (matrices[0].T != 0) & one_way & ~before
    if against.any():
        _pin(before, np.abs(matrices[0] + matrices[0].T) * one_way, required)
    return bool((against & before).any())


def _pin(before: Mask, strengths: Floats, required: Mask) -> None:
    """Add pairs to `before`, the required and strongest first, unless they would close a cycle."""
    pairs = np.argwhere((strengths > 0) & ~before)
    for effect, cause in pairs[np.lexsort((-strengths[tuple(pairs.T)], ~required[tuple(pairs.T)]))].tolist():
        before[effect, cause] = not reaches(before, effect, cause)


def _order_that_fits(order: Indices, same_time: Floats) -> Indices:
    """Return `order`, with each variable postponed until after its parents."""
    waiting, result = list(order), []
    while waiting:
        result.append(next(i for i in waiting if not same_time[i, waiting].any()))
        waiting.remove(result[-1])
    return np.array(result)
