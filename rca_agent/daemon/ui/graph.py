"""The scheduled graph: all entities, or one of them opened."""

from dataclasses import replace

from fastapi import APIRouter, Request, Response

from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.service import Service
from rca_agent.daemon.store.graphs import ScheduledGraph
from rca_agent.daemon.ui.pages import Pages, link
from rca_agent.report.html.entities import EntityGraph, group_by_entity

_CHECKED = 40  # an entity's strongest edges


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    last: tuple[object, EntityGraph] | None = None

    def grouped(scheduled: ScheduledGraph) -> EntityGraph:
        """Kept from one click to the next, since a large graph is slow to group."""
        nonlocal last
        calls = service.context().calls
        if last is None or last[0] != (scheduled.learned_at, calls):
            last = (scheduled.learned_at, calls), group_by_entity(scheduled.graph, calls)
        return last[1]

    @routes.api_route("/graph", methods=["GET", "POST"])
    def graph(request: Request, entity: str = "") -> Response:
        """A POST also bootstraps and tests the entity's edges, which is too costly to do for all."""
        scheduled = service.store.graphs.newest()
        if scheduled is None:
            return pages.render("no_graph.html", status=service.status())
        entities = grouped(scheduled)
        opened, checked = entities.by_name.get(entity), request.method == "POST"
        if entity and opened is None:
            raise NotFound(f"the graph has no entity {entity!r}. Search the graph page for its present name.")
        if opened and checked:
            edges = [*service.check_edges(opened.edges[:_CHECKED]), *opened.edges[_CHECKED:]]
            opened = replace(opened, edges=edges)
        return pages.render(
            "scheduled_graph.html",
            scheduled=scheduled,
            entities=entities,
            opened=opened,
            checked=checked and _CHECKED,
            address=lambda name: link("/graph", entity=name),
            ask=lambda name: link("/why", series=name),
        )
