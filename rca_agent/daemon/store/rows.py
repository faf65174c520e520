"""Reads incidents, their alerts and their reports from the database's rows."""

import json
import re
from dataclasses import replace
from sqlite3 import Connection, Row
from typing import Literal

from connectors.redaction.policy import STRICT, Policy
from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.incident import Alert, Incident, IncidentState, StoredAlert, utc
from rca_agent.daemon.store.codec import unpack
from rca_agent.report.details import Details
from rca_agent.report.model import Chart, Period, Report
from rca_agent.report.redaction import redact_details

_ALERTS_IN_LISTS = 20
_ALERTS = """SELECT alerts.*, verdict, cause, confidence, basis
             FROM alerts LEFT JOIN answers ON answers.id = answer WHERE alerts.incident = :id"""


def incident_number(id: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", id):
        raise NotFound(f"there is no incident {id[:40]!r}: ids are numbers. List the incidents to see them.")
    return int(id)


def incident_row(db: Connection, id: str) -> Row:
    """For the id of a merged incident, returns the incident that now holds its alert."""
    row: Row | None = db.execute(
        """SELECT * FROM listed WHERE id = coalesce((SELECT incident FROM alerts
               WHERE id = (SELECT follows FROM incidents WHERE id = :id)), :id)""",
        {"id": incident_number(id)},
    ).fetchone()
    if row is None:
        raise NotFound(f"there is no incident {id}. List the incidents to see those that are kept.")
    return row


def read_incident(
    db: Connection, row: Row, whole: bool, answer: int | None = None, policy: Policy = STRICT
) -> Incident:
    """Reads the incident with the given `answer`, or by default its newest."""
    answer = answer or row["answer"]
    alerts = db.execute(
        f"""{_ALERTS} ORDER BY alerts.id IS NOT (SELECT alert FROM answers WHERE id = :answer),
                answer IS NOT :answer, severity, starts_at, alerts.id LIMIT :limit""",
        {"id": row["id"], "answer": answer, "limit": -1 if whole else _ALERTS_IN_LISTS},
    )
    query = "SELECT count(*), max(ends_at) FROM alerts WHERE incident = ?"
    count, ended_at = db.execute(query, (row["id"],)).fetchone()
    return Incident(
        id=str(row["id"]),
        status=row["status"],
        opened_at=utc(row["opened_at"]),
        alerts=[_alert(alert) for alert in alerts],
        report=with_details(db, "answer", answer, read_report(db, answer, whole), policy) if answer else None,
        revision=row["revision"],
        error=row["error"],
        confirmed_cause=row["confirmed_cause"],
        confirmed_kind=row["confirmed_kind"],
        confirmed_by=row["confirmed_by"],
        alert_count=count,
        closed_at=None if row["closed_at"] is None else utc(row["closed_at"]),
        ended_at=utc(ended_at) if row["status"] == "resolved" else None,
    )


def read_incident_state(db: Connection, incident: int, most: int) -> IncidentState | None:
    """Reads an incident for analysis, with at most `most` alerts of its latest episode.

    Those are the alerts that fire, or fired last, and the ones that overlap them. The most severe comes
    first. The others follow by the age of their answer, so that in a storm each is analysed in turn.
    """
    row = db.execute("SELECT * FROM listed WHERE id = ? AND status != 'merged'", (incident,)).fetchone()
    if row is None:
        return None
    query = """SELECT starts_at FROM alerts WHERE incident = ?
               ORDER BY status != 'open', ends_at DESC, starts_at LIMIT 1"""
    values = {"id": incident, "since": db.execute(query, (incident,)).fetchone()[0], "most": most}
    current = f"{_ALERTS} AND (answer ISNULL OR status = 'open' OR coalesce(ends_at >= :since, 1))"
    order = "severity, starts_at, alerts.id"
    lead = db.execute(f"{current} ORDER BY status != 'open', {order} LIMIT 1", values).fetchone()
    others = db.execute(
        f"{current} AND alerts.id != :lead ORDER BY status != 'open', answer, {order} LIMIT :most - 1",
        values | {"lead": lead["id"]},
    )
    return IncidentState(
        incident=incident,
        status=row["status"],
        members=[_member(one) for one in (lead, *others)],
        report=read_report(db, row["answer"], whole=True) if row["answer"] else None,
        basis=row["basis"] or "none",
        ruled_out=json.loads(row["ruled_out"]),
    )


def with_details(
    db: Connection, owner: Literal["answer", "analysis"], id: int, report: Report, policy: Policy = STRICT
) -> Report:
    """Adds the stored details that concern the report's suspects. They may be from an earlier revision."""
    row = db.execute(f"SELECT * FROM details WHERE {owner} = ? AND findings NOTNULL", (id,)).fetchone()
    if row is None:
        return report
    details = redact_details(unpack(row["findings"], Details), policy)
    asked = details.suspects
    if report.top_cause:
        first, *others = (cause.entity for cause in report.causes)
        suspects = {first: asked.get(first, "")} | {name: asked[name] for name in others if name in asked}
    else:
        suspects = {entity: series for entity, series in asked.items() if series == report.target}
    periods = unpack(row["periods"], list[Period])
    return replace(report, details=details.about(suspects), detail_periods=periods)


def _member(row: Row) -> StoredAlert:
    is_firm = row["cause"] is not None and row["basis"] != "provisional"
    return StoredAlert(row["id"], _alert(row), row["arrived_at"], row["answer"] is not None, is_firm)


def _alert(row: Row) -> Alert:
    return Alert(
        fingerprint=row["fingerprint"],
        status="firing" if row["ends_at"] is None else "resolved",
        labels=json.loads(row["labels"]),
        starts_at=utc(row["starts_at"]),
        ends_at=None if row["ends_at"] is None else utc(row["ends_at"]),
        annotations=json.loads(row["annotations"]),
        expression=row["expression"],
        verdict=row["verdict"],
        cause=row["cause"],
        confidence=row["confidence"],
    )


def read_report(db: Connection, answer: int, whole: bool) -> Report:
    query = f"SELECT report{', charts' if whole else ''} FROM reports WHERE answer = ?"
    row = db.execute(query, (answer,)).fetchone()
    report = unpack(row["report"], Report)
    if not whole:
        return report
    times, charts = unpack(row["charts"], tuple[list[float], dict[str, Chart]])
    return replace(report, times=times, charts=charts)
