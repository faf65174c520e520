"""The linear equations of the few series around one incident, taken from a graph or learned on the spot."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from connectors.arrays import Floats, Indices, Mask
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.config.methods import METHODS
from rca_agent.discovery.dependency import Pair
from rca_agent.discovery.graph import Edge, Graph
from rca_agent.discovery.lingam_fit import fit_autoregression
from rca_agent.discovery.priors import Prior
from rca_agent.discovery.result import edge_slopes
from rca_agent.discovery.sample import Sample
from rca_agent.discovery.selection import Selection
from rca_agent.learning.hidden_edges import with_hidden_edges
from rca_agent.learning.knowledge import PriorKnowledge
from rca_agent.learning.methods import run_method
from rca_agent.learning.parts import DETERMINED_TOLERANCE
from rca_agent.window.lazy import LazyGrid
from rca_agent.window.prepare import prepare
from rca_agent.window.series import Series

_RIDGE = 1e-3  # of a series' variance, so that near copies leave the precision matrix finite
_ROWS_PER_COEFFICIENT = 2
_GAUSSIAN_BELOW = 4.6  # the Jarque-Bera statistic of nine in ten Gaussian series is lower


def slopes_around(
    series: Sequence[Series],
    quiet: Floats,
    shifts: Floats,
    moved: Mask,
    *,
    calls: Collection[Pair],
    absent: Collection[Pair],
    among: int,
    settings: AnalysisSettings,
    graph: Graph | None,
) -> tuple[Floats, Mask, bool]:
    """Fit an equation for each of `series`, which are sorted by their distance from the target.

    `quiet` (series, times) holds their values before the incident. The incident shifted each mean by `shifts`
    (series,), and `moved` marks the clear shifts. The series were picked `among` that many. No edge follows a
    call that is known to be `absent`.

    Returns the slopes (lags + 1, effect, cause), a mask (effect, cause) of the edges that are only assumed,
    and whether the quiet values alone could direct the other edges.
    """
    entities = {one.entity for one in series}
    calls = [call for call in calls if call[0] in entities and call[1] in entities]
    method = METHODS[settings.method]
    prior = PriorKnowledge.of(list(series), settings, calls, method.lagged).prior(np.arange(len(series)))
    cut = _between_entities(
        series, [pair for pair in absent if entities.issuperset(pair) and pair[::-1] not in calls]
    )
    prior = replace(prior, forbidden=prior.forbidden | (cut & ~prior.required))
    slopes, identified = np.zeros((settings.max_lag + 1, len(series), len(series))), False
    sample, spread, kept = _usable_sample(quiet, settings)
    if len(kept) >= 2:
        kept_prior, scaled = prior.of_columns(kept), shifts[kept] / spread
        autoregression, noise = fit_autoregression(sample)
        identified = method.estimator == "lingam" and not _is_gaussian(noise)
        index = {series[position].shared_name: number for number, position in enumerate(kept)}
        if graph and (known := graph.edges_among(index)) is not None:
            edges = _given_edges(known, index, scaled, sample.lags) & ~kept_prior.forbidden
        else:
            rank = np.argsort(_order_by_shifts(autoregression, noise, scaled, moved[kept]))
            later, origin = rank[:, None] > rank, rank == np.count_nonzero(~moved[kept])
            if not identified:  # the incident is an intervention, and directs what quiet history cannot
                at_origin = later & (origin | origin[:, None]) & ~kept_prior.expected.T
                kept_prior = replace(kept_prior, expected=kept_prior.expected | at_origin)
            edges = _learned_edges(sample, noise, kept_prior, later, settings, among)
        slopes[:, kept[:, None], kept] = edge_slopes(edges, sample) * spread[:, None] / spread
    return *with_hidden_edges(slopes, quiet, shifts, moved, prior.forbidden), identified


def _usable_sample(quiet: Floats, settings: AnalysisSettings) -> tuple[Sample, Floats, Indices]:
    """Return a standardised sample of the learnable series, their standard deviations and their positions."""
    data = prepare(LazyGrid.of(pd.DataFrame(quiet.T)))
    sample = Sample.of(data.series.T.astype(np.float64), settings.max_lag, data.present)
    most = len(sample.rows) // (_ROWS_PER_COEFFICIENT * (settings.max_lag + 1))
    kept: Indices = np.arange(min(METHODS[settings.method].max_part_series, most, sample.width))
    sample = _of_columns(sample, kept)
    if len(kept) >= 2 and (determined := sample.determined(DETERMINED_TOLERANCE)).any():
        kept = np.flatnonzero(~determined)
        sample = _of_columns(sample, kept)
    return sample, data.spread[kept], np.array(data.names, np.intp)[kept]


def _between_entities(series: Sequence[Series], pairs: Collection[Pair]) -> Mask:
    """Mark the pairs of series that belong to one of these pairs of entities, in both directions."""
    entities, cut = np.array([one.entity for one in series]), np.zeros((len(series),) * 2, bool)
    for one, other in pairs:
        cut |= np.outer(entities == one, entities == other)
    return np.asarray(cut | cut.T)


def _of_columns(sample: Sample, columns: Indices) -> Sample:
    return Sample(sample.values[:, columns], sample.rows, sample.lags)


def _given_edges(known: Iterable[Edge], index: Mapping[str, int], shifts: Floats, lags: int) -> Mask:
    """Return a graph's edges as a mask of shape (lags + 1, effect, cause).

    Its weights may be between logarithms, so they are not used. The cause of an undirected edge is taken to
    be the series with the larger shift.
    """
    edges = np.zeros((lags + 1, len(shifts), len(shifts)), bool)
    for edge in known:
        if edge.lag <= lags:
            cause, effect = index[edge.cause], index[edge.effect]
            if not edge.directed and abs(shifts[effect]) > abs(shifts[cause]):
                cause, effect = effect, cause
            edges[edge.lag, effect, cause] = True
    return edges


def _learned_edges(
    sample: Sample, noise: Floats, prior: Prior, later: Mask, settings: AnalysisSettings, among: int
) -> Mask:
    """Return edges of shape (lags + 1, effect, cause). Undirected ones keep the direction in `later`."""
    width, method = sample.width, METHODS[settings.method]
    # A method without lags sees what the past leaves unexplained, and time directs the other edges.
    seen = sample if method.lagged else Sample.of(noise / noise.std(axis=0), 0)
    edges = np.zeros((sample.lags + 1, width, width), bool)
    edges[: seen.lags + 1] = run_method(settings.method, seen, prior, settings.alpha, among).matrices != 0
    edges[0] &= ~edges[0].T | later
    if not method.lagged:
        ancestors = np.linalg.matrix_power(edges[0] | np.eye(width, dtype=bool), width).sum(axis=1)
        order = np.argsort(ancestors, kind="stable")
        edges[1:] = Selection(sample, among, prior.related).parents(order, prior.forbidden)[1:] != 0
    return edges


def _is_gaussian(noise: Floats) -> bool:
    """Test `noise` (rows, series) by its clipped Jarque-Bera statistics. LiNGAM needs non-Gaussian noise."""
    standard = (noise - noise.mean(axis=0)) / noise.std(axis=0)
    squares = standard * standard
    skew, kurtosis = (squares * standard).mean(axis=0), (squares * squares).mean(axis=0) - 3
    return bool(
        np.minimum(len(noise) / 6 * (skew**2 + kurtosis**2 / 4), 2 * _GAUSSIAN_BELOW).mean() < _GAUSSIAN_BELOW
    )


def _order_by_shifts(autoregression: Floats, noise: Floats, shifts: Floats, moved: Mask) -> Indices:
    """Order the series: those that did not move, then the likeliest origin, then the rest by their shifts.

    If one equation is disturbed, the precision matrix turns the shifts into a vector that is zero except at
    that series and its parents. Its parents did not move, so the product of that vector and the shifts is
    zero except at the origin.
    """
    disturbances = shifts - np.tile(shifts, len(autoregression) // len(shifts)) @ autoregression
    covariances = np.cov(noise.T)
    origin = disturbances * np.linalg.solve(
        covariances + _RIDGE * np.diag(np.diag(covariances)), disturbances
    )
    sizes = np.abs(disturbances) / noise.std(axis=0)
    sizes[np.where(moved, origin, -np.inf).argmax()] = np.inf
    return np.asarray(np.lexsort((np.where(moved, -sizes, sizes), moved)))
