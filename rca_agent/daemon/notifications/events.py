"""What counts as news of an incident, given what a receiver was told last."""

from dataclasses import dataclass
from typing import Literal, Self

from rca_agent.daemon.incident import Standing
from rca_agent.evaluation.ruling import blamed
from rca_agent.report.model import Report
from rca_agent.report.story import certainty

Event = Literal["answered", "revised", "doubted", "merged", "reopened", "resolved", "expired"]


@dataclass(frozen=True)
class Stance:
    cause: str | None
    likely: bool
    standing: Standing

    @classmethod
    def of(cls, report: Report, standing: Standing) -> Self:
        likely = report.top_cause is not None and certainty(report.top_cause.confidence) == "likely"
        return cls(blamed(report), likely, standing)


def event_between(told: Stance | None, now: Stance) -> Event | None:
    if now.standing == "merged":
        return "merged" if told and told.standing != "merged" else None
    if told is None:
        return "answered"
    if now.cause != told.cause or told.standing == "merged":
        return "revised"
    if told.likely and not now.likely:
        return "doubted"
    if now.standing == "open":
        return "reopened" if told.standing in ("resolved", "expired") else None
    return None if now.standing == "ending" or now.standing == told.standing else now.standing
