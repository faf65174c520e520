"""The `notifications` section. Each channel is off until it has an address or a token."""

import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator

from connectors.settings import Section
from rca_agent.config.daemon import Duration
from rca_agent.config.routing import DEFAULT_RECEIVER, Route

GRAFANA_TAGS_LENGTH = 500  # Grafana's default limit, in bytes, on all tags of an annotation as a JSON list


def _http_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # its message would quote a part of the secret
        valid = False
    if not valid or re.search(r"[\s<>|]", url):
        raise ValueError("write the address as http://host:port/path or https://host/path")
    return url


def _secret_address(url: SecretStr) -> SecretStr:
    return SecretStr(_http_address(url.get_secret_value().strip()))


Url = Annotated[str, AfterValidator(_http_address)]
SecretUrl = Annotated[SecretStr, AfterValidator(_secret_address)]


class _ChannelSection(Section):
    @model_validator(mode="before")
    @classmethod
    def _may_be_empty(cls, data: object) -> object:
        """YAML reads a section whose lines are all commented out as null."""
        return {} if data is None else data

    @model_validator(mode="after")
    def _given_once(self) -> Self:
        for name in ("url", "token"):
            if getattr(self, name, None) and getattr(self, f"{name}_file"):
                raise ValueError(f"keep one of {name} and {name}_file")
        return self


class HttpSettings(_ChannelSection):
    token: SecretStr | None = None
    """Sent in the Authorization header."""

    token_file: Path | None = None
    """File that holds the token instead; read for each request, so it may rotate."""

    ca_file: Path | None = None
    """Certificate authority to trust instead of the public ones."""

    @property
    def has_token(self) -> bool:
        return bool(self.token or self.token_file)

    @property
    def is_enabled(self) -> bool:
        return self.has_token


class _Addressed(_ChannelSection):
    url: SecretUrl | None = None
    """Address to post to."""

    url_file: Path | None = None
    """File that holds the address instead; read for each request."""

    @property
    def has_url(self) -> bool:
        return bool(self.url or self.url_file)


class UrlSettings(HttpSettings, _Addressed):
    @property
    def is_enabled(self) -> bool:
        return self.has_url or self.has_token


class WebhookSettings(UrlSettings):
    @model_validator(mode="after")
    def _token_has_url(self) -> Self:
        if self.has_token and not self.has_url:
            raise ValueError("a token needs a url")
        return self


class GrafanaSettings(WebhookSettings):
    dashboard_uid: str | None = None
    """Annotate only this dashboard; without it, any dashboard can show the annotations by their tag."""

    tags: tuple[str, ...] = ("rca-agent",)
    """Tags of every annotation, beside cause:ENTITY."""

    @field_validator("tags")
    @classmethod
    def _within_limit(cls, tags: tuple[str, ...]) -> tuple[str, ...]:
        if sum(len(tag.encode()) + 3 for tag in tags) + 1 > GRAFANA_TAGS_LENGTH:
            raise ValueError(f"Grafana takes {GRAFANA_TAGS_LENGTH} bytes of tags; use fewer or shorter ones")
        return tags


class SlackSettings(UrlSettings):
    channel: str | None = None
    """With a bot token, the channel's ID or name."""

    api_url: Url = "https://slack.com/api"
    """With a bot token, where Slack's Web API is."""

    @model_validator(mode="after")
    def _webhook_or_bot(self) -> Self:
        if self.has_url and (self.has_token or self.channel):
            raise ValueError("keep either the url of an incoming webhook, or a bot's token and channel")
        if self.has_token != bool(self.channel):
            raise ValueError("a bot needs both a token and a channel")
        return self


class PagerDutySettings(HttpSettings):
    user_email: Annotated[str, Field(pattern=r"^[!-~]+@[!-~]+$")] | None = None
    """The PagerDuty user in whose name the notes are written."""

    api_url: Url = "https://api.pagerduty.com"
    """Where the REST API is; https://api.eu.pagerduty.com for an account in the EU."""

    wait: Duration = 600
    """How long after an alert its page may come. Keep it above group_wait and group_interval."""

    @model_validator(mode="after")
    def _token_has_user(self) -> Self:
        if self.has_token != bool(self.user_email):
            raise ValueError("notes need both a token and a user_email")
        return self


class AppriseSettings(_ChannelSection):
    url: SecretStr | None = None
    """One Apprise URL, such as mailtos://user:password@example.com?to=oncall@example.com."""

    url_file: Path | None = None
    """File that holds it instead; read for each message."""

    @model_validator(mode="after")
    def _has_url(self) -> Self:
        if not (self.url or self.url_file):
            raise ValueError("set url or url_file")
        return self


class Channels(Section):
    # Each field has a module of the same name in rca_agent/daemon/notifications/channels.
    slack: SlackSettings = Field(default_factory=SlackSettings)
    """Slack: a bot's token and a channel, for a thread per incident; or the url of an incoming webhook."""

    pagerduty: PagerDutySettings = Field(default_factory=PagerDutySettings)
    """Notes on the PagerDuty incidents that the same alerts paged. The token is a REST API key."""

    apprise: tuple[AppriseSettings, ...] = ()
    """Teams, email and the other services of Apprise; needs rca-agent[apprise]."""

    webhook: WebhookSettings = Field(default_factory=WebhookSettings)
    """Any receiver of JSON. The token is sent as `Authorization: Bearer`."""

    grafana: GrafanaSettings = Field(default_factory=GrafanaSettings)
    """Annotations in Grafana: its base address, and the token of a service account that may write them."""


class _Named(Section):
    name: Annotated[str, Field(pattern=r"^[\w.-]{1,100}$")]
    """What routes call it."""


class Receiver(Channels, _Named):
    pass


class NotificationSettings(Channels):
    """Its own channels are the default receiver."""

    receivers: tuple[Receiver, ...] = ()
    """Further sets of channels, for routes to choose from."""

    routes: tuple[Route, ...] = ()
    """The first that fits an alert's labels names its receiver. Other alerts go to the channels above."""

    public_url: Url | None = None
    """Address under which people reach this daemon; with it, messages link to their incident."""

    include_logs: bool = False
    """Whether messages may quote log patterns and SQL, and the webhook's JSON also raw examples."""

    timeout: Duration = 10
    """How long one request may take."""

    retry_after: Duration = 2
    """Wait after a first failure; it doubles with each further one, up to 5 minutes."""

    give_up_after: Duration = 86_400
    """A message that could not be sent for this long is dropped, and the status page says so."""

    @model_validator(mode="after")
    def _routes_fit_receivers(self) -> Self:
        names = [DEFAULT_RECEIVER, *(receiver.name for receiver in self.receivers)]
        for number, name in enumerate(names[1:]):
            if name in names[: number + 1]:
                raise ValueError(f"the name of receivers[{number}] is taken; choose another")
        for number, route in enumerate(self.routes):
            if route.receiver not in names:
                raise ValueError(f"routes[{number}] names no receiver (known: {', '.join(names)})")
        return self
