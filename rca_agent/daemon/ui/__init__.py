"""The web pages. They are rendered here from the parts in `rca_agent.report.html`, and load nothing else."""

from fastapi import APIRouter

from rca_agent.daemon.service import Service
from rca_agent.daemon.ui import addresses, graph, incident, incidents, status, why
from rca_agent.daemon.ui.pages import Pages


def router(service: Service) -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    for section in (incidents, incident, graph, why, status, addresses):
        section.add_routes(routes, service, Pages(service))
    return routes
