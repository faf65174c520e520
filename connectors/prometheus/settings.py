"""One entry under `sources` in config.yaml."""

import re
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from connectors.http.settings import HttpSettings, SigV4Settings
from connectors.prometheus.profiles.query import TextOrQuery

_AMAZON = re.compile(r"aps-workspaces(?:-fips)?\.([a-z0-9-]+)\.(?:amazonaws\.com(?:\.cn)?|api\.aws)")


class ServerSettings(HttpSettings):
    """How to reach a server that has Prometheus's HTTP API."""

    @field_validator("url")
    @classmethod
    def _without_api_path(cls, url: str) -> str:
        return url.removesuffix("/api/v1")

    @property
    def signing(self) -> SigV4Settings | None:
        """Requests to Amazon's managed service are signed even without a `sigv4` setting."""
        workspace = _AMAZON.fullmatch(urlsplit(self.url).hostname or "")
        return self.sigv4 or (SigV4Settings(region=workspace[1]) if workspace else None)


class PrometheusSettings(ServerSettings):
    type: Literal["prometheus"] = "prometheus"
    """Also for VictoriaMetrics, Thanos, Mimir and managed stores; other types name installed connectors."""
    cluster: str | None = None
    """Cluster name for series that carry none; keeps equal names from several sources apart."""
    max_series: int = Field(default=150_000, gt=0)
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
