"""A JSON client that keeps to a deadline and a byte limit, whatever the server does."""

import re
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

import msgspec
import requests
from requests.adapters import HTTPAdapter

from connectors.http.errors import Failures, TooLarge, Unavailable
from connectors.http.session import AuthenticatedSession
from connectors.http.settings import HttpSettings
from connectors.retry import with_retries

T = TypeVar("T")

MAX_REPLY_BYTES = 8 << 20
_CHUNK_BYTES = 64 << 10
_ESCAPES = re.compile(
    r"\\(?:\\(?:\\\\)*|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE
)  # 1: a lone surrogate


class Budget:
    """The seconds, counted from now, and the bytes that several requests may use together."""

    def __init__(self, seconds: float, max_bytes: int = 64 << 20) -> None:
        self.seconds, self.bytes_left = seconds, max_bytes
        self._deadline = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.0)


class JsonClient:
    """A thread-safe client whose failed requests raise the errors of `connectors.http.errors`."""

    def __init__(self, settings: HttpSettings, product: str, budget: Budget, aws_service: str = "es") -> None:
        self._settings, self._aws_service, self.budget = settings, aws_service, budget
        self._failures = Failures(settings.address, product)

    def get(
        self,
        path: str,
        shape: type[T],
        params: Mapping[str, Any] | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> T:
        return self._decode(self.read(path, params, max_bytes), shape)

    def post(
        self,
        path: str,
        shape: type[T],
        body: object,
        params: Mapping[str, Any] | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> T:
        return self._decode(self._fetch("POST", path, max_bytes, params=params, json=body), shape)

    def read(
        self, path: str, params: Mapping[str, Any] | None = None, max_bytes: int = MAX_REPLY_BYTES
    ) -> bytes:
        """Sends a GET request, and returns the body without decoding it."""
        return self._fetch("GET", path, max_bytes, params=params)

    def unexpected_reply(self) -> Unavailable:
        """Returns the error for a reply that this product would not send."""
        server, product = self._failures.server, self._failures.product
        return Unavailable(f"{server} sent a reply that is not {product}'s. Check the URL.")

    def _decode(self, body: bytes, shape: type[T]) -> T:
        try:
            # Stores pass on what programs wrote, which may be no UTF-8, or hold half of a character.
            text = _ESCAPES.sub(
                lambda escape: "\ufffd" if escape[1] else escape[0], body.decode(errors="replace")
            )
            return msgspec.json.decode(text, type=shape)
        except (msgspec.MsgspecError, RecursionError) as error:
            raise self.unexpected_reply() from error

    def _fetch(self, method: str, path: str, max_bytes: int, **options: Any) -> bytes:
        return with_retries(
            lambda: self._attempt(method, path, max_bytes, options), lambda: self.budget.seconds_left
        )

    def _attempt(self, method: str, path: str, max_bytes: int, options: dict[str, Any]) -> bytes:
        too_slow = self._failures.too_slow(self.budget.seconds)
        if not (timeout := self.budget.seconds_left):
            raise too_slow
        url = self._settings.address + path
        try:
            with AuthenticatedSession(self._settings, self._aws_service) as session:
                session.mount(url.partition(":")[0] + "://", _DeadlineAdapter(self.budget))
                with session.exchange(method, url, timeout, stream=True, **options) as response:
                    body = self._read(response, max_bytes)
        except OSError as error:
            failure = self._failures.of_connection(error, self.budget.seconds)
            raise failure if self.budget.seconds_left else too_slow from error
        if not self.budget.seconds_left:  # a reply without a length looks whole when it is cut off
            raise too_slow
        if response.status_code != 200:
            raise self._failures.of_response(response, body, self.budget.seconds)
        return body

    def _read(self, response: requests.Response, max_bytes: int) -> bytes:
        limit, body = min(max_bytes, max(self.budget.bytes_left, 0)), bytearray()
        for chunk in response.iter_content(_CHUNK_BYTES):
            body += chunk
            self.budget.bytes_left -= len(chunk)
            if response.status_code != 200:  # its first words say what is wrong
                break
            if len(body) > limit:
                what = f"{max_bytes / 2**20:g} MiB in one reply" if limit == max_bytes else "may be read"
                raise TooLarge(f"{self._failures.server} sent more than {what}.")
        return bytes(body)


class _DeadlineAdapter(HTTPAdapter):
    """Shuts its sockets down at the deadline.

    The time-outs of urllib3, even `total`, and of httpx restart with every byte: set to 0.3 s, both were
    still reading a slow reply after 3 s. aiohttp has a real deadline, but takes 0.1 s and 10 MB to import,
    and would need a second implementation of the TLS settings, proxies and errors that Prometheus's client
    shares.
    """

    def __init__(self, budget: Budget) -> None:
        super().__init__()
        self._budget, self._timers = budget, ExitStack()

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        watch = self._watch

        class Connection(pool.ConnectionCls):  # type: ignore[misc]
            def getresponse(self) -> Any:
                watch(self.sock)
                return super().getresponse()

        pool.ConnectionCls = Connection
        return pool

    def _watch(self, connection: socket.socket) -> None:
        def shut() -> None:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(self._budget.seconds_left, shut)
        timer.daemon = True
        timer.start()
        self._timers.callback(timer.cancel)

    def close(self) -> None:
        self._timers.close()
        super().close()
