"""Stores incoming alerts, within the caller's transaction.

A row of `alerts` is one firing. It has a row in `copies` for each Prometheus replica that sent it. Labels
only decide in which incident an alert waits for its first answer. After that, its cause decides.
"""

import json
from collections import Counter
from dataclasses import dataclass
from sqlite3 import Row
from typing import Any

from rca_agent.config.daemon import IncidentSettings
from rca_agent.daemon.alerts.grouping import Labels, condition, scope, severity, subject
from rca_agent.daemon.errors import Overloaded
from rca_agent.daemon.incident import Alert, Delivery, fingerprint_of
from rca_agent.daemon.store import work
from rca_agent.daemon.store.lifecycle import Lifecycle


@dataclass(frozen=True)
class Receipt:
    incidents: list[str]
    outcomes: dict[str, int]  # how many alerts were new, repeated, resolved or ignored


def identity(labels: Labels, settings: IncidentSettings) -> str:
    return fingerprint_of({key: value for key, value in labels.items() if key not in settings.replica_labels})


class Intake(Lifecycle):
    def receive(self, delivery: Delivery) -> Receipt:
        outcomes, received = Counter[str](), set[int]()
        last_id = self.db.execute("SELECT coalesce(max(id), 0) FROM incidents").fetchone()[0]
        for alert in delivery.alerts:
            if alert.labels.get("alertname") in self.settings.ignore_alerts:
                outcomes["ignored"] += 1
                continue
            id, outcome = self._store(alert, delivery.finder)
            outcomes[outcome] += 1
            received.add(id)
        if delivery.finder != "webhook":
            received |= self._end_all_but(received, delivery.finder)
        elif not delivery.truncated:  # Alertmanager does not repeat a resolution that it has sent
            query = "SELECT id FROM alerts WHERE truncated_group = ? AND ends_at NOTNULL"
            received |= {row[0] for row in self.db.execute(query, (delivery.group,))}
        incidents = {self._update_alert(id, delivery) for id in received}
        for incident in incidents:
            self.update_status(incident)
        if max(incidents, default=0) > last_id and work.waiting(self.db) > self.settings.queue_limit:
            raise Overloaded("too many alerts wait for analysis. Try again, or raise queue_limit.")
        return Receipt([str(incident) for incident in sorted(incidents)], dict(outcomes))

    def expire(self) -> None:
        """Marks the open alerts as expired that have not been repeated within `expire_after`."""
        silent = self.db.execute(
            """UPDATE alerts SET status = 'expired', truncated_group = NULL
               WHERE status = 'open' AND heard_at < steady() - ? RETURNING incident""",
            (self.settings.expire_after,),
        ).fetchall()
        for incident in {row[0] for row in silent}:
            self.update_status(incident)

    def _store(self, alert: Alert, finder: str) -> tuple[int, str]:
        """Returns the alert's id, and whether it is "new", "repeated" or "resolved"."""
        start, end = alert.starts_at.timestamp(), alert.ends_at.timestamp() if alert.ends_at else None
        stored = self._find_firing(alert, start, end)
        copy = self._find_copy(stored["id"], alert) if stored else None
        since = start - (copy or stored)["claimed_start"] if stored else 0
        if (
            stored
            and stored["ends_at"] is None
            and finder == "webhook"
            and since > self.settings.group_within
            and start != stored["claimed_start"]
        ):
            self._end_silently_resolved(stored, copy, start)
            stored = copy = None
        if stored is None:
            id, outcome = self._add(alert), "new"
        elif self._is_outdated(alert, stored, copy):
            return stored["id"], "repeated"
        else:
            id, outcome = stored["id"], "resolved" if end and stored["ends_at"] is None else "repeated"
        self.db.execute(
            """INSERT INTO copies VALUES (:copy, :alert, :labels, :finder, :start, :end)
               ON CONFLICT (id) DO UPDATE SET finder = iif(:finder = 'webhook', finder, :finder),
                   claimed_start = iif(ends_at ISNULL, max(claimed_start, :start), :start),
                   ends_at = iif(:end ISNULL, NULL, coalesce(ends_at, :end))""",
            {"copy": copy["id"] if copy else None, "alert": id, "labels": json.dumps(alert.labels)}
            | {"finder": finder, "start": start, "end": end and min(end, self.now)},
        )
        return id, outcome

    def _find_firing(self, alert: Alert, start: float, end: float | None) -> Row | None:
        """Finds the stored firing that overlaps this one, as replicas disagree a little on the start."""
        row: Row | None = self.db.execute(
            """SELECT *, :start IN (SELECT claimed_start FROM copies WHERE alert = alerts.id)
                   OR :start = claimed_start AS exact
               FROM alerts WHERE identity = :key AND (exact OR CASE WHEN ends_at IS NULL
                   THEN claimed_start < coalesce(:end, max(:start, :now) + :within)
                   ELSE claimed_start < coalesce(:end, max(:start, :now))
                       AND :start < claimed_start + ends_at - starts_at END)
               ORDER BY exact DESC, abs(claimed_start - :start) LIMIT 1""",
            {"key": identity(alert.labels, self.settings), "start": start, "end": end}
            | {"now": self.now, "within": self.settings.group_within},
        ).fetchone()
        return row

    def _find_copy(self, id: int, alert: Alert) -> Row | None:
        copies = self.db.execute("SELECT * FROM copies WHERE alert = ?", (id,)).fetchall()
        return next((one for one in copies if json.loads(one["labels"]) == alert.labels), None)

    def _is_outdated(self, alert: Alert, stored: Row, copy: Row | None) -> bool:
        """True for a late message, as from a second Alertmanager, about a firing that has been superseded."""
        start = alert.starts_at.timestamp()
        if copy is None:
            return False
        if alert.ends_at:
            return bool(start < copy["claimed_start"] and alert.ends_at.timestamp() <= copy["claimed_start"])
        query = "SELECT id FROM alerts WHERE identity = ? AND claimed_start > ? AND id > ?"
        later = self.db.execute(query, (stored["identity"], start, stored["id"])).fetchall()
        return any(self._find_copy(row["id"], alert) for row in later)

    def _end_silently_resolved(self, stored: Row, copy: Row | None, start: float) -> None:
        """Ends the old firing of an alert that fires anew: the message that it had resolved was lost.

        The copies of other replicas stay as they are, unless the alert has expired.
        """
        self.db.execute(
            """UPDATE copies SET ends_at = min(:start, :now - (steady() - :received))
               WHERE alert = :id AND ends_at ISNULL AND (id = :copy OR :status = 'expired')""",
            {"id": stored["id"], "copy": copy["id"] if copy else None, "status": stored["status"]}
            | {"start": start, "now": self.now, "received": stored["heard_at"]},
        )
        self.update_status(self._update_alert(stored["id"], Delivery([])))

    def _add(self, alert: Alert) -> int:
        labels, stable_labels = alert.labels, condition(alert.labels)
        cluster, namespace = labels.get("cluster", ""), scope(labels).get("namespace", "")
        words = [
            *(f"{label}={value}" for label, value in labels.items()),
            alert.annotations.get("summary", ""),
            alert.annotations.get("description", "")[:1000],  # as much as the page shows
        ]
        values: dict[str, Any] = {
            "identity": identity(labels, self.settings),
            "fingerprint": alert.fingerprint,
            "severity": severity(labels),
            "claimed_start": alert.starts_at.timestamp(),
            "starts_at": min(alert.starts_at.timestamp(), self.now),  # the sender's clock may be ahead
            "arrived_at": self.now,
            "rule": "\n".join([cluster, labels.get("alertname", ""), namespace]),
            "entity": subject(labels) or "",
            "condition": identity(stable_labels, self.settings) if stable_labels else None,
            "words": " ".join(words).casefold(),
            "labels": json.dumps(labels),
            "annotations": json.dumps(alert.annotations),
            "expression": alert.expression,
        }
        incident, answer = (
            self._find_relabelled(values)
            or self._find_waiting(values)
            or (self.create_incident(cluster), None)
        )
        values |= {"incident": incident, "answer": answer}
        query = f"""INSERT INTO alerts (heard_at, {", ".join(values)})
                    VALUES (steady(){", ?" * len(values)}) RETURNING id"""
        id: int = self.db.execute(query, list(values.values())).fetchone()[0]
        if answer is None:
            self.request_analysis(incident)
        return id

    def _find_relabelled(self, alert: dict[str, Any]) -> tuple[int, int | None] | None:
        """Returns the (incident, answer) of the same alert under other exporter labels, if its fault goes on.

        When an exporter restarts, its alert resolves, and fires with new labels once `for` has passed.
        """
        row = self.db.execute(
            """SELECT alerts.incident, answer, identity FROM alerts LEFT JOIN answers ON answers.id = answer
               WHERE condition = :condition
                   AND iif(ends_at ISNULL, status = 'open',
                       ended ISNULL AND :starts_at - ends_at < 2 * :within)
               ORDER BY alerts.id DESC LIMIT 1""",
            alert | {"within": self.settings.group_within},
        ).fetchone()
        return (row["incident"], row["answer"]) if row and row["identity"] != alert["identity"] else None

    def _find_waiting(self, alert: dict[str, Any]) -> tuple[int, None] | None:
        """Finds an incident in which alerts of the same rule wait, so that a storm takes few analyses."""
        row = self.db.execute(
            """SELECT incident FROM alerts WHERE answer ISNULL AND rule = :rule
                   AND starts_at BETWEEN :starts_at - :within AND :starts_at + :within LIMIT 1""",
            alert | {"within": self.settings.group_within},
        ).fetchone()
        return (row["incident"], None) if row else None

    def _end_all_but(self, listed: set[int], finder: str) -> set[int]:
        """Ends the alerts that a poll or watch no longer lists, and returns their ids."""
        query = "SELECT id, alert FROM copies WHERE ends_at ISNULL AND finder = ?"
        ended = [row for row in self.db.execute(query, (finder,)) if row["alert"] not in listed]
        self.db.executemany(
            "UPDATE copies SET ends_at = ? WHERE id = ?", [(self.now, row[0]) for row in ended]
        )
        return {row["alert"] for row in ended}

    def _update_alert(self, id: int, delivery: Delivery) -> int:
        """Derives the alert's status from its copies, and returns its incident.

        It is resolved when all copies are, unless Alertmanager truncated its group, which may hide firing
        alerts.
        """
        query = "SELECT iif(count(ends_at) = count(*), max(ends_at), NULL) FROM copies WHERE alert = ?"
        values = {"id": id, "end": self.db.execute(query, (id,)).fetchone()[0], "group": delivery.group}
        hides = "iif(:truncated, :group, nullif(truncated_group, :group))"
        return int(
            self.db.execute(
                f"""UPDATE alerts SET ends_at = max(starts_at, :end), heard_at = steady(),
                        truncated_group = {hides}, status = iif(:end ISNULL OR {hides} NOTNULL
                            AND status != 'resolved', 'open', 'resolved')
                    WHERE id = :id RETURNING incident""",
                values | {"truncated": delivery.truncated},
            ).fetchone()[0]
        )
