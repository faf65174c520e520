"""What the daemon makes of an analysis from its knowledge of alerts. A case keeps it, for its replay."""

from dataclasses import dataclass, field, replace

from rca_agent.report.model import Report, Unrelated, blamed
from rca_agent.report.series_rows import evidence_on


@dataclass(frozen=True)
class Adjustment:
    cause: str | None = None  # that the analysis named; a report that names another is left as it is
    notes: tuple[str, ...] = ()
    unknown: bool = False  # the alert's cause is not known, and the first note says why
    apart: dict[str, int] = field(default_factory=dict)  # the causes of other incidents, with their ids
    confidence: float = 0.0  # that an earlier answer had in the cause, and that this one keeps

    def applied(self, report: Report) -> Report:
        if blamed(report) != self.cause:
            return report
        if (first := report.top_cause) and first.confidence < self.confidence:
            report = replace(report, causes=[replace(first, confidence=self.confidence), *report.causes[1:]])
        report = _without_cause(report) if self.unknown else self._without_victims(report)
        return replace(report, notes=[*(one for one in self.notes if one not in report.notes), *report.notes])

    def _without_victims(self, report: Report) -> Report:
        apart = [
            Unrelated(one, f"it has a fault of its own, in incident {self.apart[one.entity]}")
            for one in report.affected
            if one.entity in self.apart
        ]
        affected = [one for one in report.affected if one.entity not in self.apart]
        return replace(report, affected=affected, unrelated=[*apart, *report.unrelated])


def _without_cause(report: Report) -> Report:
    if not report.causes:
        return replace(report, verdict="cause_unknown")
    symptom = evidence_on(report, report.target)
    return replace(
        report,
        verdict="cause_unknown",
        onset=None,
        ended=None,
        causes=[],
        affected=[],
        unrelated=[],
        observed=[symptom] if symptom else [],
        charts={name: chart for name, chart in report.charts.items() if name == report.target},
    )
