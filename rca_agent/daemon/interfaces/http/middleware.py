"""The middleware that authorises every request, and limits the size, time and number of requests."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import anyio
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rca_agent.daemon.interfaces.http.auth import PROBES, WEBHOOK, authorize
from rca_agent.daemon.interfaces.http.error_handlers import error_response
from rca_agent.daemon.interfaces.http.sessions import Sessions
from rca_agent.daemon.interfaces.visitor import VISITOR
from rca_agent.daemon.service import Service

# Limits on concurrent requests. A request counts once its body is in, so slow senders cannot use them up.
MAX_WEBHOOKS = 256
MAX_OTHERS = 128
_FORM_BYTES = 64 * 1024  # the size limit of every body except a webhook's
_BODIES_HELD = 4  # how many bodies of the largest size may be in memory at once
_BODY_SECONDS = 30
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}


@dataclass
class AdmissionMiddleware:
    app: ASGIApp
    service: Service
    sessions: Sessions
    _answering: Counter[str] = field(default_factory=Counter)
    _arriving: dict[anyio.CancelScope, bytearray] = field(default_factory=dict)
    _bytes_held: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.service.metrics.responses.labels(message["status"]).inc()
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        async def whole_body() -> Message:
            return unread.pop() if unread else await receive()

        request, body = Request(scope, receive), bytearray()
        try:
            VISITOR.set(authorize(request, self.service, self.sessions))
            await self._read(request, body)
            with self._slot(scope["path"]):
                unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]
                await self.app(scope, whole_body, send_with_headers)
        except HTTPException as refused:
            await error_response(request, refused)(scope, receive, send_with_headers)
        except ClientDisconnect:
            return None
        finally:
            self._bytes_held -= len(body)

    @contextmanager
    def _slot(self, path: str) -> Iterator[None]:
        kind = "alerts" if path == WEBHOOK else "probes" if path in PROBES else "requests"
        if self._answering[kind] >= (MAX_WEBHOOKS if path == WEBHOOK else MAX_OTHERS):
            raise _too_many(kind)
        self._answering[kind] += 1
        try:
            yield
        finally:
            self._answering[kind] -= 1

    async def _read(self, request: Request, body: bytearray) -> None:
        is_webhook = request.scope["path"] == WEBHOOK
        limit = self.service.config.daemon.max_body if is_webhook else _FORM_BYTES
        advice = " Raise daemon.max_body, or set max_alerts in Alertmanager." if is_webhook else ""
        too_large = f"the body is over {limit:,} bytes.{advice}"
        if int(request.headers.get("content-length", 0)) > limit:
            raise HTTPException(413, too_large)
        with anyio.move_on_after(_BODY_SECONDS) as deadline:
            self._arriving[deadline] = body
            try:
                async for chunk in request.stream():
                    body += chunk
                    self._bytes_held += len(chunk)
                    if len(body) > limit:
                        raise HTTPException(413, too_large)
                    self._make_room()
            finally:
                evicted = self._arriving.pop(deadline, None) is None
        if evicted:
            raise _too_many("alerts")
        if deadline.cancelled_caught:
            raise HTTPException(408, f"the body did not arrive within {_BODY_SECONDS} s.")

    def _make_room(self) -> None:
        """Drops the largest unfinished bodies, so that a few endless ones cannot block all others."""
        most = _BODIES_HELD * max(self.service.config.daemon.max_body, _FORM_BYTES)
        while self._bytes_held > most and self._arriving:
            deadline = max(self._arriving, key=lambda each: len(self._arriving[each]))
            body = self._arriving.pop(deadline)
            self._bytes_held -= len(body)
            body.clear()
            deadline.cancel()


def _too_many(what: str) -> HTTPException:
    return HTTPException(503, f"too many {what} are arriving at once. Try again.", {"Retry-After": "1"})
