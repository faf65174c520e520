"""One entry under `sources` in config.yaml."""

from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from connectors.settings import Section


class PrometheusSettings(Section):
    type: Literal["prometheus"] = "prometheus"
    """Also for VictoriaMetrics, Thanos and Mimir; any other type names an installed connector."""
    url: str = Field(repr=False)
    """Address of the server, with its path prefix if it has one."""
    cluster: str | None = None
    """Cluster name for series that carry none; keeps equal names from several sources apart."""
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
    max_series: int = Field(default=50_000, gt=0)
    """Most series to read; beyond it the least important signals are left out, and reported."""
    namespaces: list[str] = Field(default_factory=list)
    """Read only these Kubernetes namespaces; empty means all."""
    queries: dict[str, str] = Field(default_factory=dict)
    """Your own signals, as `name: PromQL`."""
    profiles: list[Path] = Field(default_factory=list)
    """YAML files that add profiles or change the built-in ones."""
    exclude: list[str] = Field(default_factory=list)
    """Profiles or signals not to read, such as `redis`, `cadvisor/disk_*` or `*`."""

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
        ways = (self.bearer_token, self.bearer_token_file, self.username, urlsplit(self.url).username)
        if sum(way is not None for way in ways) > 1:
            raise ValueError("keep one of bearer_token, bearer_token_file, username and a user in the url")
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
