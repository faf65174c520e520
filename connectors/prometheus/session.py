"""HTTP that signs in, gives up in time, and turns every failure into one sentence."""

import re
import ssl
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

import msgspec
import requests
from pydantic import SecretStr
from requests.auth import HTTPBasicAuth

from connectors.errors import InputError, SourceError
from connectors.hosts import is_loopback
from connectors.prometheus.settings import ServerSettings
from connectors.prometheus.signing import Signer
from connectors.secrets import current_secret

CONNECTIONS = 2  # a server's few query slots are shared with its alert rules
_RETRY_PAUSES = (0.2, 0.6)
_CONNECT_TIMEOUT = 5.0
_TIMED_OUT = re.compile(r"timed out|timeout|deadline", re.IGNORECASE)
# In the words of Prometheus, VictoriaMetrics, Mimir, and Cortex, on which Amazon's store is built.
_TOO_LARGE = re.compile(
    r"too many (samples|points)|maximum resolution|maxSamples|maxUniqueTimeseries|not enough memory"
    r"|max-(chunk|series-per-query)|query-length|max number of (series|chunks)|chunks (size )?limit"
    r"|larger than the max"
)
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Unavailable(SourceError):
    """The fault may not lie with this one query."""


class TooSlow(Unavailable):
    """Asking again at once would only add to the load."""


class _Passing(Unavailable):
    """Worth another try at once."""


class Refused(SourceError):
    """The server will not answer this query, however often it is asked."""


class TooLarge(Refused):
    """It may answer for less time, or for fewer series."""


class NoSuchEndpoint(Unavailable):
    """A wrong URL, or a store that has only a part of the API."""


class Session(requests.Session):
    """Its responses are all 200 with a JSON body."""

    def __init__(self, settings: ServerSettings) -> None:
        super().__init__()
        self._settings = settings
        self._slots = threading.BoundedSemaphore(CONNECTIONS)
        self.requests = self.received_bytes = 0
        local = is_loopback(urlsplit(settings.url).hostname or "")
        self.trust_env = not local
        compress = not local if settings.compression is None else settings.compression
        self.headers.update(
            {"User-Agent": "rca-agent", "Accept-Encoding": "gzip" if compress else "identity"}
        )
        for number, (name, value) in enumerate(settings.headers.items(), 1):
            if not _HEADER_NAME.fullmatch(name):
                raise InputError(
                    f"header number {number} has a name that HTTP does not allow. Correct it under headers."
                )
            self.headers[name] = _header_value(value.get_secret_value(), f"header {name}")
        self._signer = Signer(signing) if (signing := settings.signing) else None
        _check_certificates(settings)

    def request(self, method: str, url: str, *_: Any, **options: Any) -> requests.Response:  # type: ignore[override]
        """Repeats what a restart or a busy proxy may have caused, but never a query that timed out."""
        for pause in _RETRY_PAUSES:
            with suppress(_Passing):
                return self._attempt(method, url, options)
            time.sleep(pause)
        return self._attempt(method, url, options)

    def _attempt(self, method: str, url: str, options: dict[str, Any]) -> requests.Response:
        settings, server = self._settings, self._settings.address
        timeout = options.get("timeout") or settings.timeout
        # Given a mapping, the library takes a fifth of a request's time to encode it.
        body = urlencode(form).encode() if (form := options.get("data")) else None
        certificate = (str(settings.cert_file), str(settings.key_file or settings.cert_file))
        try:
            with self._slots:
                self.requests += 1
                response = super().request(
                    method,
                    url,
                    params=options.get("params"),
                    data=body,
                    headers=_FORM if body else None,
                    auth=self._sign,
                    verify=str(settings.ca_file) if settings.ca_file else True,
                    cert=certificate if settings.cert_file else None,
                    # The server gets a moment to say itself that the query took too long.
                    timeout=(min(timeout, _CONNECT_TIMEOUT), timeout * 1.1),
                    allow_redirects=False,  # one would drop the POST body and carry the headers elsewhere
                )
                self.received_bytes += len(response.content)
        except requests.exceptions.SSLError as error:
            advice = "Check ca_file, cert_file and whether the url should start with http://."
            raise Unavailable(f"TLS with {server} failed: {_root_cause(error)}. {advice}") from error
        except requests.ConnectTimeout as error:
            raise Unavailable(f"cannot reach {server}: no answer. Check the URL and the network.") from error
        except OSError as error:
            cause = _root_cause(error)
            if _TIMED_OUT.search(cause):
                raise _too_slow(server, timeout) from error
            raise _Passing(
                f"cannot reach {server}: {cause}. Check the URL and that the server runs."
            ) from error
        if response.status_code == 200 and response.content[:64].lstrip().startswith(b"{"):
            return response
        raise _failure(response, server, timeout)

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        settings, url = self._settings, urlsplit(self._settings.url)
        if user := settings.username or unquote(url.username or ""):
            password = _credential(settings.password, settings.password_file) or unquote(url.password or "")
            HTTPBasicAuth(user.encode(), password.encode())(request)
        elif settings.bearer_token or settings.bearer_token_file:
            token = _credential(settings.bearer_token, settings.bearer_token_file)
            request.headers["Authorization"] = f"Bearer {_header_value(token, 'the bearer token')}"
        elif self._signer:
            self._signer.sign(request)
        return request


