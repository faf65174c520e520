"""Turns each failure of an HTTP request into a message that names the cause and the remedy."""

import re
from dataclasses import dataclass

import msgspec
import requests

from connectors.errors import SourceError
from connectors.http.size_limits import TOO_LARGE
from connectors.redaction.text import redact

_TIMED_OUT = re.compile(r"timed out|timeout|deadline", re.IGNORECASE)
_MAX_ERROR_LENGTH = 65_536


class Unavailable(SourceError):
    """The server could not answer, and other queries may fail as well."""


class TooSlow(Unavailable):
    """The server did not answer in time. Retrying at once would only add to its load."""


class Transient(Unavailable):
    """A failure that is worth a retry, after `retry_after` seconds if the server asked for a pause."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Refused(SourceError):
    """The server rejects this query, so a retry cannot help."""


class TooLarge(Refused):
    """The query asks for too much. One for less time or fewer series may succeed."""


class NoSuchEndpoint(Unavailable):
    """The URL is wrong, or the store implements only part of the API."""


@dataclass(frozen=True)
class Failures:
    """Builds the errors for one server. The `if_` fields are the remedies that suit its product."""

    server: str
    product: str
    if_foreign: str = "Check the port, the path prefix and whether a login page is in the way."
    if_slow: str = "Raise timeout."
    if_large: str = "Raise its limit."
    if_refused: str = "Check the settings."

    def of_connection(self, error: Exception, timeout: float) -> SourceError:
        cause = _root_cause(error)
        if isinstance(error, requests.exceptions.SSLError):
            advice = "Check ca_file, cert_file and whether the url should start with http://."
            return Unavailable(f"TLS with {self.server} failed: {cause}. {advice}")
        if isinstance(error, requests.ConnectTimeout):
            return Unavailable(f"cannot reach {self.server}: no answer. Check the URL and the network.")
        if _TIMED_OUT.search(cause):
            return self.too_slow(timeout)
        return Transient(f"cannot reach {self.server}: {cause}. Check the URL and that the server runs.")

    def of_response(self, response: requests.Response, body: bytes, timeout: float) -> SourceError:
        server, status, error_text = self.server, response.status_code, _error_text(body, response.reason)
        quoted = one_line(redact(error_text[:400]))  # a store may quote a log line, and a proxy our headers
        if status in (401, 403):
            advice = "Check bearer_token, username and password, sigv4, or headers such as X-Scope-OrgID."
            return Unavailable(f"{server} refused access ({status} {one_line(response.reason)}). {advice}")
        if response.is_redirect:
            elsewhere = one_line(response.headers["Location"].partition("?")[0].partition("/api/v1/")[0])
            return Unavailable(
                f"{server} redirects to {elsewhere}. Use that URL, or credentials if it is a login page."
            )
        if status in (200, 404, 405, 501):
            failure = Unavailable if status == 200 else NoSuchEndpoint
            return failure(
                f"{server} does not answer like {self.product} (status {status}). {self.if_foreign}"
            )
        if status == 504 or (status == 503 and _TIMED_OUT.search(error_text)):
            return self.too_slow(timeout)
        # More and smaller queries would not help against a rate limit.
        if status == 413 or (status != 429 and TOO_LARGE.search(error_text)):
            return TooLarge(f"{server} refused the query ({status} {quoted}). {self.if_large}")
        if status in (429, 502, 503):
            pause = response.headers.get("Retry-After", "")
            message = f"{server} is busy or starting ({status} {quoted}). Try again later."
            return Transient(message, float(pause) if pause.isdecimal() else 0.0)
        if status >= 500:
            return Unavailable(f"{server} failed ({status} {quoted}). Look at its log.")
        return Refused(f"{server} refused the query ({status} {quoted}). {self.if_refused}")

    def too_slow(self, timeout: float) -> TooSlow:
        return TooSlow(f"{self.server} did not answer within {timeout:g} s. {self.if_slow}")


def one_line(text: str) -> str:
    """Shortens a server's text to one printable line that a message can quote."""
    return " ".join("".join(c if c.isprintable() else " " for c in text[:400]).split()).rstrip(".")


def _error_text(body: bytes, reason: str) -> str:
    """Extracts the server's error message.

    Much of it is kept, since VictoriaMetrics quotes the query before the reason, and Thanos lists its stores.
    """
    try:
        decoded = msgspec.json.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        decoded = None
    match decoded:
        case (
            {"error": {"root_cause": [{"reason": quoted}, *_]}}  # OpenSearch
            | {"error": {"message": quoted}}  # Google
            | {"error": quoted}  # Prometheus
            | {"errors": [{"msg": quoted}, *_]}  # Jaeger
            | {"message": quoted}  # Amazon
        ):
            text = str(quoted)
        case _:
            text = reason if b"<" in body[:400] else body[:_MAX_ERROR_LENGTH].decode(errors="replace")
    return text[:_MAX_ERROR_LENGTH]


def _root_cause(error: BaseException) -> str:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return one_line(getattr(error, "strerror", None) or str(error))
