"""The `notifications` section. Each receiver is off until it has an address."""

import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator

from connectors.settings import Section
from rca_agent.config.daemon import Duration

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


SecretUrl = Annotated[SecretStr, AfterValidator(_secret_address)]


class ReceiverSettings(Section):
    url: SecretUrl | None = None
    """Address to post to; off without one."""

    url_file: Path | None = None
    """File that holds the address instead; read for each request."""

    ca_file: Path | None = None
    """Certificate authority to trust instead of the public ones."""

    @property
    def enabled(self) -> bool:
        return bool(self.url or self.url_file)

    @model_validator(mode="before")
    @classmethod
    def _may_be_empty(cls, data: object) -> object:
        """YAML reads a section whose lines are all commented out as null."""
        return {} if data is None else data

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if self.url and self.url_file:
            raise ValueError("keep one of url and url_file")
        return self


class TokenReceiverSettings(ReceiverSettings):
    token: SecretStr | None = None
    """Sent as `Authorization: Bearer`."""

    token_file: Path | None = None
    """File that holds the token instead; read for each request, so it may rotate."""

    @model_validator(mode="after")
    def _one_token(self) -> Self:
        if self.token and self.token_file:
            raise ValueError("keep one of token and token_file")
        if (self.token or self.token_file) and not self.enabled:
            raise ValueError("a token needs a url")
        return self


class GrafanaSettings(TokenReceiverSettings):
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


class NotificationSettings(Section):
    public_url: Annotated[str, AfterValidator(_http_address)] | None = None
    """Address under which people reach this daemon; with it, messages link to their incident."""

    slack: ReceiverSettings = Field(default_factory=ReceiverSettings)
    """A Slack incoming webhook."""

    webhook: TokenReceiverSettings = Field(default_factory=TokenReceiverSettings)
    """Any receiver of JSON."""

    grafana: GrafanaSettings = Field(default_factory=GrafanaSettings)
    """Annotations in Grafana: its base address, and the token of a service account that may write them."""

    timeout: Duration = 10
    """How long one request may take."""

    retry_after: Duration = 2
    """Wait after a first failure; it doubles with each further one, up to 5 minutes."""

    give_up_after: Duration = 86_400
    """A message that could not be sent for this long is dropped, and the status page says so."""
