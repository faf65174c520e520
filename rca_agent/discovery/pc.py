"""The PC algorithm (Spirtes and Glymour, 1991), which needs no assumption on the shape of the noise."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from connectors.arrays import Floats, Indices, Mask
from connectors.errors import InputError
from rca_agent.discovery.orientation import extend_to_dag, orient
from rca_agent.discovery.priors import Prior
from rca_agent.discovery.regression import correlation
from rca_agent.discovery.sample import Sample, sample_of_moments
from rca_agent.discovery.skeleton import Neighbours, as_pairs, best_separators, find_skeleton


class PC:
    """Order-independent PC, with Fisher's z as its test at the significance level `alpha`.

    With `lags`, each variable may also depend on that many earlier rows. `max_depth` limits the size of
    the conditioning sets. `prior_knowledge[effect, cause]` is 1 (an edge), 0 (none) or -1 (unknown).
    """

    adjacency_matrices_: Floats
    """Shape (lags + 1, effect, cause), with 1 for an edge. An undirected edge is set both ways."""

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        lags: int = 0,
        max_depth: int | None = None,
        prior_knowledge: ArrayLike | None = None,
    ) -> None:
        if not 0 < alpha < 1:
            raise InputError(f"alpha must lie between 0 and 1, not be {alpha}.")
        if lags < 0 or (max_depth or 0) < 0:
            raise InputError("lags and max_depth cannot be negative.")
        self.alpha, self.lags, self.max_depth, self.prior_knowledge = alpha, lags, max_depth, prior_knowledge

    def fit(self, X: ArrayLike) -> Self:
        """Learn from a table of shape (rows, variables)."""
        sample, names = sample_of_moments(X, self.lags)
        if self.prior_knowledge is None:
            prior = Prior(*np.zeros((4, len(names), len(names)), bool))
        else:
            prior = Prior.of(self.prior_knowledge, names, self.lags)
        self.adjacency_matrices_ = fit_pc(sample, prior, self.alpha, self.max_depth) * 1.0
        return self

    @property
    def adjacency_matrix_(self) -> Floats:
        """The contemporaneous edges, of shape (effect, cause)."""
        return np.asarray(self.adjacency_matrices_[0])

    def to_dag(self) -> Floats:
        """Return the contemporaneous edges of one DAG in the equivalence class that was found."""
        return extend_to_dag(self.adjacency_matrix_ != 0) * 1.0


def fit_pc(sample: Sample, prior: Prior, alpha: float, max_depth: int | None) -> Mask:
    """Return the edges, of shape (lags + 1, effect, cause). An undirected edge is set both ways."""
    width, correlations = sample.width, np.ascontiguousarray(correlation(sample.covariances))
    size = len(correlations)
    allowed = np.tile(~prior.forbidden, sample.lags + 1)
    allowed[:, :width] = ~(prior.forbidden & prior.forbidden.T) & ~np.eye(width, dtype=bool)
    # With lags, a required edge may lie at any lag, so it is added at the end if the search keeps none.
    required = np.zeros_like(allowed) if sample.lags else prior.required | prior.required.T
    limit = size if max_depth is None else max_depth
    links, depths = find_skeleton(correlations, len(sample.rows), alpha, allowed, required, limit)

    pattern = np.zeros((size, size), bool)
    pattern[links[:, 0], links[:, 1]] = True
    pattern[links[:, 1], links[:, 0]] = links[:, 1] < width  # the past is never an effect
    neighbours = Neighbours.of(as_pairs(np.sort(links @ (size, 1)), size), size)
    known = _known_directions(prior, links[links[:, 1] < width])
    colliders = _colliders(correlations, neighbours, allowed & ~pattern[:width], depths)
    orient(pattern, neighbours, links, known, colliders)

    edges: Mask = sample.by_lag(pattern[:width]) & ~prior.forbidden
    for effect, cause in as_pairs(np.flatnonzero(prior.required & ~edges.any(axis=0)), width):
        lag = 1 + np.abs(correlations[effect, width + cause :: width]).argmax()
        edges[lag, effect, cause] = True
    return edges


def _known_directions(prior: Prior, links: Indices) -> Indices:
    """List the (cause, effect) directions that the prior gives to `links`, the most binding first."""
    if not (prior.required.any() or prior.forbidden.any() or prior.expected.any()):
        return links[:0]
    both_ways = np.stack((links[:, ::-1], links), axis=1).reshape(-1, 2)
    cause, effect = both_ways.T
    required = prior.required[effect, cause] & ~prior.required[cause, effect]
    kinds = required, prior.forbidden[cause, effect], prior.one_way[effect, cause]
    return np.concatenate([both_ways[kind] for kind in kinds])


def _colliders(correlations: Floats, neighbours: Neighbours, separated: Mask, depths: Indices) -> Indices:
    """List the v-structures a -> middle <- b as rows (a, middle, b), the most independent ends first.

    A common neighbour of a `separated` pair is a collider if it is not in the pair's best separating set.
    """
    width, size = separated.shape
    a, middle, b = _paths_of_two_edges(neighbours, width)
    unshielded = np.flatnonzero(a < width)
    unshielded = unshielded[separated[a[unshielded], b[unshielded]]]
    a, middle, b = a[unshielded], middle[unshielded], b[unshielded]

    cells, pair = np.unique(a * size + b, return_inverse=True)
    dependence, sets = best_separators(
        correlations, width, neighbours, as_pairs(cells, size), depths.take(cells) + 1
    )
    collides = (sets[pair] != middle[:, None]).all(axis=1)
    a, middle, b, pair = a[collides], middle[collides], b[collides], pair[collides]
    strength = np.abs(correlations[middle, a] * correlations[middle, b])
    order = np.lexsort((b, middle, a, -strength, dependence[pair]))
    return np.column_stack((a[order], middle[order], b[order]))


def _paths_of_two_edges(neighbours: Neighbours, width: int) -> tuple[Indices, Indices, Indices]:
    """Return (a, middle, b) for each present variable `middle`, and each a before b in its neighbours."""
    middles = np.repeat(np.arange(width), np.diff(neighbours.starts[: width + 1]))
    entries, ends = np.arange(len(middles)), neighbours.starts[middles + 1]
    later = ends - entries - 1
    first = np.repeat(entries, later)
    second = np.arange(len(first)) + (ends - np.cumsum(later))[first]
    return neighbours.variables[first], middles[first], neighbours.variables[second]
