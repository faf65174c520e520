"""Measures how stable a graph is, by fitting it again on resampled rows and counting its edges."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from connectors.errors import InputError
from rca_agent.discovery.effects import total_effects
from rca_agent.discovery.sample import Sample

_MAX_PATHS = 100_000  # in one sample; a dense graph has exponentially many
_ATTEMPTS = 20

Columns = dict[str, list[Any]]


def draw(sample: Sample, seed: int, number: int, *, blocks: bool) -> Sample:
    """Return resample `number` for `seed`, which is the same on any worker. Time series need `blocks`."""
    random = np.random.default_rng([seed, number])
    block = round(len(sample.rows) ** (1 / 3)) if blocks else 1
    for _ in range(_ATTEMPTS):  # a rare event may be missed, which leaves its column constant
        resample = sample.resampled(random, block)
        if not resample.determined().any():
            return resample
    raise InputError(
        f"{len(sample.rows)} rows vary too little to bootstrap {sample.width} columns: "
        "every resample leaves one of them constant or dependent. Use more rows or fewer columns."
    )


@dataclass(frozen=True)
class BootstrapResult:
    """The fits of all resamples, with the methods of lingam's class of this name.

    With lags, variable j at lag k has the index k * variables + j. Each method counts only effects larger
    than `min_causal_effect`, and lists the most frequent first.
    """

    matrices: Floats  # (samples, lags + 1, effect, cause)
    resampled_indices_: Indices  # (samples, rows)

    @cached_property
    def adjacency_matrices_(self) -> Floats:
        """Shape (samples, effect, cause), the lags side by side."""
        return np.array([np.hstack(list(fit)) for fit in self.matrices])

    @cached_property
    def total_effects_(self) -> Floats:
        """Shaped like `adjacency_matrices_`."""
        return np.array([np.hstack(list(total_effects(fit))) for fit in self.matrices])

    def get_probabilities(self, min_causal_effect: float | None = None) -> Floats:
        """Return the share of samples that have each edge, as one matrix or as one for each lag."""
        shares = _above(self.matrices, min_causal_effect).mean(axis=0)
        return np.asarray(shares if len(shares) > 1 else shares[0])

    def get_causal_direction_counts(
        self,
        n_directions: int | None = None,
        min_causal_effect: float | None = None,
        split_by_causal_effect_sign: bool = False,
    ) -> Columns:
        graphs = self._graphs(min_causal_effect, split_by_causal_effect_sign)
        common = Counter(edge for graph in graphs for edge in graph).most_common(n_directions)
        edges = _columns([edge for edge, _ in common], split_by_causal_effect_sign)
        return edges | {"count": [count for _, count in common]}

    def get_directed_acyclic_graph_counts(
        self,
        n_dags: int | None = None,
        min_causal_effect: float | None = None,
        split_by_causal_effect_sign: bool = False,
    ) -> Columns:
        common = Counter(self._graphs(min_causal_effect, split_by_causal_effect_sign)).most_common(n_dags)
        return {
            "dag": [_columns(list(graph), split_by_causal_effect_sign) for graph, _ in common],
            "count": [count for _, count in common],
        }

    def get_total_causal_effects(self, min_causal_effect: float | None = None) -> Columns:
        """Return each pair's median total effect, over the samples in which a path connects the pair."""
        shares = _above(self.total_effects_, min_causal_effect).mean(axis=0)
        pairs = np.argwhere(shares)
        effects, causes = pairs[np.argsort(-shares[shares > 0], kind="stable")].T
        sizes = self.total_effects_[:, effects, causes].T
        return {
            "from": causes.tolist(),
            "to": effects.tolist(),
            "effect": [float(np.median(size[size != 0])) for size in sizes],
            "probability": shares[effects, causes].tolist(),
        }

    def get_paths(self, from_index: int, to_index: int, min_causal_effect: float | None = None) -> Columns:
        """Return each path between two variables, with its median effect and its frequency."""
        return self._lagged_paths(from_index, to_index, 0, 0, min_causal_effect)

    def _lagged_paths(
        self, from_index: int, to_index: int, from_lag: int, to_lag: int, min_causal_effect: float | None
    ) -> Columns:
        width = self.matrices.shape[2]
        if not (0 <= from_index < width and 0 <= to_index < width and 0 <= to_lag <= from_lag):
            raise InputError(f"Indices must lie from 0 to {width - 1}, and to_lag from 0 to from_lag.")
        start, goal = from_lag * width + from_index, to_lag * width + to_index
        found = defaultdict(list)
        for fit in self.adjacency_matrices_ * _above(self.adjacency_matrices_, min_causal_effect):
            for path, effect in _paths(fit, start, goal):
                found[path].append(effect)
        paths = sorted(found, key=lambda path: -len(found[path]))
        return {
            "path": [list(path) for path in paths],
            "effect": [float(np.median(found[path])) for path in paths],
            "probability": [len(found[path]) / len(self.matrices) for path in paths],
        }

    def _graphs(self, threshold: float | None, signed: bool) -> Iterator[tuple[tuple[int, int, int], ...]]:
        for fit in self.adjacency_matrices_:
            effects, causes = np.nonzero(_above(fit, threshold))
            signs = np.where(signed & (fit[effects, causes] < 0), -1, 1)
            yield tuple(zip(causes.tolist(), effects.tolist(), signs.tolist(), strict=True))


class VARBootstrapResult(BootstrapResult):
    def get_paths(  # type: ignore[override]  # lingam puts the lags before the threshold
        self,
        from_index: int,
        to_index: int,
        from_lag: int = 0,
        to_lag: int = 0,
        min_causal_effect: float | None = None,
    ) -> Columns:
        return self._lagged_paths(from_index, to_index, from_lag, to_lag, min_causal_effect)


def _above(effects: Floats, threshold: float | None) -> Mask:
    if threshold is not None and not threshold >= 0:
        raise InputError(f"min_causal_effect must be 0 or more, not {threshold}.")
    return np.asarray(np.abs(effects) > (threshold or 0))


def _columns(edges: list[tuple[int, int, int]], signed: bool) -> Columns:
    keys = ("from", "to", "sign") if signed else ("from", "to")
    return {key: [edge[position] for edge in edges] for position, key in enumerate(keys)}


def _paths(fit: Floats, start: int, goal: int) -> Iterator[tuple[tuple[int, ...], float]]:
    import networkx as nx

    width = len(fit)
    unrolled = nx.DiGraph()
    unrolled.add_nodes_from((start, goal))
    for shift in range(0, start + 1, width):
        unrolled.add_weighted_edges_from(
            (c + shift, e + shift, fit[e, c]) for e, c in np.argwhere(fit).tolist()
        )
    # Without dead ends, the search takes no longer than its paths are many.
    useful = unrolled.subgraph(nx.ancestors(unrolled, goal) | {start, goal}).copy()
    for number, path in enumerate(nx.all_simple_paths(useful, start, goal) if start != goal else ()):
        if number == _MAX_PATHS:
            raise InputError(f"There are over {_MAX_PATHS:,} paths. Raise min_causal_effect.")
        yield tuple(path), float(np.prod([useful.edges[step]["weight"] for step in nx.utils.pairwise(path)]))
