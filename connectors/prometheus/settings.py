"""One entry under `sources` in config.yaml."""

import re
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from connectors.prometheus.query import TextOrQuery
from connectors.settings import Section

_AMAZON = re.compile(r"aps-workspaces(?:-fips)?\.([a-z0-9-]+)\.(?:amazonaws\.com(?:\.cn)?|api\.aws)")


class SigV4Settings(Section):
    region: str = Field(pattern=r"^[a-z0-9-]+$")
    """AWS region of the workspace."""
    profile: str | None = None
    """AWS profile. Without it or keys, credentials are found as the AWS CLI finds them."""
    access_key: str | None = Field(default=None, pattern=r"^[!-~]+$", repr=False)
    """ID of an access key."""
    secret_key: SecretStr | None = None
    """Its secret."""

    @model_validator(mode="after")
    def _keys_are_whole(self) -> Self:
        if (self.access_key is None) != (self.secret_key is None):
            raise ValueError("set both access_key and secret_key, or neither")
        if self.access_key and self.profile:
            raise ValueError("keep one of profile and access_key")
        return self


class ServerSettings(Section):
    """How to reach a server that has Prometheus's HTTP API."""

    url: str = Field(repr=False)
    """Address of the server, with its path prefix if it has one."""
    bearer_token: SecretStr | None = None
    """Sent as `Authorization: Bearer`."""
    bearer_token_file: Path | None = None
    """File that holds the token; read for each request, so it may rotate."""
    username: str | None = None
    """User for basic authentication."""
    password: SecretStr | None = None
    """Password for basic authentication."""
    password_file: Path | None = None
    """File that holds the password; read for each request."""
    sigv4: SigV4Settings | None = None
    """Sign requests for Amazon's managed Prometheus. On by itself for the address of a workspace."""
    ca_file: Path | None = None
    """Certificate authority to trust instead of the public ones."""
    cert_file: Path | None = None
    """Client certificate."""
    key_file: Path | None = None
    """Key of the client certificate, unless cert_file holds it too."""
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    """Further HTTP headers, such as X-Scope-OrgID."""
    timeout: float = Field(default=30.0, gt=0, le=3600)
    """Seconds that one query may take."""
    compression: bool | None = None
    """Ask for gzip; by default only where the server is on another machine."""

    @field_validator("url")
    @classmethod
    def _http_address(cls, url: str) -> str:
        url = url.strip()
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:  # its message may quote a password
            valid = False
        if not valid or "@" in parts.path or len(url.split()) > 1:  # YAML folds a stray line into it
            raise ValueError("write the address as http://host:9090 or https://host/prefix")
        if parts.query or parts.fragment:
            raise ValueError("give the server's address without the part from ? or # on")
        return parts.geturl().rstrip("/").removesuffix("/api/v1")

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        user = urlsplit(self.url).username
        ways = (self.bearer_token, self.bearer_token_file, self.sigv4, self.username, user)
        if sum(way is not None for way in ways) > 1:
            raise ValueError(
                "keep one of bearer_token, bearer_token_file, sigv4, username and a user in the url"
            )
        if self.password and self.password_file:
            raise ValueError("keep one of password and password_file")
        if (self.password or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    @property
    def address(self) -> str:
        """The URL without credentials, safe to show."""
        parts = urlsplit(self.url)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()

    @property
    def signing(self) -> SigV4Settings | None:
        workspace = _AMAZON.fullmatch(urlsplit(self.url).hostname or "")
        return self.sigv4 or (SigV4Settings(region=workspace[1]) if workspace else None)


class PrometheusSettings(ServerSettings):
    type: Literal["prometheus"] = "prometheus"
    """Also for VictoriaMetrics, Thanos, Mimir and managed stores; other types name installed connectors."""
    cluster: str | None = None
    """Cluster name for series that carry none; keeps equal names from several sources apart."""
    max_series: int = Field(default=50_000, gt=0)
    """Most series to read; beyond it the least important signals are left out, and reported."""
    namespaces: list[str] = Field(default_factory=list)
    """Read only these Kubernetes namespaces; empty means all."""
    queries: dict[str, TextOrQuery] = Field(default_factory=dict)
    """Your own signals, as `name: PromQL`, or with these keys under each name."""
    profiles: list[Path] = Field(default_factory=list)
    """YAML files that add profiles or change the built-in ones."""
    exclude: list[str] = Field(default_factory=list)
    """Profiles or signals not to read, such as `redis`, `cadvisor/disk_*` or `*`."""
    rule_servers: list[ServerSettings] = Field(default_factory=list)
    """Where else alert rules are listed, such as vmalert, or Grafana's /api/prometheus/grafana."""
