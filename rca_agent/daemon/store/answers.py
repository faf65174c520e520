"""Stores answers, and selects the one that an incident shows."""

import json
from dataclasses import replace
from sqlite3 import Connection

from rca_agent.daemon.incident import Finding
from rca_agent.daemon.store import details, work
from rca_agent.daemon.store.codec import pack
from rca_agent.daemon.store.search import words_of
from rca_agent.report.model import blamed


def add(db: Connection, incident: int, finding: Finding) -> int:
    """Stores a finding as the answer of its alerts, and returns the answer's id."""
    report, cause = finding.report, finding.report.top_cause
    values = {
        "incident": incident,
        "alert": next(iter(finding.alerts)),
        "basis": finding.basis,
        "at": report.at.timestamp(),
        "verdict": report.verdict,
        "cause": blamed(report),
        "confidence": cause.confidence if cause else None,
        "kind": cause.evidence[0].kind if cause else None,
        "onset": report.onset.timestamp() if cause and report.onset else None,
        "ended": report.ended.timestamp() if report.ended else None,
        "involved": json.dumps(sorted(finding.involved)),
        "words": words_of(report),
    }
    query = f"INSERT INTO answers ({', '.join(values)}) VALUES (:{', :'.join(values)}) RETURNING id"
    id: int = db.execute(query, values).fetchone()[0]
    blobs = pack(replace(report, times=[], charts={})), pack((report.times, report.charts))
    db.execute("INSERT INTO reports VALUES (?, ?, ?)", (id, *blobs))
    db.executemany(
        "UPDATE alerts SET answer = ?, entity = coalesce(nullif(?, ''), entity) WHERE id = ?",
        [(id, entity, alert) for alert, entity in finding.alerts.items()],
    )
    return id


def show(db: Connection, incident: int, preferred: int | None, now: float) -> None:
    """Selects the incident's answer, and records a revision if that changes it.

    The answers of firing alerts come first. Among them `preferred` wins, which is by default the current
    answer, and then that of the alert that ended last.
    """
    shown = db.execute("SELECT answer FROM incidents WHERE id = ?", (incident,)).fetchone()[0]
    answer = db.execute(
        """SELECT answer FROM alerts WHERE incident = ? AND answer NOTNULL
           ORDER BY status != 'open', answer IS NOT ?, ends_at DESC, answer DESC LIMIT 1""",
        (incident, preferred or shown),
    ).fetchone()[0]
    work.request(db, "notify", incident)  # even without a revision: new alerts may have other channels
    if answer != shown:
        query = "UPDATE incidents SET answer = ?, revision = revision + 1 WHERE id = ? RETURNING revision"
        number = db.execute(query, (answer, incident)).fetchone()[0]
        db.execute("INSERT INTO revisions VALUES (?, ?, ?)", (incident, number, answer))
        db.execute("DELETE FROM inputs WHERE answer = ?", (shown,))
        details.carry_over(db, shown, answer, now)


def is_shown(db: Connection, answer: int) -> bool:
    query = "SELECT 1 FROM incidents WHERE answer = ?1 AND id = (SELECT incident FROM answers WHERE id = ?1)"
    return db.execute(query, (answer,)).fetchone() is not None


def add_inputs(db: Connection, answer: int, inputs: bytes) -> None:
    db.execute("INSERT INTO inputs SELECT id, ? FROM answers WHERE id = ?", (inputs, answer))
