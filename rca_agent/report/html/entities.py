"""A graph of series, seen as a graph of the entities that they belong to."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from connectors.names import format_series
from rca_agent.discovery.graph import Edge, Graph, PairCheck, SeriesCheck
from rca_agent.report.graph_text import between_series, left_out, strongest_first
from rca_agent.report.html.layout import Diagram, Tie, lay_out
from rca_agent.window.series import Series, catalogue

# Beyond these a picture is a hairball; the list of entities has the rest.
_DRAWN_ENTITIES, _DRAWN_TIES, _DRAWN_NEIGHBOURS = 20, 32, 12


@dataclass(frozen=True)
class Entity:
    name: str
    series: list[str] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)  # learned, with either end here
    ties: list[Tie] = field(default_factory=list)  # strongest first
    series_checks: list[SeriesCheck] = field(default_factory=list)
    pair_checks: list[PairCheck] = field(default_factory=list)

    @property
    def callees(self) -> list[str]:
        return [callee for tie in self.ties for caller, callee in tie.calls if caller == self.name]

    @property
    def callers(self) -> list[str]:
        return [caller for tie in self.ties for caller, callee in tie.calls if callee == self.name]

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

    def overview(self) -> Diagram:
        """A backbone: known calls, and the strongest learned ties that join what these leave apart."""
        if len(self.ties) <= _DRAWN_NEIGHBOURS:
            return lay_out(self.ties)
        drawn = self._core()
        group = {name: name for name in drawn}
        backbone = []
        for tie in self.ties:
            if tie.cause in drawn and tie.effect in drawn:
                one, other = group[tie.cause], group[tie.effect]
                if tie.known or one != other:
                    backbone.append(tie)
                    group = {name: one if leader == other else leader for name, leader in group.items()}
        return lay_out(backbone[:_DRAWN_TIES])

    def _core(self) -> set[str]:
        """The best connected entity, and outward from it the best connected neighbours."""
        degree = {name: len(entity.ties) for name, entity in self.by_name.items() if entity.ties}
        core: set[str] = set()
        near: set[str] = set()
        while len(core) < min(_DRAWN_ENTITIES, len(degree)):
            name = min(near - core or degree.keys() - core, key=lambda name: (-degree[name], name))
            core.add(name)
            ties = self.by_name[name].ties
            known = [tie for tie in ties if tie.known]
            near.update(end for tie in known or ties for end in (tie.cause, tie.effect))
        return core

    def around(self, entity: Entity) -> Diagram:
        return lay_out(entity.ties[:_DRAWN_NEIGHBOURS])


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
    return EntityGraph(by_name, series, {one.name: _short_name(one) for one in described}, ties, missing)


def _short_name(one: Series) -> str:
    """Without the labels that only say whose it is."""
    whose = {*one.entity.split("/"), one.labels.get("namespace"), one.labels.get("cluster")}
    return format_series(one.metric, {key: text for key, text in one.labels.items() if text not in whose})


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
            forward=(cause, effect) in known or _pull(along) > 0,
            backward=(effect, cause) in known or _pull(against) > _pull(along) / 2,
            mutual={(cause, effect), (effect, cause)} <= known,
        )
    return sorted(ties.values(), key=lambda tie: (not tie.known, -sum(abs(e.weight) for e in tie.edges)))


def _pull(edges: Sequence[Edge]) -> float:
    """Some weak edge nearly always points back, and would give every tie two heads."""
    return sum(abs(edge.weight) or 1 for edge in edges if edge.directed)
