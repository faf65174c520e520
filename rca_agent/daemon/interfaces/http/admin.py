"""The routes for operating the daemon: probes, reload, status and metrics."""

from collections.abc import Callable

import anyio.to_thread
from fastapi import APIRouter, Response
from prometheus_client import generate_latest

from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.interfaces.http.responses import json_response
from rca_agent.daemon.service import Service


def admin_routes(service: Service, reload: Callable[[], None] | None) -> APIRouter:
    routes = APIRouter()
    prober = anyio.CapacityLimiter(1)  # its own thread: slow pages must not make the daemon look dead

    @routes.get("/-/healthy")
    @routes.head("/-/healthy", include_in_schema=False)
    async def healthy() -> Response:
        """Answer a liveness probe. It needs no token."""
        return json_response({"status": "healthy"})

    @routes.get("/-/ready")
    @routes.head("/-/ready", include_in_schema=False)
    async def ready() -> Response:
        """Answer a readiness probe. It needs no token.

        The status is 503 while the database cannot be used. A source that is down does not count, since
        alerts must still be accepted then.
        """
        await anyio.to_thread.run_sync(service.store.database.check, limiter=prober)
        return json_response({"status": "ready"})

    @routes.post("/-/reload")
    def reload_settings() -> Response:
        """Read the settings again, as SIGHUP does. If any is invalid, the old settings stay in effect."""
        if reload is None:
            raise NotFound("this daemon has no settings to read again.")
        reload()
        return json_response({"status": "reloaded"})

    @routes.get("/api/v1/status")
    def status() -> Response:
        """Get the daemon's health.

        The reply has its `problems`, the work that it `left_out` to stay within its budget, its `jobs`, and
        the age in seconds of its data and its graph. Figures from the database are null or empty while that
        cannot be read.
        """
        return json_response(service.status())

    @routes.get("/metrics")
    def metrics() -> Response:
        """Get the daemon's own metrics, in Prometheus's text format."""
        return Response(generate_latest(service.metrics.registry), media_type="text/plain; version=0.0.4")

    return routes
