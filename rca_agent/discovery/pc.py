"""The PC algorithm (Spirtes and Glymour, 1991), which needs no assumption on the shape of the noise."""

from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from connectors.arrays import Floats, Indices, Mask
from connectors.errors import InputError
from rca_agent.discovery.orientation import Pattern, extend_to_dag
from rca_agent.discovery.priors import Prior
from rca_agent.discovery.regression import correlation
from rca_agent.discovery.sample import Sample, Table
from rca_agent.discovery.skeleton import best_separators, find_skeleton


class PC:
    """Order-independent PC with Fisher's z.

    With `lags`, each variable may also depend on that many earlier rows. `max_depth` limits how many
    variables a test holds fixed. `prior_knowledge[effect, cause]` is 1 (an edge), 0 (none) or -1 (unknown).
    """

    adjacency_matrices_: Floats
    """(lags + 1, effect, cause): 1 for an edge. An undirected edge is set both ways."""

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
        table = Table.of(X)
        prior = Prior.of(self.prior_knowledge, table.names, self.lags)
        sample = table.sample(self.lags, rows_per_coefficient=0)
        self.adjacency_matrices_ = fit_pc(sample, prior, self.alpha, self.max_depth) * 1.0
        return self

    @property
    def adjacency_matrix_(self) -> Floats:
        """The same-time edges."""
        return np.asarray(self.adjacency_matrices_[0])

    def to_dag(self) -> Floats:
        """The same-time edges of one DAG that the result stands for."""
        return extend_to_dag(self.adjacency_matrix_ != 0) * 1.0


def fit_pc(sample: Sample, prior: Prior, alpha: float, max_depth: int | None) -> Mask:
    """Edges of shape (lags + 1, effect, cause)."""
    width, correlations = sample.width, np.ascontiguousarray(correlation(sample.covariances))
    possible = np.tile(~prior.forbidden, sample.lags + 1)
    possible[:, :width] = ~(prior.forbidden & prior.forbidden.T) & ~np.eye(width, dtype=bool)
    fixed = np.zeros_like(possible)
    if not sample.lags:
        fixed = prior.required | prior.required.T
    limit = len(correlations) if max_depth is None else max_depth
    adjacent, depths = find_skeleton(correlations, len(sample.rows), alpha, possible, fixed, limit)

    pattern = Pattern(len(correlations), _strongest_first(np.triu(adjacent), correlations))
    for effect, past in pattern.links:
        if past >= width:
            pattern.direct(past, effect)
    for known in (prior.required & ~prior.required.T, prior.forbidden.T, prior.one_way):
        for effect, cause in _strongest_first(known & adjacent[:, :width], correlations):
            pattern.direct(cause, effect)
    for collider in _colliders(correlations, adjacent, possible, depths):
        pattern.collide(*collider)
    pattern.propagate()

    edges = sample.by_lag(pattern.matrix()[:width]) & ~prior.forbidden
    for effect, cause in np.argwhere(prior.required & ~edges.any(axis=0)):
        lag = 1 + np.abs(correlations[effect, width + cause :: width]).argmax()
        edges[lag, effect, cause] = True
    return edges


def _strongest_first(pairs: Mask, correlations: Floats) -> list[tuple[int, int]]:
    rows, columns = np.nonzero(pairs)
    order = np.argsort(-np.abs(correlations[rows, columns]), kind="stable")
    return list(zip(rows[order].tolist(), columns[order].tolist(), strict=True))


def _colliders(
    correlations: Floats, adjacent: Mask, tested: Mask, depths: Indices
) -> list[tuple[int, int, int]]:
    """Triples a -> middle <- b, those with the most clearly independent ends first."""
    middles: dict[tuple[int, int], list[int]] = {}
    for middle, row in enumerate(adjacent):
        for a, b in combinations(np.flatnonzero(row).tolist(), 2):
            if a < len(adjacent) and tested[a, b] and not adjacent[a, b]:
                middles.setdefault((a, b), []).append(middle)
    pairs = list(middles)
    weakest, sets = best_separators(correlations, adjacent, depths, np.array(pairs, np.int64).reshape(-1, 2))
    ranked = sorted(
        (dependence, -abs(correlations[middle, a] * correlations[middle, b]), a, middle, b)
        for (a, b), dependence, separator in zip(pairs, weakest.tolist(), sets.tolist(), strict=True)
        for middle in middles[a, b]
        if middle not in separator
    )
    return [triple[2:] for triple in ranked]
