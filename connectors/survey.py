"""What the sources hold and lack, for `rca-agent check` and the status page."""

from dataclasses import dataclass
from typing import Literal

from connectors.context import Gap


@dataclass(frozen=True)
class Family:
    """The metrics of one exporter or convention."""

    name: str
    title: str
    signals: tuple[str, ...]
    series: int
    interval: float  # seconds between samples, of the slowest job


@dataclass(frozen=True)
class Missing:
    """Data that the source lacks, and that would improve the answers."""

    what: str
    remedy: str


CALLS = Missing(
    "Who calls whom", "Export each client's calls, scrape a mesh or proxy, or declare a topology."
)


@dataclass(frozen=True)
class SourceSurvey:
    name: str  # the address without credentials, or a connector's type
    error: str | None = None  # why the source could not be read
    step: float | None = None
    series: int | None = None  # None if the source cannot tell
    families: tuple[Family, ...] = ()
    services: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    calls: int = 0
    history: float | None = None  # seconds of data at least; looked for up to a day back
    data_age: float | None = None  # seconds since the newest sample
    refresh_queries: int = 0  # the cost of one refresh
    refresh_bytes: int = 0
    refresh_seconds: float = 0.0
    missing: tuple[Missing, ...] = ()
    problems: tuple[str, ...] = ()  # failed or partial queries, signals over the budget
    left_out: tuple[str, ...] = ()  # applications' metrics that are too many or too large
    unread: tuple[str, ...] = ()  # applications' metrics from which no signal is made
    passed_over: tuple[str, ...] = ()  # unread metrics of runtimes, exporters, recording rules and monitoring
    past_gaps: tuple[Gap, ...] = ()  # recent outages that have ended


@dataclass(frozen=True)
class Survey:
    sources: tuple[SourceSurvey, ...]


Outlook = Literal["found", "not_found", "no_series_now", "unchecked", "ignored"]


@dataclass(frozen=True)
class RuleCheck:
    """Whether the series behind an alert will be found when this rule fires."""

    name: str
    outlook: Outlook
    series: str = ""  # the name that a report would give it, without labels
    reason: str = ""
    remedy: str = ""
    unknown_metrics: tuple[str, ...] = ()  # metrics that the rule reads and the server does not have now


@dataclass(frozen=True)
class RuleSurvey:
    """The checks of all alert rules of one source."""

    source: str
    rules: tuple[RuleCheck, ...]
    problems: tuple[str, ...]  # errors from servers whose rules could not be listed
    queries: int


@dataclass(frozen=True)
class RuleRequest:
    """Which alert rules to check, and the daemon's settings that bear on the result."""

    window: float | None = None  # seconds of history that the daemon holds, if that is set
    ignored: tuple[str, ...] = ()  # names of alerts that open no incident
    only: tuple[str, ...] = ()  # glob patterns of the rules' names; empty means all
