"""Puts an incident's alerts to the model. An answer is kept only for the alerts that it explains."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from connectors.context import Fault
from connectors.errors import InputError
from connectors.protocol import Batch
from rca_agent.daemon.answers.analyzer import AnalysisRequest
from rca_agent.daemon.answers.investigation import Investigation, Lookups, with_ruled_out
from rca_agent.daemon.answers.subjects import Subjects
from rca_agent.daemon.cases.inputs import pack_inputs
from rca_agent.daemon.incident import Finding, IncidentState, StoredAlert, cause_and_victims, utc
from rca_agent.report import sentences, words
from rca_agent.report.model import Report, blamed

MAX_ALERTS = 32  # alerts in one request; each costs a query
_MOST_QUESTIONS = 4  # then other incidents have their turn
_FRESH_ROWS, _FRESH_SECONDS = 2, 20.0  # data that is older than both is late
_NOT_FOUND = "The series behind this alert was not found"

Members = Sequence[StoredAlert]


@dataclass(frozen=True)
class IncidentAnalysis:
    work: Investigation
    state: IncidentState
    now: float
    lookups: Lookups | None = field(default_factory=dict)  # None: the source is not to be asked

    def findings(self) -> list[Finding]:
        """The answer to as many alerts as one explains, and then to those of the others that had one.

        Alerts outlast their faults, so an alert's cause is replaced only by another cause.
        """
        findings, rest = [], self.state.members
        explained = {one.id for one in rest if one.explained}
        for _ in range(_MOST_QUESTIONS):
            found = self.ask(rest)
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
        """The answer as of `at`, after the alerts have `ended`, if it is still about their fault."""
        old = self.state.report
        assert old
        found = self.ask(self.state.members, at)
        is_later = found.report.onset is not None and found.report.onset.timestamp() > ended
        if is_later or blamed(old) not in (None, blamed(found.report)) or not found.report.charts:
            return []
        return [replace(found, basis="full")]

    def ask(self, members: Members, at: float | None = None) -> Finding:
        """Asks again about fewer until the answer explains all, so that no other fault has a say in it."""
        moment = at or self._moment(members)
        try:
            request = self._question(members, moment)
        except InputError:
            if moment > self.now - self.work.window.span:
                raise
            began = words.stamp(members[0].alert.starts_at)
            return _unknown(
                members, moment, f"The source has no samples from when this alert began, {began}."
            )
        subjects = Subjects(request.batch, self.work.scope)
        series = {one.id: name for one, name in zip(members, request.series, strict=True) if name}
        if not series:
            return self._by_labels(members, request, subjects)
        asked = set(series.values())
        found = self._analyze(request)
        if found.report.top_cause is None and len(asked) > 1:  # which may be said only of the target
            any_target = self._analyze(_about_all(request))
            found = any_target if _explained(any_target.report) & asked else found
        report, entities = found.report, {id: subjects.of_series(name) for id, name in series.items()}
        if report.top_cause is None:
            return replace(found, alerts=entities)
        if (explained := _explained(report) & asked or {request.target or ""}) != asked:
            return self.ask([one for one in members if series.get(one.id) in explained], at)
        named = {one.id: subjects.of_alert(one.alert) for one in members if one.id not in series}
        victims = cause_and_victims(report)
        return replace(found, alerts=entities | {id: name for id, name in named.items() if name in victims})

    def _by_labels(self, members: Members, request: AnalysisRequest, subjects: Subjects) -> Finding:
        """It is the answer to "what broke?" within the first one's labels, and may not concern the alert."""
        first = members[0].alert
        if lacking := subjects.lacking(first):
            unseen = [one for one in members if subjects.lacking(one.alert)]
            return _unknown(unseen, request.at, f"{_NOT_FOUND}, and the data has no {lacking}.")
        alike = [one for one in members if subjects.place(one.alert) == subjects.place(first)]
        found, entity = self._analyze(request), subjects.of_alert(first)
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

    def _moment(self, members: Members) -> float:
        """While they surely fired, and soon after the last began, however late the analysis runs."""
        longest = self.work.config.daemon.incidents.revise_for
        if starts := [one.alert.starts_at.timestamp() for one in members if one.is_firing]:
            answered = self.state.report.at.timestamp() if self.state.report and self._found else 0
            return min(self.now, max(max(starts) + longest, answered))
        spans = [
            (one.alert.starts_at.timestamp(), (one.alert.ends_at or utc(0)).timestamp()) for one in members
        ]
        return min(self.now, max(start + min((end - start) / 2, longest) for start, end in spans))

    @cached_property
    def _found(self) -> Fault | None:
        """By the last answer, which was nearer to the onset. The model weighs it against the newer rows."""
        report = self.state.report
        if report and report.top_cause and report.onset and self.state.basis != "provisional":
            return Fault(report.onset.timestamp(), report.top_cause.entity)
        return None

    def _question(self, members: Members, at: float) -> AnalysisRequest:
        alerts = [one.alert for one in members]
        work = replace(self.work, is_urgent=self.state.report is None or self.lookups is None)
        request = work.request_for_alerts(alerts, at, self._found, self.lookups)
        return with_ruled_out(request, self.state.ruled_out)

    def _analyze(self, request: AnalysisRequest) -> Finding:
        report, asked, graph = self.work.answer_with_inputs(request)
        fresh = max(_FRESH_ROWS * (self.work.window.step or 0), _FRESH_SECONDS)
        is_current = asked is not request or report.data_age <= fresh  # longer steps end earlier
        settings, leads = self.work.config.analysis, self.work.leads.names
        inputs = partial(pack_inputs, asked.batch, asked.target, asked.at, graph, settings, leads)
        is_full = is_current and report.verdict != "insufficient_data"
        return Finding(report, {}, "full" if is_full else "partial", inputs)


def with_note(finding: Finding, note: str) -> Finding:
    return replace(finding, report=replace(finding.report, notes=[note, *finding.report.notes]))


def _explained(report: Report) -> set[str]:
    return set(report.top_cause.explains) if report.top_cause else set()


def _about_all(request: AnalysisRequest) -> AnalysisRequest:
    """With no series as the target, and all as symptoms."""
    batch, symptoms = request.batch, tuple(dict.fromkeys(filter(None, request.series)))
    context = replace(batch.context, symptoms=symptoms, scope={})
    return replace(request, batch=Batch(batch.frame, context), target=None, in_window=None)


def _unknown(members: Members, at: float, reason: str, elsewhere: Report | None = None) -> Finding:
    if elsewhere and elsewhere.top_cause:
        name = words.name(elsewhere.top_cause.entity)
        reason += f" Apart from this alert, {name} is abnormal: {sentences.account(elsewhere)}."
    return Finding(Report("cause_unknown", utc(at), notes=[reason]), {one.id: "" for one in members}, "full")
