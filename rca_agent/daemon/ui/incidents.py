"""The list of incidents."""

from fastapi import APIRouter, Response

from rca_agent.daemon.service import Service
from rca_agent.daemon.ui.pages import Pages

PAGE_SIZE = 50


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    @routes.get("/")
    def incidents(q: str = "", status: str = "", cause: str = "", before: str = "") -> Response:
        found = service.store.incidents(status, q, cause, before, limit=PAGE_SIZE + 1)
        return pages.render(
            "incidents.html",
            incidents=found[:PAGE_SIZE],
            older=len(found) > PAGE_SIZE,
            filters={"q": q, "status": status, "cause": cause},
            before=before,
        )
