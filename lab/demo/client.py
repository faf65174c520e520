"""Calls to a service, over connections that are kept open because that costs far less CPU."""

import threading
from http.client import HTTPConnection, HTTPException


class _Connections(threading.local):
    def __init__(self) -> None:
        self.by_address: dict[str, HTTPConnection] = {}


_connections = _Connections()


def get(address: str) -> bool:
    """Whether the service at `address` answered with success."""
    connection = _connections.by_address.setdefault(address, HTTPConnection(address, timeout=10))
    try:
        connection.request("GET", "/")
        response = connection.getresponse()
        response.read()
    except (OSError, HTTPException):
        connection.close()
        return False
    return response.status == 200
