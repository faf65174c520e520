"""An alert, and the incident that alerts with one cause form."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from connectors.names import format_series
from rca_agent.report.model import RIVAL, FaultKind, Report, Verdict
from rca_agent.report.record import Shown

IncidentStatus = Literal["open", "resolved", "expired"]
# ending: resolved, but it may only be flapping. moved: none of its alerts is routed to the channel any more.
NotifiedStatus = IncidentStatus | Literal["merged", "ending", "moved"]
# What an answer rests on. partial: data may still arrive. provisional: evidence that the look-back has
# since ruled out, so any later answer replaces it. none: no analysis has run.
Basis = Literal["full", "partial", "provisional", "none"]


@dataclass(frozen=True)
class Alert:
    fingerprint: str
    status: Literal["firing", "resolved"]
    labels: dict[str, str]
    starts_at: datetime
    ends_at: datetime | None = None
    annotations: dict[str, str] = field(default_factory=dict)
    expression: str | None = None
    # The newest answer to this very alert, once it is stored and analysed:
    verdict: Verdict | None = None
    cause: str | None = None
    confidence: float | None = None


@dataclass(frozen=True)
class Incident:
    id: str
    status: IncidentStatus
    opened_at: datetime
    alerts: list[Alert]  # the one that the report answers, then the most severe, then the earliest
    report: Report | None = None  # the newest revision; None until analysed
    revision: int = 0
    error: str | None = None  # why the last analysis failed
    confirmed_cause: str | None = None  # the entity that a person named
    alert_count: int = 0  # lists carry only the first alerts
    closed_at: datetime | None = None
    ended_at: datetime | None = None  # when its last alert ended, once it is resolved
    confirmed_by: str | None = None  # who named the cause, if a proxy signed them in
    shown: Shown = "newest"  # which of its answers `report` is
    confirmed_kind: FaultKind | None = None  # what went wrong at `confirmed_cause`, if the person said


@dataclass(frozen=True)
class StoredAlert:
    """An alert, with what the store knows about its answer."""

    id: int
    alert: Alert
    arrived_at: float
    answered: bool
    explained: bool  # its answer names a cause, and is not provisional

    @property
    def is_firing(self) -> bool:
        return self.alert.ends_at is None


@dataclass(frozen=True)
class IncidentState:
    """An incident with its alerts and its present answer, as an analysis reads it from the store."""

    incident: int
    status: IncidentStatus
    members: list[StoredAlert]
    report: Report | None
    basis: Basis
    ruled_out: list[str]  # series that the look-back has ruled out as evidence

    @property
    def is_over(self) -> bool:
        """Whether all that is left to do is the last analysis, which shows the recovery."""
        return (
            self.status == "resolved" and self.basis == "full" and all(one.answered for one in self.members)
        )

    def already_has(self, finding: "Finding") -> bool:
        """Whether this very answer is stored for all alerts, so that there is nothing to write."""
        covers_all = all(one.answered and one.id in finding.alerts for one in self.members)
        return covers_all and (self.report, self.basis) == (finding.report, finding.basis)


@dataclass(frozen=True)
class Finding:
    """A report, and the alerts that it answers."""

    report: Report
    alerts: dict[int, str]  # the entity that each is about, by the alert's id; the target's comes first
    basis: Basis
    inputs: Callable[[], bytes] | None = None  # packs what the analysis was given, to save it as a case

    @property
    def involved(self) -> set[str]:
        """The cause, its rivals and its victims. Empty if no cause was found."""
        rivals = [one for one in self.report.causes if one.confidence >= RIVAL and not one.independent]
        return (
            {*(one.entity for one in rivals), *cause_and_victims(self.report)}
            if self.report.top_cause
            else set()
        )


@dataclass(frozen=True)
class Revision:
    """One answer in an incident's history."""

    number: int
    at: datetime
    verdict: Verdict
    cause: str | None


@dataclass(frozen=True)
class Delivery:
    """Alerts that arrived together. A poll or a watch lists all that fire, so the others have ended."""

    alerts: list[Alert]
    finder: Literal["webhook", "poll", "watch"] = "webhook"
    group: str = ""
    truncated: bool = False  # the group has further alerts, which may still fire


def cause_and_victims(report: Report) -> set[str]:
    """The top cause, and the entities that the report lists as affected or on its path."""
    if (cause := report.top_cause) is None:
        return set()
    on_path = (one for one in report.evidence if one.series in cause.path)
    return {cause.entity, *(one.entity for one in (*report.affected, *on_path))}


def fingerprint_of(labels: Mapping[str, str]) -> str:
    return hashlib.blake2b(format_series("", labels).encode(), digest_size=8).hexdigest()


def spelled_as(name: str, known: Collection[str]) -> str:
    """The one known name that differs from it only in case, or else the name itself."""
    alike = [one for one in known if one.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
