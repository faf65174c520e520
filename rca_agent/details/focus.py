"""Selects the suspects whose details are read, and the time ranges to compare."""

from collections.abc import Iterable
from dataclasses import dataclass

from connectors.names import parse_series
from rca_agent.report.details import Move, Span
from rca_agent.report.model import Cause, Evidence, Report
from rca_agent.report.series_rows import chain, evidence_on

LEAD_SECONDS = 30  # metrics show a fault later than logs and traces do
BASELINE_SECONDS = 900
_MIN_BASELINE_SECONDS = 300
_MAX_INCIDENT_SECONDS = 3600
_WITHOUT_ONSET_SECONDS = 300
_MIN_CONFIDENCE = 0.1


@dataclass(frozen=True)
class Suspect:
    entity: str
    series: str
    evidence: list[Evidence]
    callers: tuple[str, ...] = ()  # those that the report shows


@dataclass(frozen=True)
class Focus:
    report: Report
    suspects: list[Suspect]
    baseline: Span
    onset: float
    end: float

    @property
    def incident(self) -> Span:
        return self.onset - LEAD_SECONDS, self.end

    @property
    def series_by_suspect(self) -> dict[str, str]:
        return {one.entity: one.series for one in self.suspects}

    def move(self, evidence: Evidence) -> Move | None:
        """Describes the evidence for further queries. Returns None if its series is not from a server."""
        chart = self.report.charts.get(evidence.series)
        if chart is None or chart.origin is None:
            return None
        onset = evidence.onset.timestamp()
        return Move(evidence.entity, evidence.series, evidence.movement, onset, chart.origin)


def suspects_of(report: Report, limit: int) -> list[Suspect]:
    """Returns the top suspects or, if no cause is known, the target's own entity."""
    if first := report.top_cause:
        others = [one for one in report.causes[1:] if one.independent or one.confidence >= _MIN_CONFIDENCE]
        return [
            Suspect(one.entity, one.series, _evidence(report, one), _callers(report, one))
            for one in [first, *others][:limit]
        ]
    symptom = evidence_on(report, report.target)
    if report.target in report.charts and (symptom or report.verdict == "cause_unknown"):
        return [Suspect(report.charts[report.target].entity, report.target, [symptom] if symptom else [])]
    return []


def focus_on(report: Report, limit: int, past_incidents: Iterable[Span] = ()) -> Focus:
    suspects, at = suspects_of(report, limit), report.at.timestamp()
    onsets = [one.onset.timestamp() for suspect in suspects[:1] for one in suspect.evidence]
    onset = report.onset.timestamp() if report.onset else min(onsets, default=at - _WITHOUT_ONSET_SECONDS)
    end = min(report.ended.timestamp() if report.ended else at, onset + _MAX_INCIDENT_SECONDS)
    return Focus(report, suspects, _baseline(onset, past_incidents), onset, end)


def _evidence(report: Report, cause: Cause) -> list[Evidence]:
    """Returns the cause's evidence, including its series that are only steps of a path."""
    own = [*cause.evidence, *(one for one in report.observed if one.entity == cause.entity)]
    return list({one.series: one for one in own}.values())


def _callers(report: Report, cause: Cause) -> tuple[str, ...]:
    """Returns the next entity on the cause's path, and the clients of its anomalous calls."""
    onward = [step.entity for step in chain(report, cause) if step.entity != cause.entity]
    clients = (parse_series(one.series)[1].get("client") for one in cause.evidence)
    return tuple(dict.fromkeys([*onward[:1], *filter(None, clients)]))


def _baseline(onset: float, past_incidents: Iterable[Span]) -> Span:
    """Picks a range before the onset that avoids past incidents, whose errors would look normal."""
    end = onset - LEAD_SECONDS
    for began, ended in sorted(past_incidents, reverse=True):
        if began >= end or ended <= end - BASELINE_SECONDS:
            continue
        if ended <= end - _MIN_BASELINE_SECONDS:
            return ended, end
        end = began - LEAD_SECONDS
    return end - BASELINE_SECONDS, end
