"""The daemon's HTTP server: the webhook, the API, MCP and the UI behind one middleware."""

from collections.abc import Callable

from fastapi import FastAPI
from starlette.routing import Route

from rca_agent.daemon.interfaces.http import mcp
from rca_agent.daemon.interfaces.http.admin import admin_routes
from rca_agent.daemon.interfaces.http.api import alert_routes, api_routes
from rca_agent.daemon.interfaces.http.error_handlers import add_error_handlers
from rca_agent.daemon.interfaces.http.login import session_routes
from rca_agent.daemon.interfaces.http.middleware import AdmissionMiddleware
from rca_agent.daemon.interfaces.http.sessions import Sessions
from rca_agent.daemon.interfaces.http.views import Views
from rca_agent.daemon.interfaces.ui import router as page_routes
from rca_agent.daemon.service import Service


def create_app(service: Service, reload: Callable[[], None] | None = None) -> FastAPI:
    # FastAPI's own documentation pages load scripts from elsewhere.
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    sessions, views = Sessions(service.config.daemon.data_dir), Views(service)
    app.add_middleware(AdmissionMiddleware, service=service, sessions=sessions)
    app.include_router(alert_routes(service))
    app.include_router(api_routes(service, views))
    app.router.routes.append(Route(mcp.PATH, mcp.McpEndpoint(views)))
    app.include_router(admin_routes(service, reload))
    app.include_router(session_routes(service, sessions))
    app.include_router(page_routes(service))
    add_error_handlers(app, service)
    return app
