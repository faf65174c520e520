"""Stores the details of answers, and the requests to read them."""

import json
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

from rca_agent.daemon.store import work
from rca_agent.daemon.store.codec import pack, unpack
from rca_agent.daemon.store.database import Database
from rca_agent.daemon.store.rows import read_report, with_details
from rca_agent.daemon.store.search import words_of_details
from rca_agent.report.details import Details
from rca_agent.report.model import Report
from rca_agent.report.periods import kept_periods

_ONSET_TOLERANCE = 60  # seconds by which two estimates of the same onset may differ


@dataclass(frozen=True)
class DetailRequest:
    """An answer whose details are to be read. It belongs to an incident, or to a user's `analysis`."""

    id: int
    incident: int | None
    analysis: int | None
    question: str | None  # the target, as the user wrote it
    report: Report
    ruled_out: list[str]  # the series that the look-back has ruled out as evidence
    answered_at: float


def request_details(db: Connection, owner: Literal["answer", "analysis"], id: int, now: float) -> None:
    """Answers that have no details yet are served first, and within those, the answers to alerts."""
    row = db.execute(
        f"""INSERT INTO details ({owner}, answered_at) VALUES (:id, :now)
            ON CONFLICT ({owner}) DO UPDATE SET answered_at = :now
            RETURNING id, 2 * (findings NOTNULL) + (analysis NOTNULL)""",
        {"id": id, "now": now},
    ).fetchone()
    work.request(db, "details", row[0], rank=row[1])


def carry_over(db: Connection, old: int | None, new: int, now: float) -> None:
    """Lets a new revision show the old one's details until they are renewed, unless the fault is new."""
    db.execute(
        f"""UPDATE OR IGNORE details SET answer = :new WHERE answer = :old AND NOT EXISTS (
                SELECT 1 FROM answers AS old, answers AS new WHERE old.id = :old AND new.id = :new
                    AND new.cause = old.cause AND new.onset > old.onset + {_ONSET_TOLERANCE})""",
        {"old": old, "new": new},
    )
    request_details(db, "answer", new, now)


@dataclass(frozen=True)
class DetailStore:
    database: Database

    def read_request(self, id: int) -> DetailRequest | None:
        """Returns None if the answer has been replaced or deleted."""
        with self.database.read() as db:
            row = db.execute(
                """SELECT details.answer, analysis, answered_at, incidents.id AS incident, question, report,
                       coalesce(incidents.ruled_out, analyses.ruled_out) AS ruled_out
                   FROM details LEFT JOIN analyses ON analyses.id = analysis
                       LEFT JOIN answers ON answers.id = details.answer
                       LEFT JOIN incidents ON incidents.id = incident AND incidents.answer = answers.id
                   WHERE details.id = ? AND coalesce(analysis, incidents.id) NOTNULL""",
                (id,),
            ).fetchone()
            if row is None:
                return None
            policy = self.database.policy
            if answer := row["answer"]:
                report = with_details(db, "answer", answer, read_report(db, answer, whole=True), policy)
            else:
                report = with_details(db, "analysis", row["analysis"], unpack(row["report"], Report), policy)
        ruled_out = json.loads(row["ruled_out"])
        return DetailRequest(
            id, row["incident"], row["analysis"], row["question"], report, ruled_out, row["answered_at"]
        )

    def save(self, request: DetailRequest, details: Details) -> None:
        values = (
            pack(details),
            pack(kept_periods(request.report, details)),
            words_of_details(details),
            request.id,
        )
        with self.database.write() as db:
            db.execute("UPDATE details SET findings = ?, periods = ?, words = ? WHERE id = ?", values)
            if request.incident:
                work.request(db, "notify", request.incident)

    def revise_incident(self, request: DetailRequest) -> None:
        """Queues a new analysis. If `ruled_out` has changed, the current answers are marked as invalid."""
        assert request.incident
        with self.database.write() as db:
            query = "UPDATE incidents SET ruled_out = ?1 WHERE id = ?2 AND ruled_out != ?1"
            if db.execute(query, (json.dumps(request.ruled_out), request.incident)).rowcount:
                db.execute(
                    """UPDATE answers SET basis = 'provisional'
                       WHERE id IN (SELECT answer FROM incidents WHERE id = ?1
                           UNION SELECT answer FROM alerts WHERE incident = ?1 AND status = 'open')""",
                    (request.incident,),
                )
            work.request(db, "answer", request.incident, rank=work.REVISION)

    def revise_analysis(self, request: DetailRequest, report: Report) -> None:
        values = pack(report), json.dumps(request.ruled_out), request.analysis
        with self.database.write() as db:
            db.execute("UPDATE analyses SET report = ?, ruled_out = ? WHERE id = ?", values)
            work.request(db, "details", request.id)
