"""The `/mcp` endpoint. The SDK takes half a second and 30 MB, so it is loaded by the first request."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import anyio.to_thread
from starlette.types import Receive, Scope, Send

from rca_agent.daemon.interfaces.http.responses import json_response
from rca_agent.daemon.interfaces.http.views import Views
from rca_agent.daemon.interfaces.mcp import MissingExtra, create_server

if TYPE_CHECKING:
    from rca_agent.daemon.interfaces.mcp.server import Server

PATH = "/mcp"


@dataclass(eq=False)
class McpEndpoint:
    views: Views
    _server: "Server | None" = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._server = self._server or await anyio.to_thread.run_sync(create_server, self.views)
        except MissingExtra as missing:
            return await json_response({"error": str(missing)}, 501)(scope, receive, send)
        return await self._server.handle_http(scope, receive, send)
