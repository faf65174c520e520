"""The configured receivers, and one attempt to reach one. No error shows the secret address."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import partial

import requests

from connectors.errors import InputError
from connectors.secrets import current_secret
from rca_agent.config.notifications import NotificationSettings, ReceiverSettings, TokenReceiverSettings
from rca_agent.daemon.notifications import messages

_PASSING = (401, 408, 425, 429)  # beside 5xx; a 401 passes when the token's file is renewed
_ERROR_CODE = re.compile(rb"[a-z]+(?:_[a-z]+)+")  # as Slack answers; any other body may echo the address


@dataclass(frozen=True)
class Channel:
    name: str
    settings: ReceiverSettings
    compose: Callable[[messages.News], messages.Body]
    path: str = ""
    spacing: float = 0.0  # seconds between two requests


@dataclass(frozen=True)
class Failure:
    reason: str
    permanent: bool = False
    silence: float | None = None  # seconds for which the receiver wants no request at all


def channels(settings: NotificationSettings) -> list[Channel]:
    annotation = partial(messages.grafana, settings=settings.grafana)
    possible = [
        Channel("slack", settings.slack, messages.slack, spacing=1.0),  # Slack takes one message a second
        Channel("webhook", settings.webhook, messages.webhook),
        Channel("grafana", settings.grafana, annotation, path="/api/annotations"),
    ]
    return [channel for channel in possible if channel.settings.enabled]


def credentials(channel: Channel) -> tuple[str, str]:
    """The address and the token, if there is one, as they are now."""
    settings, token = channel.settings, ""
    url = current_secret(settings.url, settings.url_file).strip()
    if isinstance(settings, TokenReceiverSettings):
        token = current_secret(settings.token, settings.token_file).strip()
    if not url.lower().startswith(("http://", "https://")):
        raise InputError(
            f"notifications.{channel.name}.url_file must hold an address that starts with https://"
        )
    if not (token.isascii() and token.isprintable()):
        raise InputError(
            f"the token of notifications.{channel.name} must be one line of ASCII. Copy it again."
        )
    if settings.ca_file and not settings.ca_file.exists():
        raise InputError(f"{settings.ca_file} does not exist. Correct notifications.{channel.name}.ca_file.")
    return (url.rstrip("/").removesuffix(channel.path) + channel.path if channel.path else url), token


def send(channel: Channel, body: bytes, timeout: float) -> Failure | None:
    try:
        url, token = credentials(channel)
        with requests.post(
            url,
            data=body,
            headers={"Content-Type": "application/json", "User-Agent": "rca-agent"},
            auth=partial(_with_token, token) if token else None,  # as a header, ~/.netrc would replace it
            verify=str(channel.settings.ca_file) if channel.settings.ca_file else True,
            timeout=timeout,
            allow_redirects=False,  # a redirect turns the POST into a GET, whose 200 would pass for success
            stream=True,
        ) as response:
            return None if 200 <= response.status_code < 300 else _refusal(channel, response)
    except InputError as error:
        return Failure(str(error))
    except requests.exceptions.SSLError:
        return Failure(f"its certificate is not trusted. Set notifications.{channel.name}.ca_file.")
    except requests.Timeout:
        return Failure(f"no answer within {timeout:g} s.")
    except (requests.RequestException, ValueError, OSError) as error:
        return Failure(f"cannot reach it ({type(error).__name__}). Check notifications.{channel.name}.url.")


def _with_token(token: str, request: requests.PreparedRequest) -> requests.PreparedRequest:
    request.headers["Authorization"] = f"Bearer {token}"
    return request


def _refusal(channel: Channel, response: requests.Response) -> Failure:
    status = response.status_code
    code = _ERROR_CODE.fullmatch(next(response.iter_content(64), b"").strip())
    reason = f"it answered {status}" + (f" {code[0].decode()}." if code else ".")
    if status < 500 and status not in (408, 425, 429):
        reason += f" Check the address and the token under notifications.{channel.name}."
    if status < 500 and status not in _PASSING:
        return Failure(reason, permanent=True)
    silence = _retry_after(response.headers.get("Retry-After", ""))
    return Failure(reason, silence=0.0 if silence is None and status == 429 else silence)


def _retry_after(header: str) -> float | None:
    """The header holds seconds or a date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header.strip()):
        return float(header)
    try:
        return parsedate_to_datetime(header).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None
