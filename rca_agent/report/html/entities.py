"""Groups a graph's series, edges and dependencies by entity, for the graph pages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from connectors.names import format_series, parse_series
from rca_agent.discovery.dependency import Dependency, Pair
from rca_agent.discovery.graph import Edge, Graph, PairCheck, SeriesCheck
from rca_agent.report.graph_text import between_series, left_out, strongest_first
from rca_agent.report.html.layout import Components, Connection, Diagram, lay_out
from rca_agent.window.series import Series, Stated, describe

# Beyond these a picture is a hairball; the list of entities has the rest.
_DRAWN_ENTITIES, _DRAWN_CONNECTIONS, _DRAWN_NEIGHBOURS = 20, 32, 12
_CALL_KINDS = {"traffic", "latency", "errors", "success"}  # the kinds of series that say most about a call


@dataclass(frozen=True)
class Entity:
    name: str
    completeness: float | None
    series: list[str] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)  # learned, with either end here
    connections: list[Connection] = field(default_factory=list)  # strongest first
    series_checks: list[SeriesCheck] = field(default_factory=list)
    pair_checks: list[PairCheck] = field(default_factory=list)


@dataclass(frozen=True)
class EntityGraph:
    by_name: dict[str, Entity]  # in alphabetical order
    series: Mapping[str, Series]
    connections: list[Connection]  # strongest first
    left_out: dict[str, str]

    @property
    def dependencies(self) -> list[Dependency]:
        return [one for connection in self.connections for one in connection.dependencies]

    def keywords(self, entity: Entity) -> str:
        """The words that the page's filter finds an entity by: its name, metrics, labels and their values."""
        words = {entity.name}
        for one in map(self.series.__getitem__, entity.series):
            words.add(one.name.partition("{")[0])
            words.update(one.labels, one.labels.values())
        return " ".join(sorted(words)).lower()

    def short_name(self, name: str) -> str:
        """A series' name without the labels that only identify its entity."""
        one = self.series[name]
        own = {*one.entity.split("/"), one.labels.get("namespace"), one.labels.get("cluster")}
        labels = parse_series(name)[1]  # `one.labels` are those of one replica, even if `name` is shared
        return format_series(one.metric, {key: text for key, text in labels.items() if text not in own})

    def overview(self) -> Diagram:
        """Draws the map around its hub. Without a map, it draws a spanning tree of the strongest links."""
        if len(self.connections) <= _DRAWN_NEIGHBOURS:
            return lay_out(self.connections)
        drawn, components, backbone = self._core(), Components(), []
        for connection in self.connections:
            ends = connection.cause, connection.effect
            if drawn.issuperset(ends) and (
                connection.dependencies or connection.effect not in components.of(connection.cause)
            ):
                backbone.append(connection)
                components.join(*ends)
        return lay_out(backbone[:_DRAWN_CONNECTIONS])

    def _core(self) -> set[str]:
        """Picks the entities to draw, growing outward from the best-connected one."""
        degree = {
            name: len(entity.connections) for name, entity in self.by_name.items() if entity.connections
        }
        core: set[str] = set()
        near: set[str] = set()
        while len(core) < min(_DRAWN_ENTITIES, len(degree)):
            name = min(near - core or degree.keys() - core, key=lambda name: (-degree[name], name))
            core.add(name)
            near.update(
                end
                for connection in self.by_name[name].connections
                for end in (connection.cause, connection.effect)
            )
        return core

    def around(self, entity: Entity) -> Diagram:
        return lay_out(entity.connections[:_DRAWN_NEIGHBOURS])


def describe_series(graph: Graph, stated: Stated | None = None) -> dict[str, Series]:
    """Describes the graph's series, including those that learning left out."""
    return {one.name: one for one in describe(dict.fromkeys([*graph.series, *left_out(graph)]), stated)}


def group_by_entity(graph: Graph, series: Mapping[str, Series] | None = None) -> EntityGraph:
    """`series` describes the series to list, and must include both ends of every edge."""
    series = describe_series(graph) if series is None else series
    names = {one.entity for one in series.values()} | {end for one in graph.dependencies for end in one.pair}
    by_name = {name: Entity(name, graph.completeness.get(name)) for name in sorted(names)}
    for name, one in series.items():
        by_name[one.entity].series.append(name)
    learned: dict[Pair, list[Edge]] = {}
    for edge in between_series(graph):
        ends = series[edge.cause].entity, series[edge.effect].entity
        learned.setdefault(ends, []).append(edge)
        for name in set(ends):
            by_name[name].edges.append(edge)
    for check in graph.series_checks:
        by_name[series[check.series].entity].series_checks.append(check)
    for pair in graph.pair_checks:
        for name in {series[pair.first].entity, series[pair.second].entity}:
            by_name[name].pair_checks.append(pair)
    connections = _from_dependencies(graph.dependencies, learned, series) or _from_edges(learned)
    for connection in connections:
        by_name[connection.cause].connections.append(connection)
        by_name[connection.effect].connections.append(connection)
    return EntityGraph(by_name, series, connections, left_out(graph))


def _from_dependencies(
    dependencies: Sequence[Dependency], learned: dict[Pair, list[Edge]], series: Mapping[str, Series]
) -> list[Connection]:
    """Makes one connection for each pair of entities on the map, the most confident first."""
    by_pair: dict[frozenset[str], list[Dependency]] = {}
    for one in sorted(dependencies, key=lambda one: -one.confidence):
        by_pair.setdefault(frozenset(one.pair), []).append(one)
    connections = []
    for first, *back in by_pair.values():
        edges = strongest_first([*learned.get(first.pair, ()), *learned.get(first.pair[::-1], ())])
        edges.sort(key=lambda edge: not {series[edge.cause].kind, series[edge.effect].kind} <= _CALL_KINDS)
        connections.append(
            Connection(first.callee, first.caller, (first, *back), tuple(edges), first.directed, bool(back))
        )
    return connections


def _from_edges(learned: dict[Pair, list[Edge]]) -> list[Connection]:
    """Without a map, connects entities whose series are linked, in the direction of the strongest edge."""
    connections: dict[frozenset[str], Connection] = {}
    for (cause, effect), along in learned.items():
        if cause != effect and (pair := frozenset((cause, effect))) not in connections:
            against = learned.get((effect, cause), [])
            edges = tuple(strongest_first([*along, *against]))
            connections[pair] = Connection(
                cause,
                effect,
                (),
                edges,
                _directed_weight(along) > 0,
                _directed_weight(against) > _directed_weight(along) / 2,
            )
    return sorted(
        connections.values(), key=lambda connection: -sum(abs(edge.weight) for edge in connection.edges)
    )


def _directed_weight(edges: Sequence[Edge]) -> float:
    """Directions are compared by weight, since some weak edge nearly always points back."""
    return sum(abs(edge.weight) or 1 for edge in edges if edge.directed)
