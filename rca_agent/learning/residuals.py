"""What a graph leaves unexplained of each series, and where that has changed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.discovery.graph import Edge, Graph
from rca_agent.window.prepare import Prepared

_DRIFT = 0.1  # of a residual's size: about twice its sampling error over a few hundred rows


def residuals(
    data: Prepared, rows: Indices, edges: Iterable[Edge], series: Iterable[int]
) -> Iterator[Floats]:
    """Of each of `series` at `rows`, by the weights of `edges`, whose ends must all be in `data`."""
    number = {name: index for index, name in enumerate(data.names)}
    parents = defaultdict(list)
    for edge in edges:
        parents[number[edge.effect]].append(edge)
    for index in series:
        rest = data.series[index].astype(np.float64)
        for edge in parents[index]:
            rest[edge.lag :] -= edge.weight * data.series[number[edge.cause], : len(rest) - edge.lag]
        yield rest[rows]


def noise_sizes(data: Prepared, rows: Indices, edges: Iterable[Edge], series: Indices) -> Floats:
    """Mean absolute residuals, in each series' own unit."""
    sizes = [np.abs(rest).sum() for rest in residuals(data, rows, edges, series.tolist())]
    return np.asarray(np.array(sizes) / len(rows) * data.spread[series])


def carry_over(previous: Graph, data: Prepared, rows: Indices) -> tuple[Indices, list[Edge]]:
    """The series that are new or that `previous` no longer fits, and its edges into the others.

    A series fits while its parents, at their old weights, leave as much noise as they did.
    """
    spread = dict(zip(data.names, data.spread.tolist(), strict=True))
    rescale = {name: spread[name] / old for name, old in previous.spread.items() if name in spread}
    edges = [
        replace(edge, weight=edge.weight * rescale[edge.cause] / rescale[edge.effect], support=None)
        for edge in previous.edges
        if edge.cause in rescale and edge.effect in rescale
    ]
    orphans = {edge.effect for edge in previous.edges if edge.cause not in rescale}
    before = np.array([0 if name in orphans else previous.noise.get(name, 0) for name in data.names])
    now = noise_sizes(data, rows, edges, np.arange(len(data.names)))
    changed = np.flatnonzero(np.abs(now - before) >= _DRIFT * before)
    stale = {data.names[index] for index in changed}
    return changed, [edge for edge in edges if edge.effect not in stale]


def updated(previous: Graph, kept: list[Edge], learned: list[Edge], changed: set[str]) -> list[Edge]:
    """`kept`, with the learned edges into the changed series and out of the new ones."""
    fresh = [e for e in learned if e.effect in changed or e.cause not in previous.spread or not e.directed]
    linked = {frozenset((edge.cause, edge.effect)) for edge in fresh if not edge.lag}
    return [edge for edge in kept if edge.lag or frozenset((edge.cause, edge.effect)) not in linked] + fresh
