"""The dependency map: all entities, or one of them opened into its series."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from connectors.errors import InputError
from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.interfaces.ui.pages import Form, Pages, link
from rca_agent.daemon.interfaces.ui.recent import Recent
from rca_agent.daemon.interfaces.visitor import VISITOR
from rca_agent.daemon.service import Service
from rca_agent.daemon.store.graphs import ScheduledGraph
from rca_agent.discovery.dependency import DependencyMap
from rca_agent.discovery.graph import Edge, Graph
from rca_agent.report.graph_text import left_out
from rca_agent.report.html.entities import EntityGraph, group_by_entity
from rca_agent.window.series import Series, catalogue
from rca_agent.window.topology import match_topology

_CHECKED = 40  # how many of an entity's strongest edges are checked
_MAX_PREPARED = 50_000  # series; in a larger fleet, the memory and the CPU are better left to alerts
_NO_GRAPH = Graph("", (), ())


@dataclass(frozen=True)
class _Snapshot:
    """What the graph pages are drawn from. It is kept from click to click, while its `inputs` stay equal."""

    inputs: object
    scheduled: ScheduledGraph | None
    map: DependencyMap
    series: dict[str, Series]  # the graph knows one by its own name, or by that which its replicas share
    notes: list[str]  # on the declared topology

    def has(self, entity: str) -> bool:
        measured = any(one.entity == entity for one in self.series.values())
        return measured or any(entity in call.pair for call in self.map.dependencies)

    def overview(self) -> EntityGraph:
        """A map is shown without the edges between series, which take 0.1 s to unpack at 20,000 series."""
        if self.scheduled and not self.map.dependencies:
            graph = self.scheduled.graph
            return self._group(graph, graph.edges, [*graph.series, *left_out(graph)])
        shared = {one.shared_name: one for one in self.series.values()}
        return group_by_entity(_NO_GRAPH.with_map(self.map), shared)

    def around(self, entity: str) -> EntityGraph:
        """One entity, with its series and their edges."""
        if not self.has(entity):
            raise NotFound(f"the graph has no entity {entity!r}. Search the graph page for its current name.")
        graph = self.scheduled.graph if self.scheduled else _NO_GRAPH
        own = {name for name, one in self.series.items() if one.entity == entity}
        edges = [edge for edge in graph.edges if edge.cause in own or edge.effect in own]
        learned = [name for name in (*graph.series, *graph.duplicates, *graph.set_aside) if name in own]
        return self._group(graph, edges, learned or sorted({self.series[name].shared_name for name in own}))

    def _group(self, graph: Graph, edges: Sequence[Edge], names: Sequence[str]) -> EntityGraph:
        """Series that have left the window since the graph was learned are not shown."""
        edges = tuple(edge for edge in edges if edge.cause in self.series and edge.effect in self.series)
        ends = (end for edge in edges for end in (edge.cause, edge.effect))
        found = {name: self.series[name] for name in (*names, *ends) if name in self.series}
        shown = {name: one if one.name == name else one.pooled() for name, one in found.items()}
        return group_by_entity(replace(graph.with_map(self.map), edges=edges), shown)


def _snapshot(service: Service, last: _Snapshot | None) -> _Snapshot:
    scheduled, context = service.store.graphs.newest(), service.context()
    names = service.window.batch.frame.columns.tolist()
    inputs = scheduled and scheduled.learned_at, context, names
    if last and last.inputs == inputs:
        return last
    if scheduled and not names:  # the source has been down since the start
        names = [*scheduled.graph.series, *left_out(scheduled.graph)]
    described, entities = catalogue(names, context.series)
    series = {one.shared_name: one for one in described} | {one.name: one for one in described}
    notes = list(match_topology(context, described, entities).notes())
    return _Snapshot(inputs, scheduled, service.live_map.current(), series, notes)


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    last: _Snapshot | None = None
    checked = Recent[tuple[datetime, str], list[Edge]]()  # so that going back to one needs no POST
    refusals = Recent[str, dict[str, str]]()  # the reason, and what was typed

    def current() -> _Snapshot:
        nonlocal last
        last = snapshot = _snapshot(service, last)
        return snapshot

    def prepare() -> None:
        """Takes a snapshot for each new graph. The first has every series described, which takes longest."""
        if service.window.batch.frame.shape[1] <= _MAX_PREPARED:
            newest = service.store.graphs.newest()
            if last is None or version(last.scheduled) != version(newest):
                current()

    service.page_preparers.append(prepare)

    def version(scheduled: ScheduledGraph | None) -> str:
        return f"{scheduled and scheduled.learned_at} {service.window.end is None}"

    @routes.get("/graph/banner")
    def banner() -> Response:
        return pages.banner(version(service.store.graphs.newest()))

    # A POST, so that a link on another site cannot start heavy work.
    @routes.post("/graph")
    def check(entity: str = "") -> Response:
        """Bootstraps and tests one entity's edges, which is too costly to do for all."""
        snapshot = current()
        if (scheduled := snapshot.scheduled) and service.window.end is not None:
            edges = snapshot.around(entity).by_name[entity].edges
            checked[scheduled.learned_at, entity] = [
                *service.check_edges(edges[:_CHECKED]),
                *edges[_CHECKED:],
            ]
        return RedirectResponse(link("/graph", entity=entity) + "#edges", 303)

    @routes.post("/graph/edits")
    def edit(form: Form) -> Response:
        caller, callee, key = form.get("caller", ""), form.get("callee", ""), ""
        try:
            if (step := _number(form, "undo")) is not None:
                service.live_map.undo(step)
            else:
                action, seen = form.get("action", ""), _number(form, "seen")
                service.live_map.edit(caller, callee, action, VISITOR.get().name, seen)
        except InputError as error:
            key = secrets.token_hex(4)
            refusals[key] = (form if "typed" in form else {}) | {"error": str(error)}
        entity = form.get("entity", "")
        remains = current().has(entity)
        return RedirectResponse(link("/graph", entity=remains and entity, refusal=key) + "#corrections", 303)

    @routes.get("/graph")
    def graph(entity: str = "", refusal: str = "") -> Response:
        corrections = service.live_map.corrections()  # read first, so that the map reflects all of them
        snapshot = current()
        scheduled = snapshot.scheduled
        if scheduled is None and not snapshot.map.dependencies and not corrections:
            rows, series = service.window.batch.frame.shape
            return pages.render("no_graph.html", rows=rows, series=series)
        entities = snapshot.around(entity) if entity else snapshot.overview()
        shown = entities.by_name[entity] if entity else None
        edges = checked.get((scheduled.learned_at, entity)) if scheduled else None
        return pages.render(
            "scheduled_graph.html",
            scheduled=scheduled,
            entities=entities,
            notes=snapshot.notes,
            opened=replace(shown, edges=edges) if shown and edges else shown,
            corrections=[one for one in corrections if not entity or entity in one.entities],
            seen=corrections[0].step.id if corrections else 0,
            refused=refusals.get(refusal) or {},
            checked=edges and _CHECKED,
            unread=service.window.end is None,
            version=version(scheduled),
            address=lambda name: link("/graph", entity=name),
            ask=lambda name: link("/why", series=name),
        )


def _number(form: dict[str, str], name: str) -> int | None:
    return int(form[name]) if re.fullmatch("[0-9]{1,18}", form.get(name, "")) else None
