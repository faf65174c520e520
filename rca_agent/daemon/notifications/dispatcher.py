"""The queue's work of seeing whether an incident is owed a message."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from rca_agent.config.daemon import IncidentSettings
from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.incident import Alert, Incident, NotifiedStatus
from rca_agent.daemon.notifications.notifier import Notifier
from rca_agent.daemon.store import Store, related, work
from rca_agent.daemon.store.rows import incident_row, read_incident
from rca_agent.report.model import blamed

_BATCH = 20  # then waiting alerts have their turn


@dataclass(frozen=True)
class Dispatcher:
    store: Store
    notifier: Notifier
    settings: IncidentSettings
    clock: Callable[[], float]

    def run_due(self) -> bool:
        """True if more may be due."""
        more_ends = self.store.queue.run_due("end", self._end, _BATCH)
        return self.store.queue.run_due("notify", self._tell, _BATCH) or more_ends

    def _end(self, incident: int) -> float | None:
        with self.store.database.write() as db:
            if related.may_be_flapping(db, incident):
                return self.settings.revise_interval
            if not work.is_waiting(db, "end", incident):  # or it has flapped meanwhile
                work.cancel(db, "end", incident)
                work.request(db, "notify", incident)
        return None

    def _tell(self, id: int) -> float | None:
        """Returns the seconds until there is more to tell."""
        database = self.store.database
        with database.read() as db:  # one view, so that the alerts are those of the answer
            try:
                row = incident_row(db, str(id))
            except NotFound:
                return None
            incident = read_incident(db, row, whole=False, policy=database.policy)
            if incident.report is None:
                return None
            # A fault takes a few samples to show, so an early "not known" is mostly followed by a cause.
            age = self.clock() - incident.alerts[0].starts_at.timestamp()
            if blamed(incident.report) is None and 0 <= age < self.settings.patience:
                return self.settings.patience - age
            standing: NotifiedStatus = "ending" if work.is_pending(db, "end", id) else incident.status
            whole = partial(read_incident, db, row, whole=True)
            alerts = partial(_answered_alerts, incident, whole)
            self.notifier.notify(incident, standing if row["id"] == id else "merged", str(id), alerts)
        return None


def _answered_alerts(incident: Incident, whole: Callable[[], Incident]) -> list[Alert]:
    alerts = whole().alerts if incident.alert_count > len(incident.alerts) else incident.alerts
    return [alert for alert in alerts if alert.verdict]
