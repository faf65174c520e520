"""The analyses that are still to do, and their results. Being rows, they outlive a crash."""

import json
from collections.abc import Iterable
from dataclasses import replace
from sqlite3 import Connection

import msgspec

from rca_agent.daemon.incident import Inquiry
from rca_agent.daemon.outages import Finding
from rca_agent.daemon.store import details
from rca_agent.daemon.store.codec import pack
from rca_agent.daemon.store.database import Database
from rca_agent.daemon.store.lifecycle import settle_inquiry
from rca_agent.daemon.store.rows import read_inquiry
from rca_agent.daemon.store.search import words_of
from rca_agent.report.model import Report, blamed


def waiting(db: Connection) -> int:
    """How many inquiries wait for their first answer."""
    query = "SELECT count(*) FROM inquiries WHERE due_at IS NOT NULL AND (revision > 0) = 0"
    return int(db.execute(query).fetchone()[0])


def first_answer_is_due(database: Database, now: float) -> bool:
    with database.read() as db:
        query = "SELECT 1 FROM inquiries WHERE (revision > 0) = 0 AND due_at <= ? LIMIT 1"
        return db.execute(query, (now,)).fetchone() is not None


def next_due(database: Database, now: float) -> int | None:
    """First answers go before revisions, and within each the most severe, then the longest due."""
    with database.read() as db:
        for revised in (0, 1):
            query = """SELECT id FROM inquiries WHERE (revision > 0) = ? AND due_at <= ?
                       ORDER BY severity, due_at LIMIT 1"""
            if row := db.execute(query, (revised, now)).fetchone():
                return int(row["id"])
    return None


def peers(database: Database, inquiry: Inquiry, limit: int) -> list[Inquiry]:
    """The others of its incident that name a cause and are still being revised."""
    with database.read() as db:
        rows = db.execute(
            """SELECT id FROM inquiries WHERE incident = ? AND id != ? AND cause NOTNULL AND due_at NOTNULL
               ORDER BY id LIMIT ?""",
            (inquiry.incident, inquiry.id, limit),
        )
        return [read_inquiry(db, row["id"]) for row in rows.fetchall()]


def add_report(db: Connection, inquiry: int, report: Report, finding: Finding, now: float) -> None:
    cause = blamed(report)
    onset = report.onset.timestamp() if cause and report.onset else None
    db.execute(
        """UPDATE inquiries SET revision = revision + 1, analysed_at = ?, verdict = ?, cause = ?, onset = ?,
               finding = ?, words = ? WHERE id = ?""",
        (now, report.verdict, cause, onset, msgspec.json.encode(finding).decode(), words_of(report), inquiry),
    )
    blobs = pack(replace(report, times=[], charts={})), pack((report.times, report.charts))
    db.execute(
        "INSERT INTO reports SELECT id, revision, ?, verdict, cause, ?, ? FROM inquiries WHERE id = ?",
        (report.at.timestamp(), *blobs, inquiry),
    )
    details.request(db, "inquiry", inquiry, now)


def add_inputs(database: Database, inquiry: int, report: Report, inputs: bytes) -> None:
    with database.write() as db:
        db.execute(
            "INSERT OR REPLACE INTO inputs SELECT id, ?, ? FROM inquiries WHERE id = ?",
            (report.at.timestamp(), inputs, inquiry),
        )


def reschedule(
    db: Connection, analysed: Inquiry, due: float | None, settled: bool, error: str | None = None
) -> None:
    """Since `analysed` was read, alerts may have joined or ended, or the look-back may have finished."""
    usual = db.execute("SELECT usual FROM details WHERE inquiry = ?", (analysed.id,)).fetchone()
    if usual and json.loads(usual[0]) != analysed.usual:
        return  # it stays due
    db.execute(
        """UPDATE inquiries SET error = :error, settled = :settled, due_at = CASE
               WHEN status != 'open' AND :settled AND :error IS NULL THEN NULL
               WHEN (SELECT count(*) FROM alerts WHERE inquiry = :id) > :seen THEN coalesce(:due, due_at)
               ELSE :due END
           WHERE id = :id""",
        {"id": analysed.id, "seen": analysed.alert_count, "due": due, "settled": settled, "error": error},
    )


def count_crash(db: Connection, inquiry: int) -> int:
    """How many of its analyses have crashed, this one included."""
    query = "UPDATE inquiries SET crashes = crashes + 1 WHERE id = ? RETURNING crashes"
    return int(db.execute(query, (inquiry,)).fetchone()[0])


def other_subjects(database: Database, inquiry: int) -> list[str]:
    """Whom else the alerts of a storm are about."""
    with database.read() as db:
        query = """SELECT DISTINCT alerts.subject FROM alerts JOIN inquiries ON inquiries.id = inquiry
                   WHERE inquiry = ? AND alerts.subject NOT IN ('', inquiries.subject)"""
        return [row[0] for row in db.execute(query, (inquiry,))]


def ask_apart(db: Connection, inquiry: int, subjects: Iterable[str], now: float) -> None:
    """The alerts on each of these leave the storm for an analysis of their own."""
    for subject in subjects:
        values = {"old": inquiry, "subject": subject, "now": now}
        values["new"] = new = db.execute(
            """INSERT INTO inquiries (incident, cluster, namespace, alertname, subject, severity, started_at,
                   opened_at, heard_at, due_at)
               SELECT incident, cluster, namespace, alertname, :subject, min(alerts.severity), min(starts_at),
                   opened_at, heard_at, :now
               FROM inquiries JOIN alerts ON inquiries.id = inquiry
               WHERE inquiry = :old AND alerts.subject = :subject
               RETURNING id""",
            values,
        ).fetchone()[0]
        db.execute("UPDATE alerts SET inquiry = :new WHERE inquiry = :old AND subject = :subject", values)
        settle_inquiry(db, new, now)
        settle_inquiry(db, inquiry, now)
