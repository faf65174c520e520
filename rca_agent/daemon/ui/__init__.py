"""The web pages. They are rendered here from the parts in `rca_agent.report.html`, and load nothing else."""

from fastapi import APIRouter

from rca_agent.daemon.service import Service
from rca_agent.daemon.ui import graph, incidents, status, why
from rca_agent.daemon.ui.pages import PageRoute, Pages


def router(service: Service) -> APIRouter:
    routes = APIRouter(route_class=PageRoute, include_in_schema=False)
    pages = Pages(sign_out=service.token is not None)
    for section in (incidents, graph, why, status):
        section.add_routes(routes, service, pages)
    routes.add_api_route("/login", pages.sign_in)
    return routes
