"""Which event an incident has had, given what a receiver was told last."""

from dataclasses import dataclass
from typing import Literal, Self

from rca_agent.daemon.incident import NotifiedStatus
from rca_agent.daemon.outages import Condition
from rca_agent.report.model import Report
from rca_agent.report.sentences import certainty

Event = Literal["answered", "revised", "worsened", "doubted", "merged", "reopened", "resolved", "expired"]


@dataclass(frozen=True)
class Stance:
    """What a message said of an incident. It is stored, to tell later what has changed."""

    cause: str | None
    likely: bool
    standing: NotifiedStatus
    condition: Condition | None = None  # of the cause

    @classmethod
    def of(cls, report: Report, standing: NotifiedStatus) -> Self:
        if (cause := report.top_cause) is None:
            return cls(None, False, standing)
        return cls(cause.entity, certainty(cause.confidence) == "likely", standing, Condition.of(cause))


def event_between(told: Stance | None, now: Stance) -> Event | None:
    if now.standing == "merged":
        return "merged" if told and told.standing != "merged" else None
    if told is None:
        return "answered"
    if now.cause != told.cause or told.standing == "merged":
        return "revised"
    if now.condition and told.condition and now.condition.is_worse_than(told.condition):
        return "worsened"
    if told.likely and not now.likely:
        return "doubted"
    if now.standing == "open":
        return "reopened" if told.standing in ("resolved", "expired") else None
    return None if now.standing == "ending" or now.standing == told.standing else now.standing
