"""The edges of a learned graph that bear on this incident, checked against the window's own quiet history."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rca_agent.discovery.graph import Edge, Graph
from rca_agent.ranking.kinds import RESOURCES, TRAFFIC, role
from rca_agent.ranking.shifts import quantiles
from rca_agent.window.series import Series
from rca_agent.window.window import Floats, Window

SIGNIFICANT = 4.0  # standard errors: chance gives that to under one pair in ten thousand
TIGHT = 0.5  # a correlation at which two series are mostly the same thing


@dataclass(frozen=True)
class Finding:
    """A tie between series of two entities: an edge, or a chain of edges whose ends move tightly together."""

    cause: Series
    effect: Series
    directed: bool
    edge: Edge | None  # None for a chain
    correlation: float  # of the ranks of their changes
    livelier: float  # log of how much more the cause varies than the effect, each relative to its level

    @property
    def felt(self) -> bool:
        """Whether it is trouble that travels, rather than load."""
        load = role(self.cause) == TRAFFIC or role(self.effect) in (TRAFFIC, *RESOURCES)
        return not load and self.correlation > 0


def findings(window: Window, quiet: Floats, graph: Graph, involved: set[str]) -> Iterator[Finding]:
    """Ranks confirm each edge, since one shared spike or a near-copy can fake a large weight."""
    rows = window.rows
    series = {name: window.series[row] for name, row in rows.items()}
    copies = [Edge(kept, copy, weight=1.0, directed=False) for copy, kept in graph.duplicates.items()]
    edges = [
        edge
        for edge in (*graph.edges, *copies)
        if edge.cause in series
        and edge.effect in series
        and len(ends := {series[edge.cause].entity, series[edge.effect].entity}) == 2
        and ends & involved
    ]
    if not edges:
        return
    names = sorted({name for edge in edges for name in (edge.cause, edge.effect)})
    values = quiet[[rows[name] for name in names]]
    # Free of units and rounded, so that equal changes tie whatever the unit.
    changes = (np.diff(values) / _levels(values)[:, None]).round(9)
    variation = dict(zip(names, np.log(quantiles(np.abs(changes), 0.7)[0] + 1e-9), strict=True))
    ranks = pd.DataFrame(changes.T).rank()
    centred = dict(zip(names, (ranks - ranks.mean()).to_numpy().T, strict=True))

    alike = [
        edge for edge in edges if edge.weight > 0 and series[edge.cause].kind == series[edge.effect].kind
    ]
    chains = _chains(alike, {name for name in names if series[name].entity in involved})
    for edge, is_chain in (*((edge, False) for edge in edges), *((edge, True) for edge in chains)):
        before, after = centred[edge.cause][: len(ranks) - edge.lag], centred[edge.effect][edge.lag :]
        both = ~np.isnan(before + after)
        before, after = before[both], after[both]
        correlation = round(float(before @ after / (np.sqrt((before @ before) * (after @ after)) or 1.0)), 4)
        significant = (
            abs(correlation) * np.sqrt(len(before)) >= SIGNIFICANT and correlation * edge.weight >= 0
        )
        cause, effect = series[edge.cause], series[edge.effect]
        if significant and cause.entity != effect.entity and (correlation >= TIGHT or not is_chain):
            livelier = round(float(np.nan_to_num(variation[edge.cause] - variation[edge.effect])), 4)
            yield Finding(cause, effect, edge.directed, None if is_chain else edge, correlation, livelier)


def _levels(values: Floats) -> Floats:
    size = np.abs(values)
    (typical,) = quantiles(size, 0.5)
    return np.where(typical > 0, typical, np.fmax.reduce(size, axis=1, initial=1e-300))


def _chains(edges: Iterable[Edge], ends: set[str]) -> Iterator[Edge]:
    """A sparse graph ties each series to its closest few, which hides that a chain of calls moves as one."""
    neighbours: dict[str, dict[str, int]] = defaultdict(dict)
    for edge in edges:
        neighbours[edge.cause][edge.effect] = int(edge.directed)
        neighbours[edge.effect][edge.cause] = -int(edge.directed)
    for start in sorted(ends):
        way = dict(
            neighbours[start]
        )  # 1: every edge from the start points onward, -1: every one back, 0: mixed
        reached = list(way)
        for name in reached:
            for further, direction in neighbours[name].items():
                if further not in way:
                    way[further] = direction if direction == way[name] else 0
                    reached.append(further)
                    if further in ends and start < further:
                        cause, effect = (further, start) if way[further] < 0 else (start, further)
                        yield Edge(cause, effect, weight=1.0, directed=bool(way[further]))
