"""Which event an incident has had, given what a receiver was told last."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from rca_agent.daemon.incident import NotifiedStatus
from rca_agent.report.model import Cause, Evidence, Report
from rca_agent.report.sentences import certainty

Event = Literal[
    "answered", "revised", "worsened", "doubted", "merged", "moved", "reopened", "resolved", "expired"
]

_RATE_LAG = 40  # seconds by which a rate over a minute may show a step late
_CLEAR_SIGMAS = 6  # a cause's evidence also lists moves that may be noise
_FAILURES = ("", "errors", "down")  # the mildest first: only slow or strained


@dataclass(frozen=True)
class Condition:
    """The worst that a cause shows, and when that began."""

    failure: str
    since: float

    @classmethod
    def of(cls, cause: Cause, ended: datetime | None) -> Self:
        """What began after the fault had `ended` is another fault."""
        during = [one for one in cause.evidence if ended is None or one.onset <= ended]
        signs = [cls(_failure_of(one), one.onset.timestamp()) for one in during]
        return max(signs, key=lambda sign: (_FAILURES.index(sign.failure), -sign.since), default=cls("", 0))

    def is_worse_than(self, earlier: "Condition") -> bool:
        """And so much later that it is not just another sign of the same moment."""
        graver = _FAILURES.index(self.failure) > _FAILURES.index(earlier.failure)
        return graver and self.since > earlier.since + _RATE_LAG


def _failure_of(sign: Evidence) -> str:
    if sign.kind in ("alive", "restarts") or sign.movement == "vanished":
        return "down"
    return "errors" if sign.kind in ("errors", "success") and abs(sign.sigmas) >= _CLEAR_SIGMAS else ""


@dataclass(frozen=True)
class IncidentState:
    """What a message said of an incident. It is stored, to tell later what has changed."""

    cause: str | None
    likely: bool
    standing: NotifiedStatus
    condition: Condition | None = None  # of the cause

    @classmethod
    def of(cls, report: Report, standing: NotifiedStatus) -> Self:
        if (cause := report.top_cause) is None:
            return cls(None, False, standing)
        is_likely = certainty(cause.confidence) == "likely"
        return cls(cause.entity, is_likely, standing, Condition.of(cause, report.ended))


def event_between(told: IncidentState | None, now: IncidentState) -> Event | None:
    gone = told is not None and told.standing in ("merged", "moved")
    if now.standing == "merged" or now.standing == "moved":
        return now.standing if told and not gone else None
    if told is None:
        return "answered"
    if now.cause != told.cause or gone:
        return "revised"
    if now.standing != "open":
        return None if now.standing == "ending" or now.standing == told.standing else now.standing
    if told.standing != "open":  # a message during the wait for its end has said that its alerts resolved
        return "reopened"
    if now.condition and told.condition and now.condition.is_worse_than(told.condition):
        return "worsened"
    return "doubted" if told.likely and not now.likely else None
