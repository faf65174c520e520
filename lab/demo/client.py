"""Calls to a service, over connections that are kept open because that costs far less CPU."""

import threading
from http.client import HTTPConnection, HTTPException

from lab.demo.routes import any_route


class _Connections(threading.local):
    def __init__(self) -> None:
        self.by_address: dict[str, HTTPConnection] = {}


_connections = _Connections()


def call(service: str, address: str) -> bool:
    """Whether the service at `address` answered one of its routes with success."""
    method, path = any_route(service).split()
    connection = _connections.by_address.setdefault(address, HTTPConnection(address, timeout=10))
    try:
        connection.request(method, path)
        response = connection.getresponse()
        response.read()
    except (OSError, HTTPException):
        connection.close()
        return False
    return response.status == 200
