"""Analyses an incident's alerts. Each answer is kept only for the alerts that it explains."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from connectors.context import Fault
from connectors.errors import InputError
from connectors.protocol import Batch
from rca_agent.daemon.answers.analyzer import AnalysisRequest
from rca_agent.daemon.answers.investigation import Investigation, Lookups, with_ruled_out
from rca_agent.daemon.answers.subjects import Subjects
from rca_agent.daemon.follow_up.cases.inputs import pack_inputs
from rca_agent.daemon.incident import Finding, IncidentState, StoredAlert, cause_and_victims, utc
from rca_agent.report import sentences, words
from rca_agent.report.model import Report, blamed

MAX_ALERTS = 32  # alerts in one request; each costs a query
_MAX_FINDINGS = 4  # after so many, other incidents get their turn
_FRESH_ROWS, _FRESH_SECONDS = 2, 20.0  # data that is older than both is late
_NOT_FOUND = "The series behind this alert was not found"

Members = Sequence[StoredAlert]


@dataclass(frozen=True)
class IncidentAnalysis:
    investigation: Investigation
    state: IncidentState
    now: float
    lookups: Lookups | None = field(default_factory=dict)  # None if the source is not to be queried

    def findings(self) -> list[Finding]:
        """One answer for as many alerts as it explains, then others for the rest that had an answer.

        Alerts outlast their faults, so an alert's cause is replaced only by another cause.
        """
        findings, rest = [], self.state.members
        explained = {one.id for one in rest if one.explained}
        for _ in range(_MAX_FINDINGS):
            found = self.analyze(rest)
            rest = [one for one in rest if one.id not in found.alerts and one.answered and one.is_firing]
            if found.report.top_cause is None:
                found = replace(
                    found, alerts={id: of for id, of in found.alerts.items() if id not in explained}
                )
            if found.alerts:
                findings.append(found)
            if not rest:
                break
        return findings

    def recovery(self, ended: float, at: float) -> list[Finding]:
        """The answer as of `at`, after the alerts `ended`, unless it is about another fault by then."""
        old = self.state.report
        assert old
        found = self.analyze(self.state.members, at)
        is_later = found.report.onset is not None and found.report.onset.timestamp() > ended
        if is_later or blamed(old) not in (None, blamed(found.report)) or not found.report.charts:
            return []
        return [replace(found, basis="full")]

    def analyze(self, members: Members, at: float | None = None) -> Finding:
        """Repeats the analysis with fewer alerts until it explains all, so that no other fault sways it."""
        moment = at or self._time_to_analyze(members)
        try:
            request = self._request(members, moment)
        except InputError:
            if moment > self.now - self.investigation.window.span:
                raise
            began = words.stamp(members[0].alert.starts_at)
            return _unknown(
                members, moment, f"The source has no samples from when this alert began, {began}."
            )
        series = {one.id: name for one, name in zip(members, request.series, strict=True) if name}
        outline = self.investigation.outline(request.batch, keep=series.values())
        subjects = Subjects(outline, self.investigation.scope)
        if not series:
            return self._by_labels(members, request, subjects)
        asked = set(series.values())
        found = self._run(request)
        if found.report.top_cause is None and len(asked) > 1:  # that may hold only for the target
            any_target = self._run(_without_target(request))
            found = any_target if _explained(any_target.report) & asked else found
        report, entities = found.report, {id: subjects.of_series(name) for id, name in series.items()}
        if report.top_cause is None:
            return replace(found, alerts=entities)
        if (explained := _explained(report) & asked or {request.target or ""}) != asked:
            return self.analyze([one for one in members if series.get(one.id) in explained], at)
        named = {one.id: subjects.of_alert(one.alert) for one in members if one.id not in series}
        victims = cause_and_victims(report)
        return replace(found, alerts=entities | {id: name for id, name in named.items() if name in victims})

    def _by_labels(self, members: Members, request: AnalysisRequest, subjects: Subjects) -> Finding:
        """For alerts without a series: what is abnormal within the first one's labels, if relevant."""
        first = members[0].alert
        if missing := subjects.missing(first):
            unseen = [one for one in members if subjects.missing(one.alert)]
            return _unknown(unseen, request.at, f"{_NOT_FOUND}, and the data has no {missing}.")
        alike = [one for one in members if subjects.named_by(one.alert) == subjects.named_by(first)]
        found, entity = self._run(request), subjects.of_alert(first)
        victims = cause_and_victims(found.report)
        if victims and entity and entity not in victims:
            reason = f"{_NOT_FOUND}, and nothing that is measured of {words.name(entity)} points to a cause."
            return _unknown(alike, request.at, reason, found.report)
        named = {one.id: subjects.of_alert(one.alert) for one in members}
        alerts = {one.id: entity for one in alike} | {
            id: name for id, name in named.items() if name in victims
        }
        note = f"{_NOT_FOUND}, so this says what is abnormal within its labels."
        return with_note(replace(found, alerts=alerts), note)

    def _time_to_analyze(self, members: Members) -> float:
        """The time to analyse: while the alerts fired, and soon after the last began, however late it is."""
        longest = self.investigation.config.daemon.incidents.revise_for
        if starts := [one.alert.starts_at.timestamp() for one in members if one.is_firing]:
            answered = self.state.report.at.timestamp() if self.state.report and self._earlier_fault else 0
            return min(self.now, max(max(starts) + longest, answered))
        spans = [
            (one.alert.starts_at.timestamp(), (one.alert.ends_at or utc(0)).timestamp()) for one in members
        ]
        return min(self.now, max(start + min((end - start) / 2, longest) for start, end in spans))

    @cached_property
    def _earlier_fault(self) -> Fault | None:
        """What the last answer found, nearer to the onset. The model weighs it against the newer rows."""
        report = self.state.report
        if report and report.top_cause and report.onset and self.state.basis != "provisional":
            return Fault(report.onset.timestamp(), report.top_cause.entity)
        return None

    def _request(self, members: Members, at: float) -> AnalysisRequest:
        alerts = [one.alert for one in members]
        investigation = replace(
            self.investigation, is_urgent=self.state.report is None or self.lookups is None
        )
        request = investigation.request_for_alerts(alerts, at, self._earlier_fault, self.lookups)
        return with_ruled_out(request, self.state.ruled_out)

    def _run(self, request: AnalysisRequest) -> Finding:
        report, asked, graph = self.investigation.answer_with_inputs(request)
        fresh = max(_FRESH_ROWS * (self.investigation.window.step or 0), _FRESH_SECONDS)
        is_current = asked is not request or report.data_age <= fresh  # longer steps end earlier
        settings, leads = self.investigation.config.analysis, self.investigation.leads.names
        inputs = partial(pack_inputs, asked.batch, asked.target, asked.at, graph, settings, leads)
        is_full = is_current and report.verdict != "insufficient_data"
        return Finding(report, {}, "full" if is_full else "partial", inputs)


def with_note(finding: Finding, note: str) -> Finding:
    return replace(finding, report=replace(finding.report, notes=[note, *finding.report.notes]))


def _explained(report: Report) -> set[str]:
    return set(report.top_cause.explains) if report.top_cause else set()


def _without_target(request: AnalysisRequest) -> AnalysisRequest:
    """The request with no target, and with all of its alerts' series as symptoms."""
    batch, symptoms = request.batch, tuple(dict.fromkeys(filter(None, request.series)))
    context = replace(batch.context, symptoms=symptoms, scope={})
    return replace(request, batch=Batch(batch.frame, context), target=None, in_window=None)


def _unknown(members: Members, at: float, reason: str, elsewhere: Report | None = None) -> Finding:
    """A finding without a cause. It mentions the fault that was found `elsewhere`, if any."""
    if elsewhere and elsewhere.top_cause:
        name = words.name(elsewhere.top_cause.entity)
        reason += f" Apart from this alert, {name} is abnormal: {sentences.account(elsewhere)}."
    return Finding(Report("cause_unknown", utc(at), notes=[reason]), {one.id: "" for one in members}, "full")
