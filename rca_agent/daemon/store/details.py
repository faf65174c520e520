"""The details of stored answers."""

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

_SAME_ONSET = 60  # seconds by which two estimates of it differ


@dataclass(frozen=True)
class DetailRequest:
    """An answer that is owed details: an incident's, or that to a person's question."""

    id: int
    incident: int | None
    analysis: int | None
    question: str | None  # the target, as the person wrote it
    report: Report
    usual: list[str]  # the series that its analysis takes as no evidence
    answered_at: float


def request(db: Connection, owner: Literal["answer", "analysis"], id: int, now: float) -> None:
    """Those without details come first, then alerts."""
    row = db.execute(
        f"""INSERT INTO details ({owner}, answered_at) VALUES (:id, :now)
            ON CONFLICT ({owner}) DO UPDATE SET answered_at = :now
            RETURNING id, 2 * (findings NOTNULL) + (analysis NOTNULL)""",
        {"id": id, "now": now},
    ).fetchone()
    work.request(db, "details", row[0], rank=row[1])


def carry_over(db: Connection, old: int | None, new: int, now: float) -> None:
    """A revision shows the details so far until they are renewed, unless its fault has come back since."""
    db.execute(
        f"""UPDATE OR IGNORE details SET answer = :new WHERE answer = :old AND NOT EXISTS (
                SELECT 1 FROM answers AS old, answers AS new WHERE old.id = :old AND new.id = :new
                    AND new.cause = old.cause AND new.onset > old.onset + {_SAME_ONSET})""",
        {"old": old, "new": new},
    )
    request(db, "answer", new, now)


@dataclass(frozen=True)
class DetailStore:
    database: Database

    def read_request(self, id: int) -> DetailRequest | None:
        """None if its answer is no longer shown."""
        with self.database.read() as db:
            row = db.execute(
                """SELECT details.answer, analysis, answered_at, incidents.id AS incident, question, report,
                       coalesce(incidents.usual, analyses.usual) AS usual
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
        usual = json.loads(row["usual"])
        return DetailRequest(
            id, row["incident"], row["analysis"], row["question"], report, usual, row["answered_at"]
        )

    def save(self, owed: DetailRequest, details: Details) -> None:
        values = pack(details), pack(kept_periods(owed.report, details)), words_of_details(details), owed.id
        with self.database.write() as db:
            db.execute("UPDATE details SET findings = ?, periods = ?, words = ? WHERE id = ?", values)
            if owed.incident:
                work.request(db, "notify", owed.incident)

    def revise_incident(self, owed: DetailRequest) -> None:
        """Answers that rest on what the look-back has ruled out count for nothing, even if it is over."""
        assert owed.incident
        with self.database.write() as db:
            query = "UPDATE incidents SET usual = ?1 WHERE id = ?2 AND usual != ?1"
            if db.execute(query, (json.dumps(owed.usual), owed.incident)).rowcount:
                db.execute(
                    """UPDATE answers SET basis = 'provisional'
                       WHERE id IN (SELECT answer FROM incidents WHERE id = ?1
                           UNION SELECT answer FROM alerts WHERE incident = ?1 AND status = 'open')""",
                    (owed.incident,),
                )
            work.request(db, "answer", owed.incident, rank=work.REVISION)

    def revise_analysis(self, owed: DetailRequest, report: Report) -> None:
        values = pack(report), json.dumps(owed.usual), owed.analysis
        with self.database.write() as db:
            db.execute("UPDATE analyses SET report = ?, usual = ? WHERE id = ?", values)
            work.request(db, "details", owed.id)
