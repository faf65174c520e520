"""How the daemon is doing, and what its sources hold and lack."""

from fastapi import APIRouter, Response

from rca_agent.daemon.alerts.route import alertmanager_route
from rca_agent.daemon.health.surveyor import Surveyor
from rca_agent.daemon.service import Service
from rca_agent.daemon.ui.pages import Pages


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    surveyor = Surveyor()

    @routes.get("/status")
    def status() -> Response:
        status = service.status()
        survey = surveyor.survey(service.investigation.sources, condition=tuple(status.problems))
        return pages.render(
            "status.html",
            status=status,
            problems=[],  # this page lists them all, so it needs no banner
            sources=survey and survey.sources,
            route=alertmanager_route(service.config.daemon),
        )

    @routes.get("/pulse")
    def pulse() -> Response:
        return pages.pulse(version=next(iter(service.problems()), ""))
