"""What every request passes first: the guard, and the limits on size, time and number."""

from dataclasses import dataclass

import anyio
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rca_agent.daemon.http.guard import WEBHOOK, refuse
from rca_agent.daemon.http.replies import refusal
from rca_agent.daemon.service import Service

MAX_WEBHOOKS = 256  # at once
_FORM_BYTES = 64 * 1024  # any body but a webhook's
_BODIES_HELD = 4  # of the largest size, in memory at once
_BODY_SECONDS = 30
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}


@dataclass
class Gate:
    app: ASGIApp
    service: Service
    _webhooks: int = 0
    _bytes_held: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.service.metrics.responses.labels(message["status"]).inc()
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        async def whole_body() -> Message:
            return unread.pop() if unread else await receive()

        request, body, is_webhook = Request(scope, receive), bytearray(), scope["path"] == WEBHOOK
        self._webhooks += is_webhook
        try:
            refused = refuse(request, self.service) or await self._read(request, body, is_webhook)
            unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]
            await (refused or self.app)(scope, whole_body, stamped)
        except ClientDisconnect:
            return None
        finally:
            self._webhooks -= is_webhook
            self._bytes_held -= len(body) * is_webhook

    async def _read(self, request: Request, body: bytearray, is_webhook: bool) -> Response | None:
        limit = self.service.config.daemon.max_body if is_webhook else _FORM_BYTES
        advice = " Raise daemon.max_body, or set max_alerts in Alertmanager." if is_webhook else ""
        too_large = f"the body is over {limit:,} bytes.{advice}"
        if int(request.headers.get("content-length", 0)) > limit:
            return refusal(413, too_large)
        with anyio.move_on_after(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                self._bytes_held += len(chunk) * is_webhook
                if len(body) > limit:
                    return refusal(413, too_large)
                if is_webhook and (self._webhooks > MAX_WEBHOOKS or self._bytes_held > _BODIES_HELD * limit):
                    return refusal(
                        503, "too many alerts are arriving at once. Try again.", {"Retry-After": "1"}
                    )
            return None
        return refusal(408, f"the body did not arrive within {_BODY_SECONDS} s.")
