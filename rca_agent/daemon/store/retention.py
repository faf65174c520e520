"""Deletes old data, so that the store stays within its limits of age and size."""

from rca_agent.config.daemon import DaemonSettings
from rca_agent.daemon.store.database import Database
from rca_agent.daemon.store.intake import Intake

_BATCH = 50  # rows per transaction, so that a webhook never waits long

_TOO_OLD = (
    "DELETE FROM incidents WHERE id IN (SELECT id FROM incidents WHERE closed_at < :time LIMIT :batch)",
    "DELETE FROM changes WHERE rowid IN (SELECT rowid FROM changes WHERE time < :time LIMIT :batch)",
)
# These run in order until the store is small enough. Open incidents are never deleted.
_TO_MAKE_ROOM = (
    "DELETE FROM inputs WHERE answer IN (SELECT answer FROM inputs ORDER BY answer LIMIT 5)",
    "DELETE FROM analyses WHERE id IN (SELECT id FROM analyses ORDER BY id LIMIT :batch)",
    """DELETE FROM incidents WHERE id IN (SELECT id FROM incidents WHERE closed_at IS NOT NULL
       ORDER BY confirmed_cause IS NOT NULL, id
       LIMIT max(1, min(:batch, (SELECT count(*) / 20 FROM incidents))))""",
    """DELETE FROM answers WHERE id IN (SELECT id FROM answers WHERE id NOT IN (
       SELECT answer FROM alerts WHERE answer NOTNULL UNION SELECT answer FROM incidents WHERE answer NOTNULL)
       ORDER BY id LIMIT :batch)""",
    "DELETE FROM graphs WHERE data_end = (SELECT min(data_end) FROM graphs HAVING count(*) > 1)",
    "DELETE FROM changes WHERE rowid IN (SELECT rowid FROM changes ORDER BY time LIMIT :batch)",
)


def tidy(database: Database, settings: DaemonSettings, now: float) -> None:
    """Expires silent alerts, then deletes by age and by size."""
    with database.write() as db:
        Intake(db, settings.incidents, now).expire()
    for statement in _TOO_OLD:
        while _delete(database, statement, time=now - settings.retention.age):
            pass
    for statement in _TO_MAKE_ROOM:
        while database.used_bytes() > settings.retention.size and _delete(database, statement):
            pass
    database.release_space()


def _delete(database: Database, statement: str, **values: float) -> bool:
    with database.write() as db:
        return db.execute(statement, {"batch": _BATCH, **values}).rowcount > 0
