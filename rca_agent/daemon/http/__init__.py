"""The daemon's HTTP face: the webhook, the API and the UI behind one gate."""

from collections.abc import Callable

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from connectors.errors import RcaError
from rca_agent.daemon.health.jobs import explain
from rca_agent.daemon.http.api import alert_routes, incident_routes, operating_routes
from rca_agent.daemon.http.browser import browser_routes
from rca_agent.daemon.http.gate import Gate
from rca_agent.daemon.http.replies import refusal, refusal_for
from rca_agent.daemon.service import Service
from rca_agent.daemon.ui import router as page_routes


def create_app(service: Service, reload: Callable[[], None] | None = None) -> FastAPI:
    # FastAPI's own documentation pages load scripts from elsewhere.
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.add_middleware(Gate, service=service)
    app.include_router(alert_routes(service))
    app.include_router(incident_routes(service))
    app.include_router(operating_routes(service, reload))
    app.include_router(browser_routes(service))
    app.include_router(page_routes(service))

    @app.exception_handler(RcaError)
    async def ours(request: Request, error: RcaError) -> Response:
        return refusal_for(error)

    @app.exception_handler(RequestValidationError)
    async def wrong_parameter(request: Request, error: RequestValidationError) -> Response:
        return refusal(
            400, "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        )

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        return refusal(error.status_code, f"{error.detail}. docs/api.md lists the routes.", error.headers)

    @app.exception_handler(Exception)
    async def unforeseen(request: Request, error: Exception) -> Response:
        service.metrics.responses.labels(500).inc()
        return refusal(500, explain(error))

    return app
