"""Holds requests while the store is being opened, which after an upgrade may take minutes."""

import time

import anyio
from starlette.types import ASGIApp, Receive, Scope, Send

from rca_agent.daemon.interfaces.http.responses import json_response

_HOLD_SECONDS = 8  # Alertmanager gives a webhook at least 10
_POLL_SECONDS = 0.02


class StartupGate:
    """Answers the liveness probe. Other requests wait for `app`."""

    def __init__(self) -> None:
        self.app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.app is None and scope["path"] == "/-/healthy":
            return await json_response({"status": "healthy"})(scope, receive, send)
        deadline = time.monotonic() + _HOLD_SECONDS
        while self.app is None and time.monotonic() < deadline:
            await anyio.sleep(_POLL_SECONDS)
        busy = {"error": "the daemon is opening its store, which takes a while after an upgrade. Try again."}
        return await (self.app or json_response(busy, 503))(scope, receive, send)
