"""The reply of `GET /api/v1/status`."""

from dataclasses import dataclass, field
from datetime import datetime

from rca_agent.daemon.notifications import ChannelStatus


@dataclass(frozen=True)
class JobStatus:
    name: str
    last_success: datetime | None = None
    duration: float | None = None  # of the last run, in seconds
    error: str | None = None  # of the last run
    failures: int = 0


@dataclass(frozen=True)
class Status:
    started_at: datetime
    problems: list[str]  # what is wrong now, with the remedy
    left_out: list[str]  # what was not done, to keep within the budget
    missing_data: list[str]  # past gaps, and a few services that stopped; these may be harmless
    jobs: list[JobStatus]
    series: int
    dropped_series: int
    rows: int
    step: float | None
    data_age: float | None  # of the newest sample, in seconds; None until there is one
    data_gaps: int
    watchdog_at: datetime | None  # when a Watchdog alert last arrived
    notifications: list[ChannelStatus]
    # The rest is unknown while the store cannot be read.
    graph_age: float | None = None
    graph_edges: int | None = None
    queue: int | None = None  # alerts that wait for their first answer
    incidents: dict[str, int] = field(default_factory=dict)  # by status
    store_bytes: int | None = None
