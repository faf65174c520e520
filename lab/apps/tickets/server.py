"""An HTTP server with probes and the metrics that most services have, and calls to others."""

import http.client
import logging
import os
import ssl
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Counter, Gauge, Histogram, generate_latest

from lab.apps.tickets.flaws import apply_to_request, flaw

Handler = Callable[[str], object]  # takes the path's last part

log = logging.getLogger(__name__)
_BUCKETS = 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5
_REQUESTS = Counter("http_requests", "Requests by status.", ["handler", "code"])
_SECONDS = Histogram("http_request_duration_seconds", "Time to answer.", ["handler"], buckets=_BUCKETS)
_IN_FLIGHT = Gauge("http_requests_in_flight", "Requests being answered.")


class CallFailed(Exception):
    pass


def call(url: str, tls: ssl.SSLContext | None = None) -> None:
    """Call another service on a new connection, so that each call resolves its name."""
    parts, timeout = urlsplit(url), flaw("timeout") or float(os.environ.get("TIMEOUT_SECONDS", 3))
    for retries_left in range(round(flaw("retries")), -1, -1):
        connection = (
            http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=tls)
            if tls
            else http.client.HTTPConnection(parts.netloc, timeout=timeout)
        )
        try:
            with closing(connection):
                connection.request("GET", parts.path)
                if (status := connection.getresponse().status) == 200:
                    return
                problem = f"status {status}"
        except (OSError, http.client.HTTPException) as error:
            problem = str(error)
        if not retries_left:
            raise CallFailed(f"GET {url}: {problem}")


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_: object) -> None:
        log.warning("lost a client's connection")


def serve(
    routes: dict[str, Handler],
    ready: Callable[[], object] = bool,
    tls: Callable[[], ssl.SSLContext] | None = None,
) -> None:
    """Serve `routes` forever. The readiness probe fails while `ready` raises."""
    for route in routes:
        for code in (200, 500):
            _REQUESTS.labels(f"/{route}", code)

    class Request(BaseHTTPRequestHandler):
        def setup(self) -> None:
            if tls:
                self.request = tls().wrap_socket(self.request, server_side=True)
            super().setup()

        def do_GET(self) -> None:
            route, _, rest = self.path[1:].partition("/")
            if route == "metrics":
                self._reply(200, generate_latest())
            elif route in ("healthz", "readyz"):
                self._reply(_status_of(ready) if route == "readyz" else 200)
            elif route in routes:
                started = time.monotonic()
                with _IN_FLIGHT.track_inprogress():
                    status = _status_of(lambda: (apply_to_request(), routes[route](rest)))  # type: ignore[func-returns-value]
                _SECONDS.labels(f"/{route}").observe(time.monotonic() - started)
                _REQUESTS.labels(f"/{route}", status).inc()
                log.info("GET %s %d %.0fms", self.path, status, 1000 * (time.monotonic() - started))
                self._reply(status)
            else:
                self._reply(404)

        def _reply(self, status: int, body: bytes = b"") -> None:
            head = f"HTTP/1.0 {status} \r\nContent-Type: {CONTENT_TYPE_PLAIN_0_0_4}\r\n"
            with suppress(ConnectionError):  # the caller has given up
                self.wfile.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)

    _Server(("", int(os.environ["PORT"])), Request).serve_forever(poll_interval=5)


def _status_of(work: Callable[[], object]) -> int:
    try:
        work()
    except Exception as error:
        log.error("%s: %s", type(error).__name__, error)
        return 500
    return 200
