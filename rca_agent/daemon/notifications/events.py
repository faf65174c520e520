"""Decides which event to announce, by comparing an incident with what a channel last announced."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from rca_agent.daemon.incident import NotifiedStatus
from rca_agent.report.model import Cause, Evidence, Report
from rca_agent.report.sentences import certainty

Event = Literal[
    "answered", "revised", "worsened", "doubted", "merged", "moved", "reopened", "resolved", "expired"
]

_RATE_LAG_SECONDS = 40  # a one-minute rate may show a step this late
_MIN_SIGMAS = 6  # a cause's evidence also lists moves that may be noise
_FAILURE_LEVELS = ("", "errors", "down")  # mildest first; "" means only slow or overloaded


@dataclass(frozen=True)
class Condition:
    """The worst level of failure that a cause shows, and when it began."""

    failure: str
    since: float

    @classmethod
    def of(cls, cause: Cause, ended: datetime | None) -> Self:
        """Ignores evidence that began after the fault `ended`, since that belongs to another fault."""
        during = [one for one in cause.evidence if ended is None or one.onset <= ended]
        conditions = [cls(_failure_of(one), one.onset.timestamp()) for one in during]
        return max(
            conditions,
            key=lambda sign: (_FAILURE_LEVELS.index(sign.failure), -sign.since),
            default=cls("", 0),
        )

    def is_worse_than(self, earlier: "Condition") -> bool:
        """True if the failure is more severe, and began too late to be part of the same change."""
        is_worse = _FAILURE_LEVELS.index(self.failure) > _FAILURE_LEVELS.index(earlier.failure)
        return is_worse and self.since > earlier.since + _RATE_LAG_SECONDS


def _failure_of(sign: Evidence) -> str:
    if sign.kind in ("alive", "restarts") or sign.movement == "vanished":
        return "down"
    return "errors" if sign.kind in ("errors", "success") and abs(sign.sigmas) >= _MIN_SIGMAS else ""


@dataclass(frozen=True)
class IncidentState:
    """What a message announced about an incident. It is stored, to detect changes later."""

    cause: str | None
    likely: bool
    status: NotifiedStatus
    condition: Condition | None = None  # of the cause

    @classmethod
    def of(cls, report: Report, status: NotifiedStatus) -> Self:
        if (cause := report.top_cause) is None:
            return cls(None, False, status)
        is_likely = certainty(cause.confidence) == "likely"
        return cls(cause.entity, is_likely, status, Condition.of(cause, report.ended))


def event_between(previous: IncidentState | None, now: IncidentState) -> Event | None:
    has_left = previous is not None and previous.status in ("merged", "moved")
    if now.status == "merged" or now.status == "moved":
        return now.status if previous and not has_left else None
    if previous is None:
        return "answered"
    if now.cause != previous.cause or has_left:
        return "revised"
    if now.status != "open":
        return None if now.status == "ending" or now.status == previous.status else now.status
    if previous.status != "open":  # also "ending": that message said that the alerts had resolved
        return "reopened"
    if now.condition and previous.condition and now.condition.is_worse_than(previous.condition):
        return "worsened"
    return "doubted" if previous.likely and not now.likely else None
