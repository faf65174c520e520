"""HTTP servers on loopback that stand in for a service, and the ways in which one misbehaves."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, repeat
from urllib.parse import parse_qs, urlsplit

_MAX_REPLY_SECONDS = 60  # a misbehaving reply ends by itself after this


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: Mapping[str, list[str]]
    headers: Message
    body: bytes


@dataclass(frozen=True)
class Reply:
    status: int | None = 200  # None sends the body alone, without a status line and headers
    body: object = b""  # bytes, an iterator of bytes, or anything that has a JSON form
    headers: Mapping[str, str] = field(default_factory=dict)


@contextmanager
def serve(answer: Callable[[Request], Reply]) -> Iterator[str]:
    """Run a server for the `with` block, and yield its URL."""
    stopped = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = answer(Request(self.command, url.path, parse_qs(url.query), self.headers, sent))
            with suppress(ConnectionError):  # the client may have disconnected
                self._send(reply)

        do_POST = do_PUT = do_GET

        def _send(self, reply: Reply) -> None:
            body, headers = reply.body, {"Content-Type": "application/json", **reply.headers}
            if not isinstance(body, Iterator):
                whole = body if isinstance(body, bytes) else json.dumps(body).encode()
                body, headers["Content-Length"] = iter([whole]), str(len(whole))
            if reply.status is not None:
                self.send_response(reply.status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
            end = time.monotonic() + _MAX_REPLY_SECONDS
            for chunk in body:
                if stopped.is_set() or time.monotonic() > end:
                    return
                self.wfile.write(chunk)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            stopped.set()
            server.shutdown()


def hanging(_: Request) -> Reply:
    return Reply(None, _slowly(b""))


def dripping(_: Request) -> Reply:
    return Reply(200, _slowly(b" "))


def dripping_headers(_: Request) -> Reply:
    return Reply(None, chain([b"HTTP/1.1 200 OK\r\nX-Padding: "], _slowly(b"x")))


def endless(_: Request) -> Reply:
    return Reply(200, chain([b'{"data":['], repeat(b"1," * 32_768)))


def _slowly(chunk: bytes) -> Iterator[bytes]:
    while True:
        time.sleep(0.05)
        yield chunk
