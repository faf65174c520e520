"""Answers that were asked for without an alert, kept so that each has an address."""

from dataclasses import dataclass

from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.store.codec import pack, unpack
from rca_agent.daemon.store.database import Database
from rca_agent.report.model import Report

_KEPT = 1000


@dataclass(frozen=True)
class Analyses:
    database: Database

    def add(self, report: Report) -> str:
        packed = pack(report)
        with self.database.write() as db:
            id = db.execute("INSERT INTO analyses (report) VALUES (?) RETURNING id", (packed,)).fetchone()[0]
            db.execute("DELETE FROM analyses WHERE id <= ?", (id - _KEPT,))
        return str(id)

    def get(self, id: str) -> Report:
        with self.database.read() as db:
            row = db.execute("SELECT report FROM analyses WHERE id = ?", (id,)).fetchone()
        if row is None:
            raise NotFound(f"there is no such answer: only the newest {_KEPT:,} are kept. Ask again.")
        return unpack(row["report"], Report)
