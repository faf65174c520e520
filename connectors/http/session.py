"""A requests session that authenticates and verifies certificates as its settings say."""

import re
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import requests
from pydantic import SecretStr
from requests.auth import HTTPBasicAuth

from connectors.errors import InputError
from connectors.hosts import is_loopback
from connectors.http.errors import Unavailable
from connectors.http.settings import HttpSettings, TenantSettings
from connectors.http.signing import Signer
from connectors.secrets import current_secret

_CONNECT_TIMEOUT = 5.0
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class AuthenticatedSession(requests.Session):
    def __init__(self, settings: HttpSettings, aws_service: str) -> None:
        super().__init__()
        self._settings = settings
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
        if isinstance(settings, TenantSettings) and settings.tenant:
            self.headers["X-Scope-OrgID"] = settings.tenant
        self._signer = Signer(signing, aws_service) if (signing := settings.signing) else None
        _check_certificates(settings)

    def exchange(self, method: str, url: str, timeout: float, **options: Any) -> requests.Response:
        """Sends one request without retries, and lets the exceptions of requests through."""
        settings = self._settings
        certificate = (str(settings.cert_file), str(settings.key_file or settings.cert_file))
        return super().request(
            method,
            url,
            auth=self._sign,
            verify=str(settings.ca_file) if settings.ca_file else True,
            cert=certificate if settings.cert_file else None,
            # The server gets a moment to say itself that the query took too long.
            timeout=(min(timeout, _CONNECT_TIMEOUT), timeout * 1.1),
            allow_redirects=False,  # one would drop the POST body and carry the headers elsewhere
            **options,
        )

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


def _credential(given: SecretStr | None, file: Path | None) -> str:
    """Reads a secret for one request. Its file may be missing for a moment while it is rotated."""
    try:
        return current_secret(given, file)
    except InputError as error:
        raise Unavailable(str(error)) from None


def _header_value(value: str, what: str) -> str:
    """Validates a header's value here, because the error of requests would quote the secret."""
    value = value.strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{what} holds a line break or a character outside ASCII. Remove it.")
    return value


def _check_certificates(settings: HttpSettings) -> None:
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
