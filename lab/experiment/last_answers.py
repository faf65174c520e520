"""How each fault ended: the last answer of its first alert's incident, and the series at its end."""

from dataclasses import dataclass, field

from connectors.protocol import Batch
from connectors.replay import between
from lab.experiment.recording import LabCase
from rca_agent.daemon.incident import Alert
from rca_agent.daemon.service import Service
from rca_agent.report.model import Report


@dataclass
class LastAnswers:
    """It looks at every tick, since a later fault may open the incident again."""

    service: Service
    found: dict[LabCase, Report | None] = field(default_factory=dict)
    rows: dict[LabCase, Batch] = field(default_factory=dict)  # up to its end, or to an alert after that
    _lasting: dict[LabCase, float] = field(default_factory=dict)
    _awaited: dict[LabCase, Alert] = field(default_factory=dict)

    def follow(self, case: LabCase, alert: Alert) -> None:
        self._awaited[case] = alert
        self._lasting[case] = max(case.end, self.service.clock())
        self.update()

    def update(self) -> None:
        self._keep_rows()
        self._keep_answers()

    def _keep_rows(self) -> None:
        """From what the daemon has fetched anyway, so that looking changes none of its answers."""
        for case, end in list(self._lasting.items()):
            self.rows[case] = between(self.service.window.batch, 0, end)
            if (self.service.window.end or 0) >= end:
                del self._lasting[case]

    def _keep_answers(self) -> None:
        store, quiet = self.service.store, self.service.config.daemon.incidents.revise_interval
        for case, alert in list(self._awaited.items()):
            id = store.incident_of(alert.fingerprint, at=alert.starts_at.timestamp())
            incident = store.incident(id, whole=False) if id else None
            self.found[case] = incident.report if incident else None
            if (
                incident
                and incident.closed_at
                and self.service.clock() >= incident.closed_at.timestamp() + quiet
            ):
                del self._awaited[case]
