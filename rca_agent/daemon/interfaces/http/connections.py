"""Keeps silent or slow clients from using up the file descriptors.

uvicorn has no timeout for a request's headers, and its connection limit refuses the new client instead of the
idle one. This listener closes a connection when its client has been too slow, or when a new connection needs
its place.
"""

import asyncio
import resource
import socket
from contextlib import suppress
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEAD_SECONDS = 10  # from connecting, through a TLS handshake, to a request's last header
_TRANSFER_SECONDS = 60  # to send a body, or to take a part of an answer and go on to the next request
_MAX_CONNECTIONS = 1024
_BURST = 32  # accepted at a time, so that each is read long before its place can be needed

Peer = tuple[str, int]


class _Connection(socket.socket):
    listener: "Listener"
    peer: Peer

    def close(self) -> None:
        self.listener.forget(self)
        super().close()


class Listener(socket.socket):
    """A listening socket for asyncio's own event loop, whose application is wrapped in `watching`."""

    def __init__(self, listening: socket.socket) -> None:
        super().__init__(fileno=listening.detach())
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        # The other half is for the store, the sources and the workers.
        self._limit = (
            _MAX_CONNECTIONS if files == resource.RLIM_INFINITY else min(_MAX_CONNECTIONS, files // 2)
        )
        self._open: dict[Peer, _Connection] = {}
        self._waiting: dict[_Connection, asyncio.TimerHandle] = {}  # timeouts, oldest first
        self._calls = 0

    def accept(self) -> tuple[socket.socket, Any]:
        """Raising BlockingIOError yields to the event loop, which then closes the dropped connections."""
        self._calls += 1
        if self._calls % _BURST == 0:
            raise BlockingIOError
        if len(self._open) >= self._limit and self._waiting:
            self._drop(next(iter(self._waiting)))
            raise BlockingIOError
        accepted, address = super().accept()
        connection = _Connection(fileno=accepted.detach())
        connection.listener, connection.peer = self, address[:2]
        self._open[connection.peer] = connection
        self._wait_for(connection, HEAD_SECONDS)
        return connection, address

    def watching(self, app: ASGIApp) -> ASGIApp:
        """Wraps the application, so that a timeout runs only while the server waits for the client."""

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            connection = self._open.get(scope["client"])
            if connection is None:  # it was dropped as its request arrived
                return await app(scope, receive, send)

            async def received() -> Message:
                message = await receive()
                if message["type"] == "http.request" and not message.get("more_body"):
                    self._stop_waiting(connection)
                return message

            async def sent(message: Message) -> None:
                self._wait_for(connection, _TRANSFER_SECONDS)
                await send(message)

            self._wait_for(connection, _TRANSFER_SECONDS)
            return await app(scope, received, sent)

        return watched

    def forget(self, connection: _Connection) -> None:
        self._stop_waiting(connection)
        if self._open.get(connection.peer) is connection:
            del self._open[connection.peer]

    def _wait_for(self, connection: _Connection, seconds: float) -> None:
        self._stop_waiting(connection)
        if self._open.get(connection.peer) is connection:
            self._waiting[connection] = asyncio.get_running_loop().call_later(seconds, self._drop, connection)

    def _stop_waiting(self, connection: _Connection) -> None:
        if deadline := self._waiting.pop(connection, None):
            deadline.cancel()

    def _drop(self, connection: _Connection) -> None:
        """The loop owns the descriptor, and closes it when it sees the end of the stream."""
        self.forget(connection)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
