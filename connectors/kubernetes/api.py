"""Lists and watches resources. No other request is ever sent to the API server."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import urllib3

from connectors.errors import SourceError
from connectors.kubernetes.connection import Connection
from connectors.kubernetes.settings import KubernetesSettings

PAGE = 250  # objects
_READ_TIMEOUT, _WATCH_SECONDS = 30, 300


class Expired(SourceError):
    """The server has forgotten that version, so the objects must be listed again."""


class Forbidden(SourceError):
    def __init__(self, verb: str, what: str) -> None:
        super().__init__(f"no permission to {verb} {what}.")
        self.verb, self.what = verb, what


@dataclass(frozen=True)
class Resource:
    group: str  # with its version, as in a path
    plural: str
    namespace: str = ""
    fields: str = ""  # a selector

    @property
    def path(self) -> str:
        return f"/{self.group}/{self.namespace and f'namespaces/{self.namespace}/'}{self.plural}"


class _Version(msgspec.Struct, rename={"version": "resourceVersion", "next_page": "continue"}):
    version: str = ""
    next_page: str = ""


class _Page(msgspec.Struct):
    metadata: _Version
    items: list[msgspec.Raw] | None = None


class _Event(msgspec.Struct):
    type: str
    object: dict[str, Any]


class Api:
    def __init__(self, settings: KubernetesSettings) -> None:
        self._connection = Connection(settings)
        self._open: set[urllib3.BaseHTTPResponse] = set()

    def close(self) -> None:
        """Ends the watches that are under way."""
        for response in self._open.copy():
            with suppress(ValueError, RuntimeError, OSError):  # it has just ended by itself
                response.shutdown()

    def pages(self, resource: Resource) -> Iterator[tuple[Iterator[dict[str, Any]], str]]:
        """Yields each page's objects, with the resource version from which to watch."""
        next_page = ""
        while True:
            with self._get(
                resource, "list", {"limit": PAGE, "continue": next_page}, _READ_TIMEOUT
            ) as response:
                page = msgspec.json.decode(response.read(), type=_Page)
            yield map(msgspec.json.decode, page.items or ()), page.metadata.version
            if not (next_page := page.metadata.next_page):
                return

    @contextmanager
    def watching(self, resource: Resource, version: str) -> Iterator[Iterator[tuple[str, dict[str, Any]]]]:
        """Gives an iterator over (event type, object) that ends after some minutes."""

        def parsed(line: bytes) -> tuple[str, dict[str, Any]]:
            event = msgspec.json.decode(line, type=_Event)
            if event.type == "ERROR":
                raise self._status_error(event.object.get("code", 500), "watch", resource)
            return event.type, event.object

        query = {
            "watch": 1,
            "resourceVersion": version,
            "allowWatchBookmarks": 1,
            "timeoutSeconds": _WATCH_SECONDS,
        }
        with self._get(resource, "watch", query, _WATCH_SECONDS + _READ_TIMEOUT) as response:
            yield map(parsed, response)

    @contextmanager
    def _get(
        self, resource: Resource, verb: str, query: Mapping[str, object], read_timeout: float
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        fields = {
            name: str(value) for name, value in {**query, "fieldSelector": resource.fields}.items() if value
        }
        address, pool, headers = self._connection.access()
        timeout, response = urllib3.Timeout(connect=5, read=read_timeout), None
        try:
            response = pool.request(
                "GET",
                address + resource.path,
                fields=fields,
                headers=headers,
                retries=False,
                timeout=timeout,
                preload_content=False,
            )
            self._open.add(response)
            if response.status != 200:
                raise self._status_error(response.status, verb, resource)
            yield response
        except urllib3.exceptions.SSLError as error:
            raise SourceError(f"TLS with {address} failed. Check the kubeconfig's certificates.") from error
        except urllib3.exceptions.HTTPError as error:
            raise SourceError(f"{address} cannot be reached, or has stopped answering.") from error
        except msgspec.DecodeError as error:
            raise SourceError(f"{address} does not answer as an API server does.") from error
        finally:
            if response is not None:
                self._open.discard(response)
                response.close()

    def _status_error(self, status: int, verb: str, resource: Resource) -> SourceError:
        """Returns the error for a status. It does not quote the server's message, which names the user."""
        if status in (401, 403):
            self._connection.reload_credentials()
        if status == 410:
            return Expired("the API server forgets its versions before they are read.")
        if status == 401:
            return SourceError("the API server refuses the credentials. Renew them.")
        if status == 403:
            return Forbidden(verb, f"{resource.plural} in {resource.namespace}".removesuffix(" in "))
        return SourceError(f"the API server answers {status} when asked to {verb} {resource.plural}.")
