"""The dependency map: all entities, or one of them opened into its series."""

import re
import secrets
from dataclasses import replace
from datetime import datetime

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from connectors.errors import InputError
from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.service import Service
from rca_agent.daemon.store.graphs import ScheduledGraph
from rca_agent.daemon.ui.pages import Form, Pages, link
from rca_agent.daemon.ui.recent import Recent
from rca_agent.daemon.visitor import VISITOR
from rca_agent.discovery.graph import Edge, Graph
from rca_agent.report.html.entities import EntityGraph, describe_series, group_by_entity
from rca_agent.window.series import Entities, Series, catalogue
from rca_agent.window.topology import match_topology

_CHECKED = 40  # how many of an entity's strongest edges are checked


def _overview(service: Service, scheduled: ScheduledGraph | None, window: list[Series]) -> EntityGraph:
    """A map is shown without the edges between series, which take 0.1 s to unpack at 20,000 series."""
    found = service.live_map.current()
    if scheduled and not (found.dependencies and window):
        graph = scheduled.graph.with_map(found)
        return group_by_entity(graph, describe_series(graph, service.context().series))
    return group_by_entity(Graph("", (), ()).with_map(found), {one.shared_name: one for one in window})


def _around(
    service: Service, scheduled: ScheduledGraph | None, window: list[Series], name: str
) -> EntityGraph:
    """One entity, with its dependencies, its series and their edges."""
    graph = (scheduled.graph if scheduled else Graph("", (), ())).with_map(service.live_map.current())
    window = window or list(describe_series(graph).values())
    # The graph knows a series by its own name, or by the one that it shares with its replicas.
    known = {one.shared_name: one for one in window} | {one.name: one for one in window}
    own = {key for key, one in known.items() if one.entity == name}
    touching = (edge for edge in graph.edges if edge.cause in own or edge.effect in own)
    edges = tuple(edge for edge in touching if edge.cause in known and edge.effect in known)
    listed = [key for key in (*graph.series, *graph.duplicates, *graph.set_aside) if key in own]
    listed = listed or sorted({known[key].shared_name for key in own})  # nothing of it has been learned yet
    shown = (*listed, *(end for edge in edges for end in (edge.cause, edge.effect)))
    series = {key: known[key] if known[key].name == key else known[key].pooled() for key in shown}
    calls = tuple(call for call in graph.dependencies if name in call.pair) or graph.dependencies
    part = replace(graph, edges=edges, dependencies=calls, series_checks=(), pair_checks=())
    return group_by_entity(part, series)


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    checked = Recent[tuple[datetime, str], list[Edge]]()  # so that going back to one needs no POST
    refusals = Recent[str, dict[str, str]]()  # the reason, and what was typed

    def window_series() -> tuple[list[Series], Entities]:
        return catalogue(service.window.batch.frame.columns, service.context().series)

    def around(scheduled: ScheduledGraph | None, name: str) -> EntityGraph:
        entities = _around(service, scheduled, window_series()[0], name)
        if name not in entities.by_name:
            raise NotFound(f"the graph has no entity {name!r}. Search the graph page for its current name.")
        return entities

    def version(scheduled: ScheduledGraph | None) -> str:
        return f"{scheduled and scheduled.learned_at} {service.window.end is None}"

    @routes.get("/graph/banner")
    def banner() -> Response:
        return pages.banner(version(service.store.graphs.newest()))

    # A POST, so that a link on another site cannot set the daemon to work.
    @routes.post("/graph")
    def check(entity: str = "") -> Response:
        """Bootstraps and tests one entity's edges, which is too costly to do for all."""
        scheduled = service.store.graphs.newest()
        if scheduled and service.window.end is not None:
            edges = around(scheduled, entity).by_name[entity].edges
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
        scheduled, entity = service.store.graphs.newest(), form.get("entity", "")
        remains = entity and entity in _around(service, scheduled, window_series()[0], entity).by_name
        return RedirectResponse(link("/graph", entity=remains and entity, refusal=key) + "#corrections", 303)

    @routes.get("/graph")
    def graph(entity: str = "", refusal: str = "") -> Response:
        corrections = service.live_map.corrections()  # first, so that the map shows all that count as seen
        scheduled = service.store.graphs.newest()
        if entity:
            entities, notes = around(scheduled, entity), []
        else:
            described, names = window_series()
            entities = _overview(service, scheduled, described)
            notes = list(match_topology(service.context(), described, names).notes()) if described else []
        if scheduled is None and not entities.dependencies and not corrections:
            rows, series = service.window.batch.frame.shape
            return pages.render("no_graph.html", rows=rows, series=series)
        shown = entities.by_name[entity] if entity else None
        edges = checked.get((scheduled.learned_at, entity)) if scheduled else None
        return pages.render(
            "scheduled_graph.html",
            scheduled=scheduled,
            entities=entities,
            notes=notes,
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
