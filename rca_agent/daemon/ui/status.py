"""How the daemon is doing, and what its sources hold and lack."""

from concurrent.futures import Future, ThreadPoolExecutor

from fastapi import APIRouter, Response

from connectors.errors import RcaError
from connectors.survey import Survey
from rca_agent.daemon.alerts.route import alertmanager_route
from rca_agent.daemon.service import Service
from rca_agent.daemon.ui.pages import Pages

SURVEY_PATIENCE = 2.0  # seconds: this page is needed most when a source hangs


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    surveyor = ThreadPoolExecutor(1)
    running: Future[Survey] | None = None

    @routes.get("/status")
    def status() -> Response:
        nonlocal running
        if running is None or running.done():
            running = surveyor.submit(service.survey)
        sources, error = None, None
        try:
            sources = running.result(SURVEY_PATIENCE).sources
        except RcaError as failure:
            sources, error = (), str(failure)
        except TimeoutError:
            pass  # the page reloads, and the service keeps the survey once it is done
        route = alertmanager_route(service.config.daemon)
        return pages.render("status.html", status=service.status(), sources=sources, error=error, route=route)
