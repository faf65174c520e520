"""From an id to its row, and from rows to an incident."""

import json
import re
from dataclasses import replace
from sqlite3 import Connection, Row

from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.incident import Alert, Incident, utc
from rca_agent.daemon.store.codec import unpack
from rca_agent.report.model import Chart, Report

_ALERTS_IN_LISTS = 20


def incident_number(id: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", id):
        raise NotFound(f"there is no incident {id[:40]!r}: ids are numbers. List the incidents to see them.")
    return int(id)


def incident_row(db: Connection, id: str) -> Row:
    row: Row | None = db.execute("SELECT * FROM incidents WHERE id = ?", (incident_number(id),)).fetchone()
    if row is None:
        raise NotFound(f"there is no incident {id}. List the incidents to see those that are kept.")
    return row


def read_incident(db: Connection, row: Row, revision: int, whole: bool) -> Incident:
    alerts = db.execute(
        "SELECT * FROM alerts WHERE incident = ? ORDER BY severity, starts_at, id LIMIT ?",
        (row["id"], -1 if whole else _ALERTS_IN_LISTS),
    )
    return Incident(
        id=str(row["id"]),
        status=row["status"],
        opened_at=utc(row["opened_at"]),
        alerts=[_alert(alert) for alert in alerts],
        report=_report(db, row["id"], revision, whole) if revision else None,
        revision=revision,
        error=row["error"],
        confirmed_cause=row["confirmed_cause"],
        alert_count=db.execute("SELECT count(*) FROM alerts WHERE incident = ?", (row["id"],)).fetchone()[0],
        closed_at=None if row["closed_at"] is None else utc(row["closed_at"]),
    )


def _alert(row: Row) -> Alert:
    return Alert(
        fingerprint=row["fingerprint"],
        status="firing" if row["ends_at"] is None else "resolved",
        labels=json.loads(row["labels"]),
        starts_at=utc(row["starts_at"]),
        ends_at=None if row["ends_at"] is None else utc(row["ends_at"]),
        annotations=json.loads(row["annotations"]),
        expression=row["expression"],
    )


def _report(db: Connection, incident: int, revision: int, whole: bool) -> Report:
    query = f"SELECT report{', charts' if whole else ''} FROM reports WHERE incident = ? AND revision = ?"
    row = db.execute(query, (incident, revision)).fetchone()
    if row is None:
        raise NotFound(
            f"revision {revision} of incident {incident} was deleted to keep within retention.size."
        )
    report = unpack(row["report"], Report)
    if not whole:
        return report
    times, charts = unpack(row["charts"], tuple[list[float], dict[str, Chart]])
    return replace(report, times=times, charts=charts)
