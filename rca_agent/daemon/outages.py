"""Which answers tell of the same outage."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from connectors.names import parse_series
from rca_agent.report.model import Cause, Evidence, Report
from rca_agent.report.sentences import certainty

RATE_LAG = 40  # seconds by which a rate over a minute may show a step late

_FAILURES = ("", "errors", "down")  # the mildest first: only slow or strained


@dataclass(frozen=True)
class Condition:
    """The worst that a cause shows, and when that began."""

    failure: str
    since: float

    @classmethod
    def of(cls, cause: Cause) -> Self:
        signs = [cls(_failure_of(one), one.onset.timestamp()) for one in cause.evidence]
        return max(signs, key=lambda sign: (_FAILURES.index(sign.failure), -sign.since), default=cls("", 0))

    def is_worse_than(self, earlier: "Condition") -> bool:
        """And so much later that it is not just another sign of the same moment."""
        graver = _FAILURES.index(self.failure) > _FAILURES.index(earlier.failure)
        return graver and self.since > earlier.since + RATE_LAG


def _failure_of(sign: Evidence) -> str:
    if sign.kind in ("alive", "restarts") or sign.movement == "vanished":
        return "down"
    return "errors" if sign.kind in ("errors", "success") else ""


@dataclass(frozen=True)
class Finding:
    """As much of an answer as it takes to compare it with another."""

    cause: str | None = None
    onset: float = 0.0
    slack: float = 0.0  # two estimates of one onset differ by this much
    confidence: float | None = None
    signs: frozenset[str] = frozenset()  # the cause's abnormal metrics, each with how it moved
    failure: str = ""  # down, or else errors; neither if the cause is only slow or strained
    failing_since: float | None = None
    replicas: frozenset[str] = frozenset()  # of the cause, where some stand out
    recovered: float | None = None  # when the cause was back to usual
    victims: frozenset[str] = frozenset()  # that moved when the cause did
    rivals: frozenset[str] = frozenset()
    about: frozenset[str] = frozenset()  # the entities that the alert names
    arrived_in: str | None = None  # the cause, with `onset`, that is its own if its sender's clock is behind

    @property
    def likely(self) -> bool:
        return self.cause is not None and certainty(self.confidence or 0) == "likely"

    @property
    def condition(self) -> Condition:
        return Condition(self.failure, self.failing_since or self.onset)

    def explains(self, entity: str | None) -> bool:
        return entity is not None and (entity == self.cause or entity in self.victims)

    def is_like(self, other: "Finding") -> bool:
        """Whether two spells of one cause are the same kind of trouble."""
        same_place = self.replicas == other.replicas or bool(self.replicas & other.replicas)
        same_signs = len(self.signs & other.signs) >= len(self.signs ^ other.signs)
        return self.failure == other.failure and same_place and same_signs


def finding_of(report: Report, about: Collection[str], slack: float) -> Finding:
    cause = report.top_cause
    if cause is None or report.onset is None:
        return Finding(about=frozenset(about))
    onset, condition = report.onset.timestamp(), Condition.of(cause)
    moved = [*report.affected, *(one for one in report.evidence if one.series in cause.path)]
    timely = {one.entity for one in moved if abs(one.onset.timestamp() - onset) <= slack}
    apart = {one.entity for one in report.causes if one.independent}
    ends = [one.ended.timestamp() for one in cause.evidence if one.ended]
    return Finding(
        cause=cause.entity,
        onset=onset,
        slack=slack,
        confidence=cause.confidence,
        signs=frozenset(f"{parse_series(one.series)[0]} {one.movement}" for one in cause.evidence),
        failure=condition.failure,
        failing_since=condition.since,
        replicas=frozenset(one.instance for one in cause.evidence if one.instance),
        recovered=max(ends) if ends and len(ends) == len(cause.evidence) else None,
        victims=frozenset(timely - apart - {cause.entity}),
        rivals=frozenset(
            {one.entity for one in report.causes[1:] if one.confidence > cause.confidence / 2} - apart
        ),
        about=frozenset(about),
    )


@dataclass(frozen=True)
class Answered:
    """An inquiry with its finding."""

    id: int
    incident: int
    cluster: str
    rule: tuple[str, str]  # alertname and namespace
    subject: str
    start: float
    end: float | None
    finding: Finding


def outages(answered: Iterable[Answered], within: float) -> list[list[Answered]]:
    """Answers with a cause make the groups. One without may join a group, but never links two."""
    groups: list[list[Answered]] = []
    for one in sorted(answered, key=lambda one: (one.finding.cause is None, one.start, one.id)):
        fitting = [group for group in groups if _belongs(one, group, within)]
        if not fitting:
            groups.append([one])
        elif one.finding.cause:
            for other in fitting[1:]:
                fitting[0] += other
                groups.remove(other)
            fitting[0].append(one)
        else:
            best = max(
                fitting, key=lambda group: (bool(group[0].finding.cause), group[0].incident == one.incident)
            )
            best.append(one)
    return groups


def _belongs(one: Answered, group: Sequence[Answered], within: float) -> bool:
    explained = group[0].finding.cause is not None
    return any(
        together(one, member, within)
        for member in group
        if member.finding.cause or not explained or _same_alert(one, member)
    )


def together(one: Answered, other: Answered, within: float) -> bool:
    if one.cluster and other.cluster and one.cluster != other.cluster:
        return False
    first, second = sorted((one, other), key=lambda each: each.start)
    if one.finding.cause and other.finding.cause:
        return _same_fault(first, second, within)
    pause = second.start - (math.inf if first.end is None else first.end)
    if one.finding.cause is None and other.finding.cause is None:
        if _same_alert(one, other):
            return pause <= within
        return one.rule == other.rule and second.start - first.start <= within
    known, blank = (one, other) if one.finding.cause else (other, one)
    if blank.finding.arrived_in == known.finding.cause:
        return abs(blank.finding.onset - known.finding.onset) <= within
    in_time = known.finding.onset <= blank.start + known.finding.slack
    if _same_alert(one, other):
        return pause <= within and (in_time or (pause >= 0 and not known.finding.likely))
    near = second.start - first.start <= within and (pause <= 0 or blank is first)
    return in_time and near and any(map(known.finding.explains, blank.finding.about))


def _same_fault(first: Answered, second: Answered, within: float) -> bool:
    early, late = first.finding, second.finding
    apart = abs(early.onset - late.onset)
    if early.cause != late.cause:
        # Seen from two alerts, one fault may be blamed on its victim.
        entangled = early.cause in late.victims | late.rivals or late.cause in early.victims | early.rivals
        return entangled and apart <= max(early.slack, late.slack)
    ends = [end for end in (first.end, early.recovered) if end is not None]
    if ends and late.onset > min(ends):  # a relapse, unless it is another kind of trouble
        return early.is_like(late) and second.start - max(ends) <= within
    return apart <= within or (first.end is not None and second.start - first.end <= within)


def _same_alert(one: Answered, other: Answered) -> bool:
    return (one.rule, one.subject) == (other.rule, other.subject)


def lead_of(group: Sequence[Answered], shown: int | None, told: str | None) -> Answered:
    """Whose answer the incident shows. It changes only for a better one, or as its cause gets worse."""
    sure = [one.finding for one in group if one.finding.likely]
    victims = {victim for finding in sure for victim in finding.victims}

    def merit(one: Answered) -> tuple[float, ...]:
        finding = one.finding
        named = finding.cause is not None
        return named, finding.cause not in victims, finding.likely, finding.cause == told, one.id == shown

    candidates = sorted(group, key=lambda one: (one.start, one.id))
    while True:
        lead = max(candidates, key=merit)
        candidates = [
            one
            for one in candidates
            if one.finding.cause == lead.finding.cause
            and one.finding.condition.is_worse_than(lead.finding.condition)
        ]
        if not candidates:
            return lead
