"""How the daemon is doing, and what its sources hold and lack."""

from fastapi import APIRouter, Response

from connectors.errors import RcaError
from rca_agent.daemon.route import alertmanager_route
from rca_agent.daemon.service import Service
from rca_agent.daemon.ui.pages import Pages


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    @routes.get("/status")
    def status() -> Response:
        try:
            sources, error = service.survey().sources, None
        except RcaError as failure:
            sources, error = (), str(failure)
        route = alertmanager_route(service.config.daemon)
        return pages.render("status.html", status=service.status(), sources=sources, error=error, route=route)
