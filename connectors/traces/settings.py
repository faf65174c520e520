"""The section `traces` of config.yaml."""

from typing import Literal, Self

from pydantic import Field, model_validator

from connectors.http.settings import TenantSettings


class TraceSettings(TenantSettings):
    type: Literal["jaeger", "tempo"]
    """Which store holds the traces: jaeger or tempo."""
    timeout: float = Field(default=30.0, gt=0, le=600)
    """Seconds for all queries about one suspect, or for one reading of the calls."""
    datasource: str | None = None
    """For Tempo: the UID of its data source in the Grafana at ui_url."""
    names: dict[str, str] = Field(default_factory=dict)
    """Entities that have another name in the traces, as `entity: service.name`."""
    max_traces: int = Field(default=200, ge=20, le=2000)
    """Most traces to read from the incident, and as many from the quiet time before it."""

    @model_validator(mode="after")
    def _links_can_be_made(self) -> Self:
        if self.type == "tempo" and (self.ui_url is None) != (self.datasource is None):
            raise ValueError("links into Grafana need both ui_url and datasource")
        if self.type == "jaeger" and self.datasource:
            raise ValueError("datasource is only for Tempo. Set ui_url to the address of Jaeger's own pages")
        return self
