"""The analyses that are still to do, and their results. Being rows, they outlive a crash."""

from collections.abc import Iterable
from dataclasses import replace
from sqlite3 import Connection

from rca_agent.daemon.incident import Incident
from rca_agent.daemon.store.codec import pack
from rca_agent.daemon.store.database import Database
from rca_agent.daemon.store.rows import incident_row
from rca_agent.report.model import Report


def waiting(db: Connection) -> int:
    """How many incidents wait for their first answer."""
    query = "SELECT count(*) FROM incidents WHERE due_at IS NOT NULL AND (revision > 0) = 0"
    return int(db.execute(query).fetchone()[0])


def next_due(database: Database, now: float) -> str | None:
    """First answers go before revisions, and within each the most severe, then the longest due."""
    with database.read() as db:
        for revised in (0, 1):
            query = """SELECT id FROM incidents WHERE (revision > 0) = ? AND due_at <= ?
                       ORDER BY severity, due_at LIMIT 1"""
            if row := db.execute(query, (revised, now)).fetchone():
                return str(row["id"])
    return None


def add_report(database: Database, incident: str, report: Report, ties: Iterable[str], now: float) -> None:
    cause = report.top_cause.entity if report.top_cause else None
    onset = report.onset.timestamp() if cause and report.onset else None
    blobs = pack(replace(report, times=[], charts={})), pack((report.times, report.charts))
    with database.write() as db:
        db.execute(
            """UPDATE incidents SET revision = revision + 1, error = NULL, analysed_at = ?, cause = ?,
               onset = ? WHERE id = ?""",
            (now, cause, onset, incident),
        )
        db.execute(
            "INSERT INTO reports SELECT id, revision, ?, ?, cause, ?, ? FROM incidents WHERE id = ?",
            (report.at.timestamp(), report.verdict, *blobs, incident),
        )
        add_ties(db, int(incident), ties)


def reschedule(database: Database, analysed: Incident, due: float | None, error: str | None) -> None:
    """Alerts may have joined since `analysed` was read, and are owed an analysis; or all may have ended."""
    with database.write() as db:
        db.execute(
            """UPDATE incidents SET error = :error, due_at = CASE
                   WHEN status != 'open' AND :error IS NULL THEN NULL
                   WHEN (SELECT count(*) FROM alerts WHERE incident = :id) > :seen THEN coalesce(:due, due_at)
                   ELSE :due END
               WHERE id = :id""",
            {"id": int(analysed.id), "seen": analysed.alert_count, "due": due, "error": error},
        )


def count_crash(database: Database, incident: str) -> int:
    """How many of its analyses have crashed, this one included."""
    with database.write() as db:
        db.execute("UPDATE incidents SET crashes = crashes + 1 WHERE id = ?", (incident,))
        return int(incident_row(db, incident)["crashes"])


def add_ties(db: Connection, incident: int, ties: Iterable[str]) -> None:
    db.executemany(
        "INSERT OR IGNORE INTO ties SELECT ?, id FROM incidents WHERE id = ? AND status = 'open'",
        ((tie, incident) for tie in ties),
    )
