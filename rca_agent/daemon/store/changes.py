"""Deploys, feature flags and other changes that users and pipelines have reported to the daemon."""

from dataclasses import astuple, dataclass

from connectors.context import Change
from rca_agent.daemon.store.database import Database


@dataclass(frozen=True)
class Changes:
    database: Database

    def add(self, change: Change) -> None:
        """Writes the change to disk, unless it is already there."""
        with self.database.write() as db:
            db.execute("INSERT OR IGNORE INTO changes VALUES (?, ?, ?, ?)", astuple(change))

    def newest(self, limit: int) -> list[Change]:
        with self.database.read() as db:
            return [
                Change(*row)
                for row in db.execute("SELECT * FROM changes ORDER BY time DESC LIMIT ?", (limit,))
            ]

    def between(self, start: float, end: float) -> tuple[Change, ...]:
        with self.database.read() as db:
            rows = db.execute("SELECT * FROM changes WHERE time BETWEEN ? AND ? ORDER BY time", (start, end))
            return tuple(Change(*row) for row in rows)
