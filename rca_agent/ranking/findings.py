"""The edges of a learned graph that bear on this incident, checked against the window's own quiet history."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rca_agent.discovery.graph import Edge, Graph
from rca_agent.ranking.kinds import RESOURCES, TRAFFIC, role
from rca_agent.ranking.onset import Anomalies
from rca_agent.ranking.shifts import quantiles
from rca_agent.ranking.signals import CLEAR
from rca_agent.window.series import Series
from rca_agent.window.window import Floats, Window

SIGNIFICANT = 4.0  # standard errors: chance gives that to under one pair in ten thousand
SHARED_LOAD = 0.3  # load is noisier, so less shows that two entities serve the same requests
TIGHT = 0.5  # a correlation at which two series are mostly the same thing
_TYPICAL_CHANGE = 0.7  # a quantile; the median would be zero for a series that often stands still
_DIGITS = 9  # of a change relative to its level


@dataclass(frozen=True)
class Finding:
    """A tie between series of two entities: an edge, or a chain of edges whose ends move tightly together."""

    cause: Series
    effect: Series
    directed: bool
    edge: Edge | None  # None for a chain
    correlation: float  # of the ranks of their changes
    livelier: float  # log of how much more the cause varies than the effect, each relative to its level
    louder: float  # the same for their moves in the incident, relative to that variation; else 0

    @property
    def felt(self) -> bool:
        """Whether it is trouble that travels, rather than load."""
        load = role(self.cause) == TRAFFIC or role(self.effect) in (TRAFFIC, *RESOURCES)
        return not load and self.correlation > 0


def findings(window: Window, anomalies: Anomalies, graph: Graph, involved: set[str]) -> Iterator[Finding]:
    """Ranks confirm each edge, since one shared spike or a near-copy can fake a large weight."""
    rows = window.rows
    series = {name: window.series[row] for name, row in rows.items()}
    edges = _between_entities(graph, series, involved)
    if not edges:
        return
    names = sorted({name for edge in edges for name in (edge.cause, edge.effect)})
    used = [rows[name] for name in names]
    levels = _levels(anomalies.quiet[used])
    # Free of units and rounded, so that equal changes tie whatever the unit.
    changes = (np.diff(anomalies.quiet[used]) / levels[:, None]).round(_DIGITS)
    (typical,) = quantiles(np.abs(changes), _TYPICAL_CHANGE)
    variation = dict(zip(names, np.log(typical + 10.0**-_DIGITS), strict=True))
    moved = np.abs(anomalies.shifts.current - anomalies.shifts.reference)[used] / levels
    loud = np.log(np.where(anomalies.strength[used] > CLEAR, moved, np.nan))
    loudness = {name: value - variation[name] for name, value in zip(names, loud, strict=True)}
    ranks = pd.DataFrame(changes.T).rank()
    centred = dict(zip(names, (ranks - ranks.mean()).to_numpy().T, strict=True))

    alike = [
        edge for edge in edges if edge.weight > 0 and series[edge.cause].kind == series[edge.effect].kind
    ]
    chains = _chains(alike, {name for name in names if series[name].entity in involved})
    for edge, is_chain in (*((edge, False) for edge in edges), *((edge, True) for edge in chains)):
        correlation, samples = _correlation(centred[edge.cause], centred[edge.effect], edge.lag)
        significant = abs(correlation) * np.sqrt(samples) >= SIGNIFICANT and correlation * edge.weight >= 0
        cause, effect = series[edge.cause], series[edge.effect]
        if (
            significant
            and cause.entity != effect.entity
            and (correlation >= (SHARED_LOAD if cause.kind == TRAFFIC else TIGHT) or not is_chain)
        ):
            livelier, louder = _lead(variation, edge), _lead(loudness, edge)
            yield Finding(
                cause, effect, edge.directed, None if is_chain else edge, correlation, livelier, louder
            )


def _lead(measure: dict[str, float], edge: Edge) -> float:
    return round(float(np.nan_to_num(measure[edge.cause] - measure[edge.effect])), 4)


def _between_entities(graph: Graph, series: dict[str, Series], involved: set[str]) -> list[Edge]:
    """The edges that tie an involved entity to another. A series and its copy count as one edge."""
    copies = [Edge(kept, copy, weight=1.0, directed=False) for copy, kept in graph.duplicates.items()]
    edges = []
    for edge in (*graph.edges, *copies):
        entities = {series[end].entity for end in (edge.cause, edge.effect) if end in series}
        if len(entities) == 2 and entities & involved:
            edges.append(edge)
    return edges


def _correlation(cause: Floats, effect: Floats, lag: int) -> tuple[float, int]:
    """Of two centred series, and the number of samples that it rests on."""
    before, after = cause[: len(cause) - lag], effect[lag:]
    both = ~np.isnan(before + after)
    before, after = before[both], after[both]
    size = np.sqrt((before @ before) * (after @ after)) or 1.0
    return round(float(before @ after / size), 4), len(before)


def _levels(values: Floats) -> Floats:
    size = np.abs(values)
    (typical,) = quantiles(size, 0.5)
    return np.where(typical > 0, typical, np.fmax.reduce(size, axis=1, initial=np.finfo(float).tiny))


def _chains(edges: Iterable[Edge], ends: set[str]) -> Iterator[Edge]:
    """A sparse graph ties each series to its closest few, which hides that a chain of calls moves as one."""
    neighbours: dict[str, dict[str, int]] = defaultdict(dict)
    for edge in edges:
        neighbours[edge.cause][edge.effect] = int(edge.directed)
        neighbours[edge.effect][edge.cause] = -int(edge.directed)
    for start in sorted(ends):
        # 1: every edge from the start points onward, -1: every one back, 0: mixed
        way = dict(neighbours[start])
        reached = list(way)
        for name in reached:
            for further, direction in neighbours[name].items():
                if further not in way:
                    way[further] = direction if direction == way[name] else 0
                    reached.append(further)
                    if further in ends and start < further:
                        cause, effect = (further, start) if way[further] < 0 else (start, further)
                        yield Edge(cause, effect, weight=1.0, directed=bool(way[further]))
