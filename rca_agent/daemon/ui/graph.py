"""The scheduled graph: all entities, or one of them opened."""

from functools import partial

from fastapi import APIRouter, Response

from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.service import Service
from rca_agent.daemon.ui.pages import Pages, link
from rca_agent.report.html.entities import group_by_entity


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    @routes.get("/graph")
    def graph(entity: str = "") -> Response:
        scheduled = service.store.graph()
        if scheduled is None:
            return pages.render("no_graph.html", status=service.status())
        entities = group_by_entity(scheduled.graph, service.context().calls)
        if entity and entity not in entities.by_name:
            raise NotFound(f"the graph has no entity {entity!r}. Search the graph page for its present name.")
        return pages.render(
            "scheduled_graph.html",
            scheduled=scheduled,
            entities=entities,
            opened=entities.by_name[entity] if entity else None,
            address=partial(_address, "/graph", "entity"),
            ask=partial(_address, "/why", "series"),
        )


def _address(path: str, key: str, name: str) -> str:
    return link(path, **{key: name})
