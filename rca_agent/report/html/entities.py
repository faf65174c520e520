"""A graph of series, seen as a graph of the entities that they belong to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from connectors.names import format_series
from rca_agent.discovery.graph import Edge, Graph, PairCheck, SeriesCheck
from rca_agent.report.graph_text import between_series, left_out, strongest_first
from rca_agent.report.html.layout import Diagram, Tie, lay_out
from rca_agent.window.series import Series, catalogue

# Beyond these a picture is a hairball; the list of entities has the rest.
_DRAWN_ENTITIES, _DRAWN_TIES, _DRAWN_NEIGHBOURS = 24, 32, 12


@dataclass(frozen=True)
class Entity:
    name: str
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
    ties: list[Tie]  # strongest first
    left_out: dict[str, str]

    def overview(self) -> Diagram:
        """The best connected entities, each with its strongest tie before any gets a further one."""
        degree = Counter({name: len(entity.ties) for name, entity in self.by_name.items()})
        drawn = {name for name, _ in degree.most_common(_DRAWN_ENTITIES)}
        among = [tie for tie in self.ties if tie.cause in drawn and tie.effect in drawn] or self.ties[:1]
        strongest = {name: tie for tie in reversed(among) for name in (tie.cause, tie.effect)}
        return lay_out(list(dict.fromkeys([*strongest.values(), *among]))[:_DRAWN_TIES])

    def around(self, entity: Entity) -> Diagram:
        return lay_out(entity.ties[:_DRAWN_NEIGHBOURS])

    def short_name(self, name: str) -> str:
        """A series' name without the labels that only say whose it is."""
        one = self.series[name]
        whose = {*one.entity.split("/"), one.labels.get("namespace"), one.labels.get("cluster")}
        return format_series(one.metric, {key: text for key, text in one.labels.items() if text not in whose})


def group_by_entity(graph: Graph, calls: Sequence[tuple[str, str]]) -> EntityGraph:
    missing = left_out(graph)
    described, names = catalogue(dict.fromkeys([*graph.series, *missing]))
    series = {one.name: one for one in described}
    # Trouble travels from the callee to its caller.
    known = {(names.find(callee), names.find(caller)) for caller, callee in calls}
    everyone = {one.entity for one in described} | {name for pair in known for name in pair}
    by_name = {name: Entity(name) for name in sorted(everyone)}
    for one in described:
        by_name[one.entity].series.append(one.name)
    learned: dict[tuple[str, str], list[Edge]] = {}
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
    ties = _ties(known, learned)
    for tie in ties:
        by_name[tie.cause].ties.append(tie)
        by_name[tie.effect].ties.append(tie)
    return EntityGraph(by_name, series, ties, missing)


def _ties(known: set[tuple[str, str]], learned: dict[tuple[str, str], list[Edge]]) -> list[Tie]:
    """One for each pair of entities, pointing as the known call does, else as the strongest edge."""
    ties: dict[frozenset[str], Tie] = {}
    for cause, effect in [*sorted(known), *learned]:
        pair = frozenset((cause, effect))
        if len(pair) == 1 or pair in ties:
            continue
        along, against = learned.get((cause, effect), []), learned.get((effect, cause), [])
        ties[pair] = Tie(
            cause,
            effect,
            known=(cause, effect) in known,
            edges=tuple(strongest_first([*along, *against])),
            forward=(cause, effect) in known or any(edge.directed for edge in along),
            backward=(effect, cause) in known or any(edge.directed for edge in against),
        )
    return sorted(ties.values(), key=lambda tie: (not tie.known, -sum(abs(e.weight) for e in tie.edges)))
