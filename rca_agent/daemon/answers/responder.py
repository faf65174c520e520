"""Works off the queue of analyses: first answers, revisions, and retries."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from sqlite3 import Connection

from connectors.errors import InputError, SourceError
from rca_agent.daemon.answers.alert_analysis import AlertAnalysis
from rca_agent.daemon.answers.answer import Answer
from rca_agent.daemon.answers.investigation import Investigation
from rca_agent.daemon.answers.provisional import provisional_answer, without_provisional
from rca_agent.daemon.errors import Crashed
from rca_agent.daemon.health.jobs import explain
from rca_agent.daemon.health.logs import log
from rca_agent.daemon.incident import Inquiry, utc
from rca_agent.daemon.outages import Finding
from rca_agent.daemon.store import queue
from rca_agent.daemon.store.database import Database
from rca_agent.daemon.store.regroup import regroup
from rca_agent.daemon.store.rows import read_inquiry
from rca_agent.report.model import Report, blamed

_RETRY_SECONDS, _FILLING_SECONDS = 10, 2
_MOST_CRASHES = 3  # by then the alert itself is the likely reason
_STILL_TELLING = 300  # data that ends this long before an alert may already show its fault
_LATE_DATA_SECONDS = 3600  # how long it is waited for
_MOST_PEERS = 5  # that are asked again when one of them changes its answer
_MOST_ASKED_APART = 10  # entities that leave a storm with each of its answers
_BUSY = 100  # with so many waiting, an answer's inputs are not kept
_NO_SOURCE = "The source of metrics does not answer. The alert will be analysed once it does."
_FAILED = "The analysis failed. The incident's page says why."
_FILLING = "The daemon has just started. The alert will be analysed once it has read enough history."
_PLACEHOLDERS = [[_NO_SOURCE], [_FAILED], [_FILLING]]


@dataclass(frozen=True)
class Responder:
    investigation: Investigation
    refresh: Callable[[], None]
    reported: Callable[[], object]  # called after answers are stored
    clock: Callable[[], float]

    @property
    def _database(self) -> Database:
        return self.investigation.store.database

    def respond(self, inquiry: Inquiry) -> None:
        """Whatever happens, the inquiry leaves the head of the queue. Errors are stored, and raised."""
        has_placeholder = inquiry.report is not None and inquiry.report.notes in _PLACEHOLDERS
        unanswered = replace(inquiry, report=None) if has_placeholder else inquiry
        try:
            if not self._answer_while_filling(unanswered):
                self._answer(without_provisional(unanswered))
        except Exception as error:
            self._after_failure(inquiry, error)
            raise

    def _after_failure(self, inquiry: Inquiry, error: Exception) -> None:
        soon = self.clock() + min(_RETRY_SECONDS, self.investigation.config.daemon.refresh_interval)
        due: float | None
        with self._database.write() as db:
            if isinstance(error, SourceError):
                due, reason = soon, f"{error} The analysis runs once the source answers."
            elif isinstance(error, Crashed) and queue.count_crash(db, inquiry.id) < _MOST_CRASHES:
                due, reason = soon, f"{error} The analysis runs again shortly."
            else:
                due = self._next_look(inquiry, self.clock(), complete=not isinstance(error, InputError))
                reason = explain(error)
            queue.reschedule(db, inquiry, due, inquiry.settled, reason)
            note = _NO_SOURCE if isinstance(error, SourceError) else _FAILED
            self._add_placeholder(db, inquiry, note, given_up=due is None)

    def _add_placeholder(self, db: Connection, inquiry: Inquiry, note: str, given_up: bool) -> None:
        """Without a report nobody is told of the alert. A short failure is not worth a message, though."""
        settings, now = self.investigation.config.daemon.incidents, self.clock()
        overdue = now >= inquiry.opened_at.timestamp() + 1.5 * settings.revise_interval
        if (given_up or overdue) and not (inquiry.report or read_inquiry(db, inquiry.id).report):
            queue.add_report(db, inquiry.id, Report("cause_unknown", utc(now), notes=[note]), Finding(), now)
            regroup(db, [inquiry.id], settings.group_within, now)

    def _answer_while_filling(self, inquiry: Inquiry) -> bool:
        """False if the window is full, or nobody is filling it."""
        with self.investigation.window.filling.newest_rows() as newest:
            if newest is None:
                return False
            if not inquiry.report and (
                early := provisional_answer(self.investigation, newest, inquiry, self.clock())
            ):
                self._keep([early])
        with self._database.write() as db:
            queue.reschedule(db, inquiry, self.clock() + _FILLING_SECONDS, settled=False)
            self._add_placeholder(db, inquiry, _FILLING, given_up=False)
        return True

    def _answer(self, inquiry: Inquiry) -> None:
        try:
            self.refresh()
        except SourceError:
            self._answer_from_memory(inquiry)
            raise
        answers = [self._ask(inquiry)]
        if blamed(inquiry.report) not in (None, blamed(answers[0][1].report)):
            # If the others change their minds too, that is one correction and no split.
            answers += map(self._ask, queue.peers(self._database, inquiry, _MOST_PEERS))
        self._keep(answers)

    def _ask(self, inquiry: Inquiry) -> tuple[AlertAnalysis, Answer]:
        analysis = AlertAnalysis(self.investigation, inquiry, self.clock())
        return analysis, analysis.answer()

    def _answer_from_memory(self, inquiry: Inquiry) -> None:
        """The fault may have taken the source down too. What was read until then may be enough."""
        end = self.investigation.window.end
        if inquiry.report or end is None or end < inquiry.alert.starts_at.timestamp() - _STILL_TELLING:
            return
        analysis = AlertAnalysis(self.investigation, inquiry, self.clock(), ask_source=False)
        with suppress(InputError):
            answer = analysis.answer()
            if answer.report.top_cause:
                note = "The source did not answer, so this rests on what was read before. It will be revised."
                self._keep([(analysis, replace(answer, complete=False).noting(note))])

    def _keep(self, answers: Sequence[tuple[AlertAnalysis, Answer]]) -> None:
        now, within = self.clock(), self.investigation.config.daemon.incidents.group_within
        prepared = [
            (one, answer, one.finding(answer), self._unexplained(one, answer)) for one, answer in answers
        ]
        fresh = [(one.inquiry.id, answer) for one, answer in answers if answer.report != one.inquiry.report]
        with self._database.write() as db:
            for analysis, answer, finding, unexplained in prepared:
                inquiry, report = analysis.inquiry, answer.report
                if report != inquiry.report:
                    queue.add_report(db, inquiry.id, report, finding, now)
                due = self._next_look(inquiry, analysis.at, answer.complete)
                queue.reschedule(db, inquiry, due, settled=answer.complete and report.top_cause is not None)
                queue.ask_apart(db, inquiry.id, unexplained, now)
            incidents = regroup(db, [analysis.inquiry.id for analysis, _ in answers], within, now)
            busy = queue.waiting(db) > _BUSY
        self.reported()  # before the inputs, since the message is urgent
        for id, answer in fresh:
            report = answer.report
            log("analysed", incident=incidents[id], verdict=report.verdict, cause=blamed(report))
            if not busy and (inputs := answer.packed_inputs()):
                queue.add_inputs(self._database, id, report, inputs)

    def _unexplained(self, analysis: AlertAnalysis, answer: Answer) -> list[str]:
        """Of the entities in a storm, those that its answer does not account for; the abnormal ones first."""
        if analysis.inquiry.alert_count == 1:
            return []
        report, finding = answer.report, analysis.finding(answer)
        abnormal = {one.entity for one in report.causes} | {one.entity for one in report.affected}
        abnormal |= {one.evidence.entity for one in report.unrelated}
        names = [
            name
            for name in queue.other_subjects(self._database, analysis.inquiry.id)
            if analysis.is_measured(name) and not finding.explains(name)
        ]
        return sorted(names, key=lambda name: name not in abnormal)[:_MOST_ASKED_APART]

    def _next_look(self, inquiry: Inquiry, asked_at: float, complete: bool) -> float | None:
        settings, now = self.investigation.config.daemon.incidents, self.clock()
        goes_on = inquiry.open and asked_at < inquiry.alert.starts_at.timestamp() + settings.revise_for
        age = now - inquiry.opened_at.timestamp()
        if goes_on or (not complete and age < _LATE_DATA_SECONDS):
            only_agrees = inquiry.settled and not inquiry.leads
            return now + max(settings.revise_interval, age if only_agrees else age / 4)
        return None
