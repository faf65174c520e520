"""An alert, and the incident that related alerts form."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from rca_agent.report.model import Report


@dataclass(frozen=True)
class Alert:
    fingerprint: str
    status: Literal["firing", "resolved"]
    labels: dict[str, str]
    starts_at: datetime
    ends_at: datetime | None = None
    annotations: dict[str, str] = field(default_factory=dict)
    expression: str | None = None


@dataclass(frozen=True)
class Incident:
    id: str
    status: Literal["open", "resolved", "expired"]
    opened_at: datetime
    alerts: list[Alert]
    report: Report | None = None  # the newest revision; None until analysed
    revision: int = 0
    error: str | None = None  # why the last analysis failed
    confirmed_cause: str | None = None  # the entity that a person named
