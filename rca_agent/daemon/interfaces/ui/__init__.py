"""The web pages. They are rendered on the server from `rca_agent.report.html`, and load no other files."""

from fastapi import APIRouter

from rca_agent.daemon.interfaces.ui import graph, incident, incidents, redirects, status, why
from rca_agent.daemon.interfaces.ui.pages import Pages, compile_templates
from rca_agent.daemon.service import Service


def router(service: Service) -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    service.page_preparers.append(compile_templates)
    for section in (incidents, incident, graph, why, status, redirects):
        section.add_routes(routes, service, Pages(service))
    return routes
