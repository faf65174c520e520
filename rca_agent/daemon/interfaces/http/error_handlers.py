"""Turns errors into responses: a page for a browser, and JSON for a program."""

import re

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from connectors.errors import RcaError
from rca_agent.daemon.errors import status_code
from rca_agent.daemon.health.jobs import explain
from rca_agent.daemon.interfaces.http.auth import OPEN
from rca_agent.daemon.interfaces.http.responses import json_response
from rca_agent.daemon.interfaces.ui.pages import Pages, link, render
from rca_agent.daemon.service import Service

_FOR_PROGRAMS = ("/api/", "/-/", "/metrics", "/mcp", "/.well-known/")


def error_response(request: Request, error: HTTPException) -> Response:
    """The response for a client that may be unauthorised, so it reveals nothing about the daemon."""
    if not _wants_page(request):
        return json_response({"error": error.detail}, error.status_code, error.headers)
    if error.status_code == 401:
        return _to_sign_in(request)
    return render("refused.html", error.status_code, error.headers, message=error.detail)


def add_error_handlers(app: FastAPI, service: Service) -> None:
    async def respond(request: Request, error: HTTPException) -> Response:
        if not _wants_page(request) or request.scope["path"] in OPEN:
            return error_response(request, error)
        return await run_in_threadpool(Pages(service).error, error, again=request.method == "GET")

    @app.exception_handler(RcaError)
    async def known_error(request: Request, error: RcaError) -> Response:
        status = status_code(error)
        headers = {"Retry-After": "5"} if status == 503 else None
        return await respond(request, HTTPException(status, str(error), headers))

    @app.exception_handler(RequestValidationError)
    async def wrong_parameter(request: Request, error: RequestValidationError) -> Response:
        message = "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        return await respond(request, HTTPException(400, message))

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        message = f"{error.detail}. docs/reference/api.md lists the routes."
        message = "there is no page at this address." if _wants_page(request) else message
        return await respond(request, HTTPException(error.status_code, message, error.headers))

    @app.exception_handler(Exception)
    async def internal_error(request: Request, error: Exception) -> Response:
        service.metrics.responses.labels(500).inc()
        return error_response(request, HTTPException(500, explain(error)))


def _wants_page(request: Request) -> bool:
    is_browser = "text/html" in request.headers.get("accept", "")
    return is_browser or not request.scope["path"].startswith(_FOR_PROGRAMS)


def _to_sign_in(request: Request) -> Response:
    """Redirects to the sign-in page, which then returns to the page that the user was on."""
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    if request.method == "GET":
        return RedirectResponse(link("/login", next=f"{path}?{query}" if query else path), 303)
    page = re.sub("^https?://[^/]*", "", request.headers.get("referer", ""))
    return RedirectResponse(link("/login", next=page, ended=int(path != "/logout")), 303)
