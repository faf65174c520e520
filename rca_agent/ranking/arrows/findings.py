"""The edges of a learned graph that bear on this incident, checked against the window's own quiet history."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rca_agent.discovery.graph import Edge, Graph
from rca_agent.ranking.arrows.history import SIGNIFICANT, History
from rca_agent.ranking.evidence.kinds import RESOURCES, TRAFFIC, role
from rca_agent.ranking.evidence.onset import Anomalies
from rca_agent.window.series import Series
from rca_agent.window.window import Window

SHARED_LOAD = 0.3  # load is noisier, so less shows that two entities serve the same requests
TIGHT = 0.5  # a correlation at which two series are mostly the same thing


@dataclass(frozen=True)
class Finding:
    """A tie between series of two entities: an edge, or two ends that move together at some remove."""

    cause: Series
    effect: Series
    directed: bool
    edge: Edge | None  # None at a remove
    correlation: float  # of the ranks of their changes
    livelier: float  # log of how much more the cause varies than the effect, each relative to its level
    louder: float  # the same for their moves in the incident, relative to that variation; else 0

    @property
    def felt(self) -> bool:
        """Whether it is trouble that travels, rather than load."""
        load = role(self.cause) == TRAFFIC or role(self.effect) in (TRAFFIC, *RESOURCES)
        return not load and self.correlation > 0


def findings(window: Window, anomalies: Anomalies, graph: Graph, involved: set[str]) -> Iterator[Finding]:
    """Quiet history confirms each edge, since one shared spike or a near-copy can fake a large weight."""
    rows = window.rows
    series = {name: window.series[row] for name, row in rows.items()}
    edges = _between_entities(graph, series, involved)
    if not edges:
        return
    names = {name for edge in edges for name in (edge.cause, edge.effect)}
    history = History(anomalies, sorted({rows[name] for name in names}))
    alike = [
        edge for edge in edges if edge.weight > 0 and series[edge.cause].kind == series[edge.effect].kind
    ]
    chains = _chains(alike, {name for name in names if series[name].entity in involved})
    for edge, is_chain in (*((edge, False) for edge in edges), *((edge, True) for edge in chains)):
        ends = rows[edge.cause], rows[edge.effect]
        correlation, errors = history.correlation(*ends, edge.lag)
        cause, effect = series[edge.cause], series[edge.effect]
        if (
            abs(errors) >= SIGNIFICANT
            and correlation * edge.weight >= 0
            and cause.entity != effect.entity
            and (correlation >= (SHARED_LOAD if cause.kind == TRAFFIC else TIGHT) or not is_chain)
        ):
            leads = history.livelier(*ends), history.louder(*ends)
            yield Finding(cause, effect, edge.directed, None if is_chain else edge, correlation, *leads)


def shared_load(window: Window, anomalies: Anomalies, rows: list[int], alerting: str) -> Iterator[Finding]:
    """Of these rows, the traffic in which that of the alerting entity shows, however many calls away.

    A sparse graph loses such a tie where one call on the way is rare, or where other callers drown it.
    """
    loads = {window.series[row].entity: row for row in rows if window.series[row].kind == TRAFFIC}
    if alerting not in loads:
        return
    history, own = History(anomalies, list(loads.values())), loads.pop(alerting)
    for row in loads.values():
        correlation, errors = history.closest(own, row)
        if errors >= SIGNIFICANT:
            ends = window.series[own], window.series[row]
            yield Finding(*ends, False, None, correlation, history.livelier(own, row), 0.0)


def _between_entities(graph: Graph, series: dict[str, Series], involved: set[str]) -> list[Edge]:
    """The edges that tie an involved entity to another. A series and its copy count as one edge."""
    copies = [Edge(kept, copy, weight=1.0, directed=False) for copy, kept in graph.duplicates.items()]
    edges = []
    for edge in (*graph.edges, *copies):
        entities = {series[end].entity for end in (edge.cause, edge.effect) if end in series}
        if len(entities) == 2 and entities & involved:
            edges.append(edge)
    return edges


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
