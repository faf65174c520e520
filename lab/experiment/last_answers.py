"""Tracks each fault's last answer, which is that of its first alert's incident, and the data at its end."""

from dataclasses import dataclass, field

from connectors.protocol import Batch
from connectors.replay import between
from lab.experiment.recording import LabCase
from rca_agent.daemon.incident import Alert
from rca_agent.daemon.service import Service
from rca_agent.report.model import Report


@dataclass
class LastAnswers:
    """`update` must be called at every tick of a replay, since a later fault may reopen the incident."""

    service: Service
    found: dict[LabCase, Report | None] = field(default_factory=dict)
    rows: dict[LabCase, Batch] = field(default_factory=dict)  # up to the fault's end or a later alert
    _awaiting_rows: dict[LabCase, float] = field(default_factory=dict)
    _awaiting_answer: dict[LabCase, Alert] = field(default_factory=dict)

    def follow(self, case: LabCase, alert: Alert) -> None:
        self._awaiting_answer[case] = alert
        self._awaiting_rows[case] = max(case.end, self.service.clock())
        self.update()

    def update(self) -> None:
        self._keep_rows()
        self._keep_answers()

    def _keep_rows(self) -> None:
        """Take the rows from the daemon's window, since fetching them could change its answers."""
        for case, end in list(self._awaiting_rows.items()):
            self.rows[case] = between(self.service.window.batch, 0, end)
            if (self.service.window.end or 0) >= end:
                del self._awaiting_rows[case]

    def _keep_answers(self) -> None:
        store, quiet = self.service.store, self.service.config.daemon.incidents.revise_interval
        for case, alert in list(self._awaiting_answer.items()):
            id = store.incident_of(alert.fingerprint, at=alert.starts_at.timestamp())
            incident = store.incident(id, whole=False) if id else None
            self.found[case] = incident.report if incident else None
            if (
                incident
                and incident.closed_at
                and self.service.clock() >= incident.closed_at.timestamp() + quiet
            ):
                del self._awaiting_answer[case]
