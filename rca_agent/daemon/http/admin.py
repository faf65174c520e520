"""The routes that run and watch the daemon itself."""

from collections.abc import Callable

import anyio.to_thread
from fastapi import APIRouter, Response
from prometheus_client import generate_latest

from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.http.responses import json_response
from rca_agent.daemon.service import Service


def admin_routes(service: Service, reload: Callable[[], None] | None) -> APIRouter:
    routes = APIRouter()
    prober = anyio.CapacityLimiter(1)  # its own thread: slow pages must not make the daemon look dead

    @routes.api_route("/-/healthy", methods=["GET", "HEAD"])
    async def healthy() -> Response:
        return json_response({"status": "healthy"})

    @routes.api_route("/-/ready", methods=["GET", "HEAD"])
    async def ready() -> Response:
        """Alerts are wanted most when the source is down, so only the store counts."""
        await anyio.to_thread.run_sync(service.store.database.check, limiter=prober)
        return json_response({"status": "ready"})

    @routes.post("/-/reload")
    def reload_settings() -> Response:
        if reload is None:
            raise NotFound("this daemon has no settings to read again.")
        reload()
        return json_response({"status": "reloaded"})

    @routes.get("/api/v1/status")
    def status() -> Response:
        return json_response(service.status())

    @routes.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(service.metrics.registry), media_type="text/plain; version=0.0.4")

    return routes
