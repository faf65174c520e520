"""Files alerts under incidents, all of a delivery in the caller's one transaction."""

import json
from collections import Counter
from dataclasses import dataclass
from sqlite3 import Connection, Row

from rca_agent.config.daemon import IncidentSettings
from rca_agent.daemon.alerts.grouping import Labels, Neighbours, alert_ties, severity
from rca_agent.daemon.errors import Overloaded
from rca_agent.daemon.incident import Alert, Delivery, fingerprint_of
from rca_agent.daemon.store.queue import add_ties, waiting


@dataclass(frozen=True)
class Receipt:
    incidents: list[str]
    outcomes: dict[str, int]  # how many alerts were new, repeated, resolved or ignored


def identity(labels: Labels, settings: IncidentSettings) -> str:
    return fingerprint_of({key: value for key, value in labels.items() if key not in settings.replica_labels})


@dataclass(frozen=True)
class Intake:
    db: Connection
    settings: IncidentSettings
    neighbours: Neighbours
    now: float

    def take(self, delivery: Delivery) -> Receipt:
        outcomes: Counter[str] = Counter()
        touched, seen, any_opened = set[int](), set[str](), False
        last_id = self.db.execute("SELECT coalesce(max(id), 0) FROM incidents").fetchone()[0]
        for alert in delivery.alerts:
            if alert.labels.get("alertname") in self.settings.ignore_alerts:
                outcomes["ignored"] += 1
                continue
            key = identity(alert.labels, self.settings)
            incident, outcome = self._file(alert, key, delivery.finder, touched)
            outcomes[outcome] += 1
            seen.add(key)
            touched.add(incident)
            any_opened |= incident > last_id
        if any_opened and waiting(self.db) > self.settings.queue_limit:
            raise Overloaded("too many incidents wait for analysis. Try again, or raise queue_limit.")
        if delivery.finder != "webhook":
            touched |= self._end_all_but(seen, delivery.finder)
        for incident in touched:
            self._settle(incident, delivery)
        return Receipt([str(incident) for incident in sorted(touched)], dict(outcomes))

    def _file(self, alert: Alert, key: str, finder: str, touched: set[int]) -> tuple[int, str]:
        start = alert.starts_at.timestamp()
        end = alert.ends_at.timestamp() if alert.ends_at else None
        # Replicas disagree a little on the start, so any spell of the alert that overlaps is the same.
        stored: Row | None = self.db.execute(
            """SELECT id, incident, starts_at, ends_at FROM alerts
               WHERE identity = :key AND (starts_at = :start
                   OR coalesce(ends_at > :start, 1) AND coalesce(starts_at < :end, 1))
               ORDER BY abs(starts_at - :start) LIMIT 1""",
            {"key": key, "start": start, "end": end},
        ).fetchone()
        if stored is None:
            return self._add(alert, key, finder), "new"
        if stored["ends_at"] is not None:
            # A poll is the present: the alert was only out of sight. A webhook may be a late duplicate.
            if finder != "webhook" or (end is None and self._ended_long_ago(stored)):
                self._end(stored["id"], None)
            return stored["incident"], "repeated"
        if finder == "webhook" and start - stored["starts_at"] > self.settings.group_within:
            # It has started again, so the message of its end was lost.
            self._end(stored["id"], start)
            touched.add(stored["incident"])
            return self._add(alert, key, finder), "new"
        if end is None:
            return stored["incident"], "repeated"
        self._end(stored["id"], end)
        return stored["incident"], "resolved"

    def _ended_long_ago(self, alert: Row) -> bool:
        """Too long for a duplicate. Cut off from Prometheus, Alertmanager resolves alerts that still fire."""
        query = "SELECT coalesce(closed_at, ?) FROM incidents WHERE id = ?"
        ended: float = self.db.execute(query, (alert["ends_at"], alert["incident"])).fetchone()[0]
        return self.now - ended > self.settings.group_within

    def _add(self, alert: Alert, key: str, finder: str) -> int:
        start = alert.starts_at.timestamp()
        brought, sought = alert_ties(alert.labels, self.neighbours)
        incident: int | None = self.db.execute(
            """SELECT min(id) FROM ties JOIN incidents ON id = incident
               WHERE tie IN (SELECT value FROM json_each(?)) AND abs(started_at - ?) <= ?""",
            (json.dumps(list(sought)), start, self.settings.group_within),
        ).fetchone()[0]
        if incident is None:
            incident = self.db.execute(
                """INSERT INTO incidents (started_at, opened_at, heard_at, due_at, severity)
                   VALUES (:start, :now, :now, :now, :severity)""",
                {"start": start, "now": self.now, "severity": severity(alert.labels)},
            ).lastrowid
            assert incident is not None
        else:
            self.db.execute(
                """UPDATE incidents SET severity = min(severity, ?),
                       due_at = min(coalesce(due_at, 9e99), coalesce(analysed_at, ?) + ?)
                   WHERE id = ?""",
                (severity(alert.labels), self.now, self.settings.revise_interval, incident),
            )
        add_ties(self.db, incident, brought)
        self.db.execute(
            "INSERT INTO alerts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                incident, key, alert.fingerprint, severity(alert.labels), start,
                alert.ends_at.timestamp() if alert.ends_at else None, finder,
                " ".join(f"{label}={value}" for label, value in alert.labels.items()).casefold(),
                json.dumps(alert.labels), json.dumps(alert.annotations), alert.expression,
            ),
        )  # fmt: skip
        return incident

    def _end(self, alert: int, time: float | None) -> None:
        self.db.execute("UPDATE alerts SET ends_at = ? WHERE id = ?", (time, alert))

    def _end_all_but(self, seen: set[str], finder: str) -> set[int]:
        query = "SELECT id, incident, identity FROM alerts WHERE ends_at IS NULL AND finder = ?"
        ended = [row for row in self.db.execute(query, (finder,)) if row["identity"] not in seen]
        for row in ended:
            self._end(row["id"], self.now)
        return {row["incident"] for row in ended}

    def _settle(self, incident: int, delivery: Delivery) -> None:
        hiding, firing = self.db.execute(
            """SELECT truncated_group, EXISTS (SELECT 1 FROM alerts WHERE incident = :id AND ends_at IS NULL)
               FROM incidents WHERE id = :id""",
            {"id": incident},
        ).fetchone()
        if delivery.truncated or hiding == delivery.group:
            hiding = delivery.group if delivery.truncated else None
        if firing or hiding is not None:
            self.db.execute(
                """UPDATE incidents SET status = 'open', closed_at = NULL, heard_at = ?, truncated_group = ?
                   WHERE id = ? AND (? OR status != 'resolved')""",
                (self.now, hiding, incident, firing),
            )
        else:
            close(self.db, incident, "resolved", self.now)


def close(db: Connection, incident: int, status: str, now: float) -> None:
    """It takes no more alerts and no more revisions, but still gets a first answer."""
    db.execute(
        """UPDATE incidents SET status = :status, closed_at = :now, truncated_group = NULL,
               due_at = CASE WHEN revision = 0 OR error IS NOT NULL THEN due_at END
           WHERE id = :id AND status != :status""",
        {"id": incident, "status": status, "now": now},
    )
    db.execute("DELETE FROM ties WHERE incident = ?", (incident,))
