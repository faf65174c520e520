"""Fit linear equations to the series around the target, and find whose residual shifted.

Step 2 of docs/concepts/ranking.md has the formulas.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.fft import irfft, rfft
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, dijkstra

from connectors.arrays import Floats, Indices, Mask
from rca_agent.ranking.evidence.deviations import Deviations
from rca_agent.ranking.evidence.shifts import shifted, shifts
from rca_agent.ranking.evidence.statistics import carried_forward, means
from rca_agent.ranking.parameters import (
    DIGITS,
    EVEN_ODDS,
    MAX_EQUATIONS,
    MAX_LAG,
    MAX_LEARNED_ROWS,
    MAX_WALKS,
    MIN_LEARNED,
    NEGLIGIBLE,
    NOTABLE,
    RESPONSE_ROWS,
    ROWS_PER_EQUATION,
    TINY,
    Parameters,
)
from rca_agent.window.series import Series
from rca_agent.window.window import Window

# From series, their quiet values, their shifts and which are real, to slopes (lags + 1, effect, cause),
# the edges that are only assumed, and whether the quiet values alone could direct the others.
Learner = Callable[[Sequence[Series], Floats, Floats, Mask], tuple[Floats, Mask, bool]]


@dataclass(frozen=True)
class Equations:
    """The arrays have one entry per series, unless they say otherwise."""

    rows: Indices  # of the window; a target is the first
    span: int  # the span in which the first series shifted most clearly
    identified: bool  # quiet history alone could direct the edges
    assumed: Mask  # (effect, cause): edges that only the incident shows
    slopes: Floats  # (effect, cause), summed over the lags
    lags: Indices  # (effect, cause): that of the steepest slope
    effects: Floats  # (effect, cause): the total effect of a lasting disturbance
    moved: Floats  # the shift of each series, in standard errors
    disturbed: Floats  # and that of its residual
    shift: Floats
    contribution: Floats  # of its residual to the shift of the first series


def equations(
    window: Window, deviations: Deviations, wanted: Sequence[int], learn: Learner, p: Parameters
) -> Equations | None:
    """Fit the equations of the series nearest to the `wanted` rows. Return None if too few rows are quiet."""
    usable = np.flatnonzero([window.is_measurement(row) for row in deviations.rows.tolist()])
    seeds = [
        int(np.searchsorted(usable, deviations.position(row))) for row in wanted if window.is_measurement(row)
    ]
    values = _without_glitches(deviations.values[usable].astype(np.float64))
    if not seeds:
        return None
    # Causes move before the target does.
    ends = deviations.starts - np.round(
        p.level_samples * deviations.oversampling + p.same_span * (deviations.ends - deviations.starts)
    )
    each = [shifts(values[seeds[:1]], one, deviations.oversampling, p) for one in deviations.spans]
    asked = np.concatenate([one.sigmas() for one in each]).round(DIGITS)
    # Standard errors are too rough to choose an onset, so the best fit among the clear spans decides.
    fit = np.concatenate([one.lasting for one in each]) * np.sqrt(deviations.ends - deviations.starts)
    possible = asked * (ends >= MIN_LEARNED * deviations.oversampling)
    plainest = int(((fit / (fit.max() + TINY)).round(DIGITS) * (possible >= possible.max() / 2)).argmax())
    if (quiet := int(ends[plainest])) < MIN_LEARNED * deviations.oversampling or asked[
        plainest
    ] < asked.max() / 2:
        return None
    history = values[:, max(0, quiet - MAX_LEARNED_ROWS) : quiet]
    found = shifts(values, deviations.spans[plainest], deviations.oversampling, p)
    chance = shifted(found.sigmas(), p)

    def learned(members: Indices) -> tuple[Floats, Mask, bool]:
        series = [window.series[row] for row in deviations.rows[usable[members]].tolist()]
        return learn(series, history[members], found.mean[members], chance[members] > 1 / 2)

    # Where more series moved than fit, the walk goes on from the ancestors that are known so far.
    distances, untried, known = _distances(history, chance), chance.copy(), np.array(seeds)
    most = min(MAX_EQUATIONS, history.shape[1] // ROWS_PER_EQUATION)
    for _ in range(MAX_WALKS):
        members = _nearest(distances, untried, known, p)[:most]
        weights, assumed, identified = learned(members)
        ancestors, untried[members] = members[_ancestors(weights, chance[members])], 0
        if set(ancestors) <= set(known) or untried.max() < EVEN_ODDS:
            break
        known = ancestors
    # Fewer series are ordered more surely, as long as none loses a parent that it shares with another.
    parents = weights.any(axis=0) | np.eye(len(members), dtype=bool)
    bearing = ((parents | parents.T) @ parents)[np.isin(members, ancestors)].any(axis=0)
    if 1 < len(few := members[bearing]) < len(members):
        members, (weights, assumed, identified) = few, learned(few)
    return _solved(
        deviations.rows[usable[members]],
        values[members],
        weights,
        assumed,
        identified,
        plainest,
        deviations,
        p,
    )


def _ancestors(weights: Floats, moved: Floats) -> Indices:
    """Return the first series, and the ancestors that reach it through series that moved."""
    return np.asarray(breadth_first_order(weights.any(axis=0) * (moved > NOTABLE), 0)[0])


def _without_glitches(values: Floats) -> Floats:
    """Clip each lone spike to at most one range beyond the range of the other samples."""
    high = np.fmax.reduce(np.minimum(values[:, 1:], values[:, :-1]), axis=1, keepdims=True)
    low = np.fmin.reduce(np.maximum(values[:, 1:], values[:, :-1]), axis=1, keepdims=True)
    return np.asarray(np.clip(values, np.fmin(2 * low - high, low), np.fmax(2 * high - low, high)))


def _distances(history: Floats, moved: Floats) -> csr_array:
    """Return (series, series) distances: short between correlated series, and towards shifted ones."""
    steps = np.nan_to_num(np.diff(history)).astype(np.float32)
    steps /= np.linalg.norm(steps, axis=1, keepdims=True) + TINY
    pairs = (steps[:, lag:] @ steps[:, : -lag or None].T for lag in range(MAX_LAG + 1))
    squares = reduce(np.maximum, map(np.square, pairs))
    # Chance alone gives this correlation, so a constant series is no farther than an unrelated one.
    chance = np.clip(np.maximum(squares, squares.T), 1 / steps.shape[1], 1) * (1 + moved) / 2
    # SciPy would take ten times as long to convert the full matrix as to search it.
    ends = np.arange(len(chance), dtype=np.int32)
    starts = np.arange(0, chance.size + 1, len(chance), dtype=np.int32)
    return csr_array((NEGLIGIBLE - np.log(chance.ravel()), np.tile(ends, len(ends)), starts))


def _nearest(distances: csr_array, moved: Floats, seeds: Indices, p: Parameters) -> Indices:
    """Order the series by distance from the seeds, preferring those that moved. The seeds come first."""
    distance = dijkstra(distances, indices=seeds, min_only=True) - np.log(moved + p.unmoved)
    distance[seeds] = np.arange(-len(seeds), 0)
    return np.argsort(distance.round(DIGITS), kind="stable")


def _solved(
    rows: Indices,
    values: Floats,
    weights: Floats,
    assumed: Mask,
    identified: bool,
    span: int,
    deviations: Deviations,
    p: Parameters,
) -> Equations:
    """Compute residuals, total effects and contributions from `weights` (lags + 1, effect, cause)."""
    width, total = values.shape
    filled = np.nan_to_num(carried_forward(values - means(values)[:, None]))
    past = np.pad(filled, ((0, 0), (len(weights), 0)), mode="edge")
    residuals = filled - sum(one @ past[:, -total - lag : -lag or None] for lag, one in enumerate(weights))

    at_once, responses = np.linalg.pinv(np.eye(width) - weights[0]), list[Floats]()
    for row in range(RESPONSE_ROWS):
        earlier = (one @ responses[-lag] for lag, one in enumerate(weights[1 : row + 1], 1))
        responses.append(at_once @ sum(earlier, np.eye(width) * (row == 0)))
    length = total + RESPONSE_ROWS  # scipy.signal would convolve too, but takes half a second to import
    parts = irfft(rfft(residuals, length) * rfft(np.array(responses)[:, 0].T, length), length)[:, :total]

    residuals[np.isnan(values)] = np.nan
    own, pushed, added = (
        shifts(some, deviations.spans[span], deviations.oversampling, p)
        for some in (values, residuals, parts)
    )
    # A slope is known only so well, and a large move of the parent makes that a large residual.
    slopes, sizes = weights.sum(axis=0), np.abs(own.mean)
    slack = p.slope_error * sizes @ np.abs(slopes * ~np.eye(width, dtype=bool)).T
    return Equations(
        rows,
        span,
        identified and not assumed.any(),
        assumed,
        slopes,
        np.abs(weights).argmax(axis=0),
        np.sum(responses, axis=0),
        own.sigmas(),
        pushed.sigmas(slack),
        own.mean,
        added.mean,
    )