def one_line(text: str) -> str:
    """A server's words, fit to be quoted in a message."""
    return " ".join("".join(c if c.isprintable() else " " for c in text[:400]).split()).rstrip(".")


def _failure(response: requests.Response, server: str, timeout: float) -> SourceError:
    status, said = response.status_code, _complaint(response)
    if status in (401, 403):
        advice = "Check bearer_token, username and password, sigv4, or headers such as X-Scope-OrgID."
        return Unavailable(f"{server} refused access ({status} {one_line(response.reason)}). {advice}")
    if response.is_redirect:
        elsewhere = one_line(response.headers["Location"].partition("?")[0].partition("/api/v1/")[0])
        return Unavailable(
            f"{server} redirects to {elsewhere}. Use that URL, or credentials if it is a login page."
        )
    if status in (200, 404, 405, 501):
        advice = "Check the port, the path prefix (often /prometheus) and whether a login page is in the way."
        failure = Unavailable if status == 200 else NoSuchEndpoint
        return failure(f"{server} does not answer like Prometheus (status {status}). {advice}")
    if status == 504 or (status == 503 and _TIMED_OUT.search(said)):
        return _too_slow(server, timeout)
    if status in (429, 502, 503):
        return _Passing(f"{server} is busy or starting ({status} {said}). Try again later.")
    if status == 413 or _TOO_LARGE.search(said):
        return TooLarge(
            f"{server} refused the query ({status} {said}). Raise its limit, or exclude the signal."
        )
    if status >= 500:
        return Unavailable(f"{server} failed ({status} {said}). Look at its log.")
    return Refused(f"{server} refused the query ({status} {said}). Correct it, or exclude its signal.")


def _complaint(response: requests.Response) -> str:
    try:
        body = msgspec.json.decode(response.content)
    except (msgspec.DecodeError, UnicodeDecodeError):
        body = None
    match body:
        case {"error": {"message": said}} | {"error": said} | {"message": said}:  # Google, Prometheus, Amazon
            return one_line(str(said))
    text = response.content[:400].decode(errors="replace")
    return one_line(response.reason if "<" in text else text)


def _too_slow(server: str, timeout: float) -> TooSlow:
    return TooSlow(
        f"{server} did not answer within {timeout:g} s. Raise timeout, or read less with namespaces."
    )


def _root_cause(error: BaseException) -> str:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return one_line(getattr(error, "strerror", None) or str(error))


def _credential(given: SecretStr | None, file: Path | None) -> str:
    """A file is read for every request, and may be missing for a moment while it is rotated."""
    try:
        return current_secret(given, file)
    except InputError as error:
        raise Unavailable(str(error)) from None


def _header_value(value: str, what: str) -> str:
    """The library's own complaint would quote the secret."""
    value = value.strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{what} holds a line break or a character outside ASCII. Remove it.")
    return value


def _check_certificates(settings: ServerSettings) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    setting = "ca_file"  # its value is not quoted, since people paste the key itself there
    try:
        if settings.ca_file:
            context.load_verify_locations(settings.ca_file)
        setting = "cert_file and key_file"
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        advice = "Give readable PEM files, and a key without a passphrase."
        raise InputError(f"cannot use the certificate in {setting}: {error.strerror}. {advice}") from error
