"""Turns every failure of an HTTP request into one sentence that names the cause and the remedy."""

import re
from dataclasses import dataclass

import msgspec
import requests

from connectors.errors import SourceError
from connectors.http.size_limits import TOO_LARGE
from connectors.redaction.text import redact

_TIMED_OUT = re.compile(r"timed out|timeout|deadline", re.IGNORECASE)
_LONGEST_COMPLAINT = 65_536


class Unavailable(SourceError):
    """The fault may not lie with this one query."""


class TooSlow(Unavailable):
    """Asking again at once would only add to the load."""


class Transient(Unavailable):
    """Worth another try, after `retry_after` seconds if the server named a time."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Refused(SourceError):
    """The server will not answer this query, however often it is asked."""


class TooLarge(Refused):
    """A query for less time or less data may be answered."""


class NoSuchEndpoint(Unavailable):
    """A wrong URL, or a store that has only a part of the API."""


@dataclass(frozen=True)
class Failures:
    """The errors of one server. The fields from `if_foreign` on are the remedies that fit its product."""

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
        server, status, complaint = self.server, response.status_code, _complaint(body, response.reason)
        said = one_line(redact(complaint[:400]))  # a store may quote a log line, and a proxy our headers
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
        if status == 504 or (status == 503 and _TIMED_OUT.search(complaint)):
            return self.too_slow(timeout)
        # More and smaller queries would not help against a rate limit.
        if status == 413 or (status != 429 and TOO_LARGE.search(complaint)):
            return TooLarge(f"{server} refused the query ({status} {said}). {self.if_large}")
        if status in (429, 502, 503):
            pause = response.headers.get("Retry-After", "")
            message = f"{server} is busy or starting ({status} {said}). Try again later."
            return Transient(message, float(pause) if pause.isdecimal() else 0.0)
        if status >= 500:
            return Unavailable(f"{server} failed ({status} {said}). Look at its log.")
        return Refused(f"{server} refused the query ({status} {said}). {self.if_refused}")

    def too_slow(self, timeout: float) -> TooSlow:
        return TooSlow(f"{self.server} did not answer within {timeout:g} s. {self.if_slow}")


def one_line(text: str) -> str:
    """A server's words, fit to be quoted in a message."""
    return " ".join("".join(c if c.isprintable() else " " for c in text[:400]).split()).rstrip(".")


def _complaint(body: bytes, reason: str) -> str:
    """The reason may come late: VictoriaMetrics first quotes the query, and Thanos lists its stores."""
    try:
        decoded = msgspec.json.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        decoded = None
    match decoded:
        case (
            {"error": {"root_cause": [{"reason": said}, *_]}}  # OpenSearch
            | {"error": {"message": said}}  # Google
            | {"error": said}  # Prometheus
            | {"errors": [{"msg": said}, *_]}  # Jaeger
            | {"message": said}  # Amazon
        ):
            text = str(said)
        case _:
            text = reason if b"<" in body[:400] else body[:_LONGEST_COMPLAINT].decode(errors="replace")
    return text[:_LONGEST_COMPLAINT]


def _root_cause(error: BaseException) -> str:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return one_line(getattr(error, "strerror", None) or str(error))
