"""Answers to users' questions, which have no alert. They are stored so that each has a URL."""

from dataclasses import dataclass

from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.store import details
from rca_agent.daemon.store.codec import pack, unpack
from rca_agent.daemon.store.database import Database
from rca_agent.daemon.store.rows import with_details
from rca_agent.report.model import Report

_MAX_STORED = 1000


@dataclass(frozen=True)
class Analyses:
    database: Database

    def add(self, report: Report, question: str | None = None, now: float | None = None) -> str:
        """Returns the answer's id. With `now`, its details are requested too."""
        packed = pack(report)
        with self.database.write() as db:
            query = "INSERT INTO analyses (report, question) VALUES (?, ?) RETURNING id"
            id = db.execute(query, (packed, question)).fetchone()[0]
            if now is not None:
                details.request_details(db, "analysis", id, now)
            db.execute("DELETE FROM analyses WHERE id <= ?", (id - _MAX_STORED,))
        return str(id)

    def get(self, id: str) -> Report:
        with self.database.read() as db:
            row = db.execute("SELECT id, report FROM analyses WHERE id = ?", (id,)).fetchone()
            if row is None:
                raise NotFound(
                    f"there is no such answer: only the newest {_MAX_STORED:,} are kept. Ask again."
                )
            return with_details(
                db, "analysis", row["id"], unpack(row["report"], Report), self.database.policy
            )
