"""The residuals of a graph's equations, which show where the graph has to be learned again."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from connectors.arrays import Floats, Indices
from rca_agent.discovery.dependency import Memory
from rca_agent.discovery.graph import Edge, Graph
from rca_agent.window.prepare import Prepared

_DRIFT = 0.1  # of a residual's size: about twice its sampling error over a few hundred rows
_CHUNK = 512  # series whose residuals are held at once
_TERM = np.dtype([("effect", np.int32), ("cause", np.int32), ("lag", np.int32), ("weight", np.float32)])
_EDGE = np.dtype(
    [
        ("cause", object),
        ("effect", object),
        ("lag", np.int32),
        ("weight", float),
        ("directed", bool),
        ("marks", object),
    ]
)


@dataclass(frozen=True)
class PreviousGraph:
    """What a relearn needs of the graph before it, in a fraction of the memory."""

    edges: NDArray[np.void]  # records of the type `_EDGE`
    spread: dict[str, float]
    noise: dict[str, float]
    settings: str
    updates: int
    memory: Memory

    @classmethod
    def of(cls, graph: Graph) -> Self:
        shared = {name: name for name in graph.spread}.get  # each edge of a stored graph has its own strings
        edges = (
            (shared(e.cause), shared(e.effect), e.lag, e.weight, e.directed, e.marks) for e in graph.edges
        )
        records = np.fromiter(edges, _EDGE, len(graph.edges))
        return cls(records, graph.spread, graph.noise, graph.settings, graph.updates, graph.memory)


class Equations:
    """The weights of `edges` as sparse matrices. The ends of all edges must be in `data`."""

    def __init__(self, data: Prepared, edges: Iterable[Edge]) -> None:
        position = {name: index for index, name in enumerate(data.names)}
        terms = np.fromiter(((position[e.effect], position[e.cause], e.lag, e.weight) for e in edges), _TERM)
        self._series, self._weights = data.series, {}
        for lag in dict.fromkeys(terms["lag"].tolist()):
            own = terms[terms["lag"] == lag]
            self._weights[lag] = csr_array(
                (own["weight"], (own["effect"], own["cause"])), (len(position),) * 2
            )

    def residuals(self, members: Indices) -> Floats:
        """Return what the parents leave unexplained, with shape (members, times)."""
        rest = self._series[members]
        for lag, weights in self._weights.items():
            rest[:, lag:] -= (weights[members] @ self._series)[:, : rest.shape[1] - lag]
        return rest


def noise_sizes(data: Prepared, rows: Indices, edges: Iterable[Edge], members: Indices) -> Floats:
    """Return the mean absolute residual of each of `members` at `rows`, in the series' own unit."""
    equations, chunks = Equations(data, edges), np.split(members, range(_CHUNK, len(members), _CHUNK))
    sizes = [np.abs(equations.residuals(chunk).take(rows, axis=1)).mean(axis=1) for chunk in chunks]
    return np.asarray(np.concatenate(sizes) * data.spread[members])


def carry_over(previous: PreviousGraph, data: Prepared, rows: Indices) -> tuple[Indices, list[Edge]]:
    """Return the series that are new or no longer fit `previous`, and its edges into all others.

    A series still fits if its parents, at their old weights, leave about as much noise as they did.
    """
    spread = dict(zip(data.names, data.spread.tolist(), strict=True))
    rescale = {name: spread[name] / old for name, old in previous.spread.items() if name in spread}
    edges, orphans = [], set()
    records: Iterable[Any] = map(np.void.item, previous.edges)
    for cause, effect, lag, weight, directed, marks in records:
        if cause not in rescale:
            orphans.add(effect)
        elif effect in rescale:
            edges.append(
                Edge(cause, effect, lag, weight * rescale[cause] / rescale[effect], directed, None, marks)
            )
    before = np.array([0 if name in orphans else previous.noise.get(name, 0) for name in data.names])
    now = noise_sizes(data, rows, edges, np.arange(len(data.names)))
    changed = np.flatnonzero(np.abs(now - before) >= _DRIFT * before)
    stale = {data.names[index] for index in changed}
    return changed, [edge for edge in edges if edge.effect not in stale]


def updated(kept: Graph, learned: list[Edge], changed: set[str]) -> list[Edge]:
    """Combine the `kept` edges with the `learned` ones into changed series and out of new series."""
    fresh = [e for e in learned if e.effect in changed or e.cause not in kept.noise or not e.directed]
    linked = {frozenset((edge.cause, edge.effect)) for edge in fresh if not edge.lag}
    return [
        edge for edge in kept.edges if edge.lag or frozenset((edge.cause, edge.effect)) not in linked
    ] + fresh
