"""Runs the queued analyses: first answers, revisions, retries, and a last one that shows the recovery."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from connectors.errors import InputError, SourceError
from rca_agent.daemon.answers.incident_analysis import MAX_ALERTS, IncidentAnalysis, with_note
from rca_agent.daemon.answers.investigation import Investigation
from rca_agent.daemon.errors import Crashed
from rca_agent.daemon.health.jobs import explain
from rca_agent.daemon.health.logs import log
from rca_agent.daemon.incident import Finding, IncidentState, cause_and_victims, utc
from rca_agent.daemon.store import answers, related, work
from rca_agent.daemon.store.answer_writer import AnswerWriter
from rca_agent.daemon.store.database import Database
from rca_agent.daemon.store.rows import read_incident_state
from rca_agent.daemon.store.work import Task
from rca_agent.report.model import Report, blamed
from rca_agent.report.sentences import POSSIBLE

_RETRY_SECONDS, _FILLING_SECONDS = 10, 2
_MAX_CRASHES = 3  # by then the alert itself is the likely reason
_MAX_DATA_LEAD = 300  # seconds; data that ends this long before an alert may already show its fault
_BUSY = 100  # with more incidents waiting, an answer's inputs are not kept
_NO_SOURCE = "The source of metrics does not answer. The alert will be analysed once it does."
_FAILED = "The analysis failed. The incident's page says why."
_FILLING = "The daemon has just started. The alert will be analysed once it has read enough history."
_FROM_MEMORY = "The source did not answer, so this rests on what was read before. It will be revised."


@dataclass(frozen=True)
class Responder:
    investigation: Investigation
    refresh: Callable[[], None]
    notify: Callable[[], object]  # called after answers are stored
    clock: Callable[[], float]

    @property
    def _database(self) -> Database:
        return self.investigation.store.database

    def respond(self, task: Task) -> None:
        """Whatever happens, the task leaves the head of the queue. An error is stored, then raised."""
        state = None
        try:
            state = self._read(task.subject)
            if state is None or (state.status == "expired" and state.basis == "full"):
                self._postpone(task, None)
            elif not self._postpone_while_filling(task, state):
                self._answer(task, state)
        except Exception as error:
            self._after_failure(task, state, error)
            raise

    def _answer(self, task: Task, state: IncidentState) -> None:
        try:
            self.refresh()
        except SourceError:
            self._answer_from_memory(state)
            raise
        analysis = IncidentAnalysis(self.investigation, state, self.clock())
        if state.is_over:
            return self._answer_recovery(task, analysis)
        findings = analysis.findings()
        joint = self._joint_finding(analysis, findings[0]) if findings else None
        if joint:
            return self._store(task, state, [joint[1], *findings[1:]], joint[0])
        return self._store(task, state, findings)

    def _answer_recovery(self, task: Task, analysis: IncidentAnalysis) -> None:
        state, interval = analysis.state, self.investigation.config.daemon.incidents.revise_interval
        ended = max(one.alert.ends_at.timestamp() for one in state.members if one.alert.ends_at)
        if 0 < (left := ended + interval - analysis.now) <= interval:
            return self._postpone(task, left)
        findings = []
        if state.report and state.report.at.timestamp() < (at := min(ended + interval, analysis.now)):
            with suppress(InputError):
                findings = analysis.recovery(ended, at)
        return self._store(task, state, findings)

    def _joint_finding(self, analysis: IncidentAnalysis, finding: Finding) -> tuple[int, Finding] | None:
        """The id of another incident with the same fault, and the answer that explains the alerts of both.

        Seen from two alerts, one fault may be blamed on its victim, or on nothing. The incidents stay
        apart if either one's cause is neither the cause nor a victim in the joint answer.
        """
        state, within = analysis.state, self.investigation.config.daemon.incidents.group_within
        own = [one for one in state.members if one.id in finding.alerts][: MAX_ALERTS // 2]
        since = finding.report.onset if finding.report.top_cause else None
        since = since or min(one.alert.starts_at for one in own)
        with self._database.read() as db:
            id = related.find_overlapping(db, state.incident, finding, since.timestamp(), within)
        other = self._read(id, MAX_ALERTS // 2) if id and state.status == "open" else None
        if other is None:
            return None
        both = sorted([*other.members, *own], key=lambda one: not one.is_firing)
        joint = analysis.analyze(both)
        needed = [*own, *(one for one in other.members if one.explained and one.is_firing)]
        joins = len(joint.alerts) > len(own) and all(one.id in joint.alerts for one in needed)
        ongoing = {blamed(one) for one in (finding.report, other.report) if one and not one.ended} - {None}
        is_one_fault = joint.report.top_cause and ongoing <= cause_and_victims(joint.report)
        return (other.incident, joint) if joins and is_one_fault else None

    def _postpone_while_filling(self, task: Task, state: IncidentState) -> bool:
        """Whether the analysis must wait, because the whole window is still being read."""
        window = self.investigation.window
        window.wait_for_first_read()
        if window.end is not None or not window.is_filling:
            return False
        with self._writer() as writer:
            work.finish(writer.db, task, _FILLING_SECONDS)
            self._add_placeholder(writer, state.incident, _FILLING)
        return True

    def _answer_from_memory(self, state: IncidentState) -> None:
        """The fault may have taken the source down too, and the rows read until then may already show it.

        Those rows cannot prove that nothing is wrong, so the answer is kept only if it names a cause.
        """
        end, began = self.investigation.window.end, state.members[0].alert.starts_at.timestamp()
        if end and end >= began - _MAX_DATA_LEAD and state.basis == "none":
            with suppress(InputError):
                found = IncidentAnalysis(self.investigation, state, self.clock(), lookups=None).analyze(
                    state.members
                )
                if (cause := found.report.top_cause) and cause.confidence >= POSSIBLE:
                    self._store(None, state, [with_note(replace(found, basis="partial"), _FROM_MEMORY)])

    def _store(
        self, task: Task | None, state: IncidentState, findings: Sequence[Finding], other: int | None = None
    ) -> None:
        """Without a `task`, the analysis stays due. The alerts of the `other` incident are answered too."""
        incident, saved = state.incident, []
        if len(findings) == 1 and not other and state.already_has(findings[0]):
            findings = []
        with self._writer() as writer:
            db = writer.db
            if task:
                work.finish(db, task)
            if not db.execute("UPDATE incidents SET error = NULL WHERE id = ?", (incident,)).rowcount:
                return  # it was deleted meanwhile, to keep within the retention
            if findings:
                saved = writer.save(writer.merge(incident, other) if other else incident, findings)
            elif not state.is_over:
                writer.schedule_next_analysis(incident)
            wanted = {id for id, _ in saved if answers.is_shown(db, id) and work.waiting(db) <= _BUSY}
        self.notify()  # before the inputs, since the message is urgent
        for finding, (id, home) in zip(findings, saved, strict=True):
            log("analysed", incident=home, verdict=finding.report.verdict, cause=blamed(finding.report))
            if id in wanted and finding.inputs:
                inputs = finding.inputs()
                with self._database.write() as db:
                    answers.add_inputs(db, id, inputs)

    def _after_failure(self, task: Task, state: IncidentState | None, error: Exception) -> None:
        soon = min(_RETRY_SECONDS, self.investigation.config.daemon.refresh_interval)
        with self._writer() as writer:
            db, reason = writer.db, explain(error)
            if isinstance(error, SourceError):
                reason += " The analysis runs once the source answers."
                work.finish(db, task, soon)
            elif isinstance(error, Crashed) and task.crashes + 1 < _MAX_CRASHES:
                reason += " The analysis runs again shortly."
                work.finish(db, task, soon, crashed=True)
            else:
                work.finish(db, task)
                if state and not state.is_over:
                    writer.schedule_next_analysis(task.subject, complete=not isinstance(error, InputError))
            db.execute("UPDATE incidents SET error = ? WHERE id = ?", (reason, task.subject))
            if state:
                self._add_placeholder(
                    writer, task.subject, _NO_SOURCE if isinstance(error, SourceError) else _FAILED
                )

    def _add_placeholder(self, writer: AnswerWriter, incident: int, note: str) -> None:
        """Stores a report that only has the `note`, since without a report nobody is notified of the alert.

        A short failure is not worth a notification, so it waits for the configured patience.
        """
        state = read_incident_state(writer.db, incident, MAX_ALERTS)
        if state is None or state.report:
            return
        given_up = not work.is_pending(writer.db, "answer", incident)
        waited = writer.now - min(one.arrived_at for one in state.members)
        if given_up or not 0 <= waited < writer.settings.patience:
            report = Report("cause_unknown", utc(writer.now), notes=[note])
            writer.save(incident, [Finding(report, {one.id: "" for one in state.members}, "none")])
            if given_up:
                work.cancel(writer.db, "answer", incident)

    def _read(self, incident: int, most: int = MAX_ALERTS) -> IncidentState | None:
        with self._database.read() as db:
            return read_incident_state(db, incident, most)

    def _postpone(self, task: Task, seconds: float | None) -> None:
        with self._database.write() as db:
            work.finish(db, task, seconds)

    @contextmanager
    def _writer(self) -> Iterator[AnswerWriter]:
        with self._database.write() as db:
            yield AnswerWriter(db, self.investigation.config.daemon.incidents, self.clock())
