"""The equations of a few series, for one incident: taken from a graph, or learned then and there."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from connectors.arrays import Floats, Indices, Mask
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.config.methods import METHODS
from rca_agent.discovery.dependency import Pair
from rca_agent.discovery.graph import Edge, Graph
from rca_agent.discovery.libraries import weighed
from rca_agent.discovery.lingam_fit import innovations
from rca_agent.discovery.priors import Prior
from rca_agent.discovery.sample import Sample
from rca_agent.discovery.selection import Selection
from rca_agent.learning.hidden_edges import with_hidden_edges
from rca_agent.learning.knowledge import Knowledge
from rca_agent.learning.methods import run_method
from rca_agent.learning.parts import DETERMINED
from rca_agent.window.prepare import prepare
from rca_agent.window.series import Series

_RIDGE = 1e-3  # of a series' variance, so that near copies leave the precision matrix finite
_ROWS_PER_COEFFICIENT = 2
_GAUSSIAN = 4.6  # nine in ten Gaussian series stay below it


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
    """Slopes (lags + 1, effect, cause), from the `quiet` values (series, times), nearest series first.

    The incident shifted each mean by `shifts`, and those that `moved` did so clearly.
    They were picked `among` that many. No edge follows a call that is known to be `absent`.
    The other results are the edges that are only assumed, and whether the quiet values could direct the rest.
    """
    entities = {one.entity for one in series}
    calls = [call for call in calls if call[0] in entities and call[1] in entities]
    prior = Knowledge.about(list(series), settings, calls, METHODS[settings.method].lagged).prior(
        np.arange(len(series))
    )
    cut = _cut(series, [pair for pair in absent if entities.issuperset(pair) and pair[::-1] not in calls])
    prior = replace(prior, forbidden=prior.forbidden | (cut & ~prior.required))
    slopes, identified = np.zeros((settings.max_lag + 1, len(series), len(series))), False
    sample, spread, kept = _varying(quiet, settings)
    if len(kept) >= 2:
        series, among_kept, scaled = (
            [series[one] for one in kept],
            prior.of_columns(kept),
            shifts[kept] / spread,
        )
        identified = METHODS[settings.method].estimator == "lingam" and not _is_gaussian(
            innovations(sample)[1]
        )
        index = {one.shared_name: number for number, one in enumerate(series)}
        if graph and (known := graph.edges_among(index)) is not None:
            edges = _scheduled(known, index, scaled, sample.lags) & ~among_kept.forbidden
        else:
            edges = _learned(sample, among_kept, settings, scaled, moved[kept], identified, among)
        slopes[:, kept[:, None], kept] = weighed(edges, sample) * spread[:, None] / spread
    return *with_hidden_edges(slopes, quiet, shifts, moved, prior.forbidden), identified


def _varying(quiet: Floats, settings: AnalysisSettings) -> tuple[Sample, Floats, Indices]:
    """The standardised sample of the series that can be learned from, their spreads and their positions."""
    data = prepare(pd.DataFrame(quiet.T))
    sample = Sample.of(data.series.T.astype(np.float64), settings.max_lag, data.present)
    most = len(sample.rows) // (_ROWS_PER_COEFFICIENT * (settings.max_lag + 1))
    kept: Indices = np.arange(min(METHODS[settings.method].max_part_series, most, sample.width))
    sample = _of_columns(sample, kept)
    if len(kept) >= 2 and (determined := sample.determined(DETERMINED)).any():
        kept = np.flatnonzero(~determined)
        sample = _of_columns(sample, kept)
    return sample, data.spread[kept], np.array(data.names, np.intp)[kept]


def _cut(series: Sequence[Series], pairs: Collection[Pair]) -> Mask:
    """Between the series of each pair of entities, both ways."""
    entities, cut = np.array([one.entity for one in series]), np.zeros((len(series),) * 2, bool)
    for one, other in pairs:
        cut |= np.outer(entities == one, entities == other)
    return np.asarray(cut | cut.T)


def _of_columns(sample: Sample, columns: Indices) -> Sample:
    return Sample(sample.values[:, columns], sample.rows, sample.lags)


def _scheduled(known: Iterable[Edge], index: Mapping[str, int], shifts: Floats, lags: int) -> Mask:
    """Its weights may be between logarithms, and are not used. The larger shift leads an undirected edge."""
    edges = np.zeros((lags + 1, len(shifts), len(shifts)), bool)
    for edge in known:
        if edge.lag <= lags:
            cause, effect = index[edge.cause], index[edge.effect]
            if not edge.directed and abs(shifts[effect]) > abs(shifts[cause]):
                cause, effect = effect, cause
            edges[edge.lag, effect, cause] = True
    return edges


def _learned(
    sample: Sample,
    prior: Prior,
    settings: AnalysisSettings,
    shifts: Floats,
    moved: Mask,
    identified: bool,
    among: int,
) -> Mask:
    """The incident is an intervention, so its shifts direct the edges that quiet history cannot."""
    width, method = sample.width, METHODS[settings.method]
    autoregression, noise = innovations(sample)
    rank = np.argsort(_order_by_shifts(autoregression, noise, shifts, moved))
    later, origin = rank[:, None] > rank, rank == np.count_nonzero(~moved)
    if not identified:
        prior = replace(
            prior, expected=prior.expected | (later & (origin | origin[:, None]) & ~prior.expected.T)
        )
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
    """By the mean of clipped Jarque-Bera statistics. Only other noise tells LiNGAM a direction."""
    standard = (noise - noise.mean(axis=0)) / noise.std(axis=0)
    squares = standard * standard
    skew, kurtosis = (squares * standard).mean(axis=0), (squares * squares).mean(axis=0) - 3
    return bool(np.minimum(len(noise) / 6 * (skew**2 + kurtosis**2 / 4), 2 * _GAUSSIAN).mean() < _GAUSSIAN)


def _order_by_shifts(autoregression: Floats, noise: Floats, shifts: Floats, moved: Mask) -> Indices:
    """The series that stayed, then the likeliest origin, then the others from the largest shift down.

    If one equation is disturbed, the precision matrix turns the shifts into a vector that is zero but at that
    series and its parents. Its parents did not move, so the product of the two is zero but at the origin.
    """
    pushed = shifts - np.tile(shifts, len(autoregression) // len(shifts)) @ autoregression
    covariances = np.cov(noise.T)
    origin = pushed * np.linalg.solve(covariances + _RIDGE * np.diag(np.diag(covariances)), pushed)
    sizes = np.abs(pushed) / noise.std(axis=0)
    sizes[np.where(moved, origin, -np.inf).argmax()] = np.inf
    return np.asarray(np.lexsort((np.where(moved, -sizes, sizes), moved)))
