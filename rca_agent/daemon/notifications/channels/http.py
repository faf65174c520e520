"""HTTP requests to a channel's service, limited in time and size. No error reveals the secret address."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec
import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from connectors.errors import InputError
from connectors.secrets import current_secret
from rca_agent.config.notifications import HttpSettings, UrlSettings
from rca_agent.daemon.notifications.channels.base import Channel, DeliveryError
from rca_agent.daemon.notifications.outbox import Message, Outbox

T = TypeVar("T")

_RETRYABLE_STATUSES = (408, 425, 429)
_MAX_REPLY_BYTES = 16 * 2**20
_ERROR_CODE = re.compile(rb"[a-z]+(?:_[a-z]+)+")  # as Slack answers; any other body may echo the address


@dataclass(frozen=True)
class Client:
    channel: str
    settings: HttpSettings
    timeout: float
    scheme: str = "Bearer "
    headers: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._token()
        if (file := self.settings.ca_file) and not file.exists():
            raise InputError(f"{file} does not exist. Correct the ca_file of {self.channel}.")

    def post(self, url: str, body: bytes) -> None:
        self._request(url, body, wants_reply=False)

    def call(self, url: str, reply: type[T], body: bytes | None = None) -> T:
        """Sends a GET, or a POST if there is a body, and decodes the JSON reply as `reply`."""
        try:
            return msgspec.json.decode(self._request(url, body, wants_reply=True), type=reply)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise DeliveryError("its reply is not what its API describes. Check its api_url.") from None

    def _request(self, url: str, body: bytes | None, wants_reply: bool) -> bytes:
        deadline = time.monotonic() + self.timeout
        try:
            with requests.request(
                "GET" if body is None else "POST",
                url,
                data=body,
                headers={"Content-Type": "application/json", "User-Agent": "rca-agent", **self.headers},
                # If the token were set as a header, an entry in ~/.netrc would replace it.
                auth=self._authorize if self.settings.has_token else None,
                verify=str(self.settings.ca_file) if self.settings.ca_file else True,
                timeout=self.timeout,
                allow_redirects=False,  # a redirect turns the POST into a GET, whose 200 passes for success
                stream=True,
            ) as response:
                if not 200 <= response.status_code < 300:
                    raise _error_for(response)
                return _content(response, deadline) if wants_reply else b""
        except requests.exceptions.SSLError:
            raise DeliveryError("its certificate is not trusted. Set its ca_file.") from None
        except requests.Timeout:
            raise DeliveryError(f"no answer within {self.timeout:g} s.") from None
        except InputError:
            raise
        except (requests.RequestException, ValueError, OSError) as error:
            raise DeliveryError(f"cannot reach it ({type(error).__name__}). Check its address.") from None

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if token := self._token():
            request.headers["Authorization"] = self.scheme + token
        return request

    def _token(self) -> str:
        token = current_secret(self.settings.token, self.settings.token_file).strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError(f"the token of {self.channel} must be one line of ASCII. Copy it again.")
        return token


class PostChannel(Channel):
    """Posts each message, as it is, to one secret address."""

    def __init__(self, name: str, settings: UrlSettings, timeout: float) -> None:
        self.name, self._address, self._client = name, settings, Client(name, settings, timeout)
        self.url()

    def url(self) -> str:
        url = current_secret(self._address.url, self._address.url_file).strip()
        if not url.lower().startswith(("http://", "https://")):
            raise InputError(f"the url_file of {self.name} must hold an address that starts with https://")
        return url

    def send(self, message: Message, outbox: Outbox) -> None:
        self._client.post(self.url(), message.body)


def _content(response: requests.Response, deadline: float) -> bytes:
    content = bytearray()
    for chunk in response.iter_content(8192):
        content += chunk
        if len(content) > _MAX_REPLY_BYTES:
            raise DeliveryError(f"its reply is longer than {_MAX_REPLY_BYTES // 2**20} MiB.")
        if time.monotonic() > deadline:
            raise requests.Timeout
    return bytes(content)


def _error_for(response: requests.Response) -> DeliveryError:
    status = response.status_code
    code = _ERROR_CODE.fullmatch(next(response.iter_content(64), b"").strip())
    reason = f"it answered {status}" + (f" {code[0].decode()}." if code else ".")
    if status < 500 and status not in _RETRYABLE_STATUSES:
        # A 401 is retried, since the token's file may be renewed.
        return DeliveryError(f"{reason} Check its address and token.", permanent=status != 401)
    wait = response.headers.get("Retry-After")
    if status == 429:
        wait = wait or response.headers.get("RateLimit-Reset") or "0"  # PagerDuty sends only the second
    return DeliveryError(reason, retry_after=None if wait is None else _seconds(wait))


def _seconds(header: str) -> float:
    try:
        return Retry().parse_retry_after(header.partition(".")[0])
    except (InvalidHeader, ValueError, OverflowError):
        return 0
