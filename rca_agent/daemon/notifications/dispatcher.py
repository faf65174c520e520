"""Runs the queue's `notify` and `end` tasks: it hands incidents that have changed to the notifier."""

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

_BATCH_SIZE = 20  # tasks in a row; then waiting analyses get their turn


@dataclass(frozen=True)
class Dispatcher:
    store: Store
    notifier: Notifier
    settings: IncidentSettings
    clock: Callable[[], float]

    def run_due(self) -> bool:
        """Returns whether more tasks may be due."""
        more_ends = self.store.queue.run_due("end", self._confirm_end, _BATCH_SIZE)
        return self.store.queue.run_due("notify", self._notify, _BATCH_SIZE) or more_ends

    def _confirm_end(self, incident: int) -> float | None:
        """Lets the end of a resolved incident be announced. Returns a delay if it may be flapping."""
        with self.store.database.write() as db:
            if related.may_be_flapping(db, incident):
                return self.settings.revise_interval
            if not work.is_waiting(db, "end", incident):  # otherwise it has flapped in the meantime
                work.cancel(db, "end", incident)
                work.request(db, "notify", incident)
        return None

    def _notify(self, id: int) -> float | None:
        """Returns the seconds after which to try again, if it is too early to notify."""
        database = self.store.database
        with database.read() as db:  # one snapshot, so that the alerts are those of the answer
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
            status: NotifiedStatus = "ending" if work.is_pending(db, "end", id) else incident.status
            whole = partial(read_incident, db, row, whole=True)
            alerts = partial(_answered_alerts, incident, whole)
            self.notifier.notify(incident, status if row["id"] == id else "merged", str(id), alerts)
        return None


def _answered_alerts(incident: Incident, whole: Callable[[], Incident]) -> list[Alert]:
    alerts = whole().alerts if incident.alert_count > len(incident.alerts) else incident.alerts
    return [alert for alert in alerts if alert.verdict]
