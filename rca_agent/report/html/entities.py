"""The dependency map, with the series and edges of each entity behind it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from connectors.names import format_series
from rca_agent.discovery.dependency import Dependency, Pair
from rca_agent.discovery.graph import Edge, Graph, PairCheck, SeriesCheck
from rca_agent.report.graph_text import between_series, left_out, strongest_first
from rca_agent.report.html.layout import Diagram, Tie, lay_out
from rca_agent.window.series import Series, Stated, describe

# Beyond these a picture is a hairball; the list of entities has the rest.
_DRAWN_ENTITIES, _DRAWN_TIES, _DRAWN_NEIGHBOURS = 20, 32, 12
_OF_CALLS = {"traffic", "latency", "errors", "success"}  # the kinds of series that say most about a call


@dataclass(frozen=True)
class Entity:
    name: str
    completeness: float | None
    series: list[str] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)  # learned, with either end here
    ties: list[Tie] = field(default_factory=list)  # strongest first
    series_checks: list[SeriesCheck] = field(default_factory=list)
    pair_checks: list[PairCheck] = field(default_factory=list)

    @property
    def keywords(self) -> str:
        return " ".join([self.name, *self.series]).lower()


@dataclass(frozen=True)
class EntityGraph:
    by_name: dict[str, Entity]  # in alphabetical order
    series: dict[str, Series]
    short_names: dict[str, str]  # by series
    ties: list[Tie]  # strongest first
    left_out: dict[str, str]

    @property
    def dependencies(self) -> list[Dependency]:
        return [one for tie in self.ties for one in tie.dependencies]

    def overview(self) -> Diagram:
        """The map around its hub; or without a map, the strongest ties that join the entities."""
        if len(self.ties) <= _DRAWN_NEIGHBOURS:
            return lay_out(self.ties)
        from networkx.utils import UnionFind  # slow to import, and most reports draw no map

        drawn, joined, backbone = self._core(), UnionFind(), []
        for tie in self.ties:
            ends = tie.cause, tie.effect
            if drawn.issuperset(ends) and (tie.dependencies or joined[tie.cause] != joined[tie.effect]):
                backbone.append(tie)
                joined.union(*ends)
        return lay_out(backbone[:_DRAWN_TIES])

    def _core(self) -> set[str]:
        """The best connected entity, and outward from it the best connected neighbours."""
        degree = {name: len(entity.ties) for name, entity in self.by_name.items() if entity.ties}
        core: set[str] = set()
        near: set[str] = set()
        while len(core) < min(_DRAWN_ENTITIES, len(degree)):
            name = min(near - core or degree.keys() - core, key=lambda name: (-degree[name], name))
            core.add(name)
            near.update(end for tie in self.by_name[name].ties for end in (tie.cause, tie.effect))
        return core

    def around(self, entity: Entity) -> Diagram:
        return lay_out(entity.ties[:_DRAWN_NEIGHBOURS])


def group_by_entity(graph: Graph, stated: Stated | None = None) -> EntityGraph:
    missing = left_out(graph)
    described = describe(dict.fromkeys([*graph.series, *missing]), stated)
    series = {one.name: one for one in described}
    everyone = {one.entity for one in described} | {name for one in graph.dependencies for name in one.pair}
    by_name = {name: Entity(name, graph.completeness.get(name)) for name in sorted(everyone)}
    for one in described:
        by_name[one.entity].series.append(one.name)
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
    ties = _mapped_ties(graph.dependencies, learned, series) or _series_ties(learned)
    for tie in ties:
        by_name[tie.cause].ties.append(tie)
        by_name[tie.effect].ties.append(tie)
    return EntityGraph(by_name, series, {one.name: _short_name(one) for one in described}, ties, missing)


def _short_name(one: Series) -> str:
    """Without the labels that only say whose it is."""
    whose = {*one.entity.split("/"), one.labels.get("namespace"), one.labels.get("cluster")}
    return format_series(one.metric, {key: text for key, text in one.labels.items() if text not in whose})


def _mapped_ties(
    dependencies: Sequence[Dependency], learned: dict[Pair, list[Edge]], series: dict[str, Series]
) -> list[Tie]:
    """One for each pair of entities on the map, the surest first."""
    by_pair: dict[frozenset[str], list[Dependency]] = {}
    for one in sorted(dependencies, key=lambda one: -one.confidence):
        by_pair.setdefault(frozenset(one.pair), []).append(one)
    ties = []
    for first, *back in by_pair.values():
        edges = strongest_first([*learned.get(first.pair, ()), *learned.get(first.pair[::-1], ())])
        edges.sort(key=lambda edge: not {series[edge.cause].kind, series[edge.effect].kind} <= _OF_CALLS)
        ties.append(Tie(first.callee, first.caller, (first, *back), tuple(edges), first.directed, bool(back)))
    return ties


def _series_ties(learned: dict[Pair, list[Edge]]) -> list[Tie]:
    """For a table that is not about services: one for each linked pair, pointing as its strongest edge."""
    ties: dict[frozenset[str], Tie] = {}
    for (cause, effect), along in learned.items():
        if cause != effect and (pair := frozenset((cause, effect))) not in ties:
            against = learned.get((effect, cause), [])
            edges = tuple(strongest_first([*along, *against]))
            ties[pair] = Tie(cause, effect, (), edges, _pull(along) > 0, _pull(against) > _pull(along) / 2)
    return sorted(ties.values(), key=lambda tie: -sum(abs(edge.weight) for edge in tie.edges))


def _pull(edges: Sequence[Edge]) -> float:
    """Some weak edge nearly always points back, and would give every tie two heads."""
    return sum(abs(edge.weight) or 1 for edge in edges if edge.directed)
