"""The HTTP session for a Prometheus server, with a limit on connections and with retries."""

import threading
from typing import Any
from urllib.parse import urlencode

import requests

from connectors.http.errors import Failures
from connectors.http.session import AuthenticatedSession
from connectors.prometheus.settings import ServerSettings
from connectors.retry import with_retries

CONNECTIONS = 2  # a server's few query slots are shared with its alert rules
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class Session(AuthenticatedSession):
    """Returns only responses with status 200 and a JSON body, and raises SourceError for any other."""

    def __init__(self, settings: ServerSettings) -> None:
        super().__init__(settings, aws_service="aps")
        self._slots = threading.BoundedSemaphore(CONNECTIONS)
        self.requests = self.received_bytes = 0
        self._blank_posts: dict[str, requests.PreparedRequest] = {}
        self._environment: Any = None
        self._failures = Failures(
            settings.address,
            "Prometheus",
            if_foreign="Check the port, the path prefix (often /prometheus) "
            "and whether a login page is in the way.",
            if_slow="Raise timeout, or read less with namespaces.",
            if_large="Raise its limit, or exclude the signal.",
            if_refused="Correct it, or exclude its signal.",
        )

    def request(self, method: str, url: str, *_: Any, **options: Any) -> requests.Response:  # type: ignore[override]
        return with_retries(lambda: self._attempt(method, url, options))

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        """Copy a prepared request, since queries differ only in body and signature.

        Preparing each one in full takes a third of a request's CPU time.
        """
        if request.method != "POST" or request.params or self.cookies:
            return super().prepare_request(request)
        if (blank := self._blank_posts.get(request.url)) is None:
            unsigned = requests.Request("POST", request.url, _FORM, auth=lambda prepared: prepared)
            blank = self._blank_posts[request.url] = super().prepare_request(unsigned)
        prepared = blank.copy()
        prepared.prepare_body(request.data, None)
        prepared.prepare_auth(request.auth)
        return prepared

    def merge_environment_settings(self, *given: Any) -> Any:
        """Look up proxies and certificates once, since all requests go to the same server."""
        self._environment = self._environment or super().merge_environment_settings(*given)
        return self._environment

    def _attempt(self, method: str, url: str, options: dict[str, Any]) -> requests.Response:
        timeout = options.get("timeout") or self._settings.timeout
        # Given a mapping, the library takes a fifth of a request's time to encode it.
        body = urlencode(form).encode() if (form := options.get("data")) else None
        try:
            with self._slots:
                self.requests += 1
                response = self.exchange(
                    method,
                    url,
                    timeout,
                    params=options.get("params"),
                    data=body,
                    headers=_FORM if body else None,
                )
                self.received_bytes += len(response.content)
        except OSError as error:
            raise self._failures.of_connection(error, timeout) from error
        if response.status_code == 200 and response.content[:64].lstrip().startswith(b"{"):
            return response
        raise self._failures.of_response(response, response.content, timeout)
