"""Works off the queue of analyses: first answers, revisions, and retries."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from connectors.errors import InputError, SourceError
from rca_agent.config.daemon import IncidentSettings
from rca_agent.daemon.alerts.grouping import report_ties
from rca_agent.daemon.answers.investigation import Investigation
from rca_agent.daemon.cases.inputs import remember
from rca_agent.daemon.errors import Crashed
from rca_agent.daemon.health.jobs import explain
from rca_agent.daemon.health.logs import log
from rca_agent.daemon.incident import Incident
from rca_agent.daemon.store import queue
from rca_agent.report.model import Report

_RETRY_SECONDS = 10
_MOST_CRASHES = 3  # by then the incident itself is the likely reason
_STILL_TELLING = 300  # data that ends this long before an alert may already show its fault


def moment_of(incident: Incident, settings: IncidentSettings, now: float) -> float:
    """When to ask: a time at which the alert was surely firing, however late the analysis runs."""
    alert = incident.alerts[0]
    if incident.status == "resolved" and alert.ends_at:
        lasted = (alert.ends_at - alert.starts_at).total_seconds()
        return min(now, alert.starts_at.timestamp() + min(lasted / 2, settings.revise_for))
    return min(now, incident.opened_at.timestamp() + settings.revise_for)


@dataclass(frozen=True)
class Responder:
    investigation: Investigation
    refresh: Callable[[], None]
    reported: Callable[[str], None]  # called with the incident's id after each stored report
    clock: Callable[[], float]

    def respond(self, incident: Incident) -> None:
        """Whatever happens, the incident leaves the head of the queue. Errors are stored, and raised."""
        try:
            self._answer(incident)
        except Exception as error:
            self._after_failure(incident, error)
            raise
        queue.reschedule(self.investigation.store.database, incident, self._next_revision(incident), None)

    def _after_failure(self, incident: Incident, error: Exception) -> None:
        settings, database = self.investigation.config.daemon, self.investigation.store.database
        soon = self.clock() + min(_RETRY_SECONDS, settings.refresh_interval)
        if isinstance(error, SourceError):
            queue.reschedule(database, incident, soon, f"{error} The analysis runs once the source answers.")
        elif isinstance(error, Crashed) and queue.count_crash(database, incident.id) < _MOST_CRASHES:
            queue.reschedule(database, incident, soon, f"{error} The analysis runs again shortly.")
        else:
            queue.reschedule(database, incident, self._next_revision(incident), explain(error))

    def _answer(self, incident: Incident) -> None:
        try:
            self.refresh()
        except SourceError:
            self._answer_from_memory(incident)
            raise
        self._keep(incident, *self._report(incident, ask_source=True))

    def _answer_from_memory(self, incident: Incident) -> None:
        """The fault may have taken the source down too. What was read until then may be enough."""
        end = self.investigation.window.end
        if incident.report or end is None or end < incident.alerts[0].starts_at.timestamp() - _STILL_TELLING:
            return
        with suppress(InputError):
            report, inputs = self._report(incident, ask_source=False)
            if report.top_cause:
                note = "The source did not answer, so this rests on what was read before. It will be revised."
                self._keep(incident, replace(report, notes=[*report.notes, note]), inputs)

    def _report(self, incident: Incident, ask_source: bool) -> tuple[Report, Callable[[], bytes]]:
        at = moment_of(incident, self.investigation.config.daemon.incidents, self.clock())
        question = self.investigation.about_alert(incident.alerts[0], at, ask_source)
        if incident.report and incident.report.onset:
            question = replace(question, began=min(question.began, incident.report.onset.timestamp()))
        report, graph = self.investigation.answer_with_graph(question)
        settings = self.investigation.config.analysis
        return report, lambda: remember(question.batch, question.target, question.at, graph, settings)

    def _keep(self, incident: Incident, report: Report, inputs: Callable[[], bytes]) -> None:
        # Alerts outlast their faults, and "all is well again" must not replace what it was.
        if incident.report and incident.report.top_cause and not report.top_cause:
            return
        ties = report_ties(report, incident.alerts[0].labels)
        queue.add_report(self.investigation.store.database, incident.id, report, ties, self.clock())
        cause = report.top_cause and report.top_cause.entity
        log(
            "analysed",
            incident=incident.id,
            revision=incident.revision + 1,
            verdict=report.verdict,
            cause=cause,
        )
        self.reported(incident.id)
        self.investigation.store.keep_inputs(incident.id, inputs())  # after the message, which is urgent

    def _next_revision(self, incident: Incident) -> float | None:
        settings, now = self.investigation.config.daemon.incidents, self.clock()
        age = now - incident.opened_at.timestamp()
        if incident.status != "open" or age >= settings.revise_for:
            return None
        return now + max(settings.revise_interval, age / 4)
