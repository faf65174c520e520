"""Brings a database of any released format to the current one, so that no other code meets old data.

Script N of `MIGRATIONS` takes format N to N + 1, and a new database goes through them all. To change the
format, append a script. Never edit one that has been released.
"""

from collections.abc import Sequence
from sqlite3 import Connection

from rca_agent.daemon.store.migrations import conversions, to_format_3
from rca_agent.daemon.store.migrations.released import RELEASED

MIGRATIONS = [*RELEASED, to_format_3.SCRIPT]

_ROWS_PER_MOVE = 200


def migrate(db: Connection, version: int, scripts: Sequence[str]) -> None:
    """Runs the scripts after format `version`. If it is interrupted, the next call continues from there."""
    for function in conversions.SQL_FUNCTIONS:
        db.create_function(function.__name__, 1, function)
    for number, script in enumerate(scripts[version:], start=version + 1):
        db.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")
    for table, statement in to_format_3.MOVES.items():
        if db.execute("SELECT 1 FROM sqlite_schema WHERE name = ?", (table,)).fetchall():
            _move(db, table, statement)


def _move(db: Connection, table: str, statement: str) -> None:
    batch = f"FROM {table} ORDER BY rowid LIMIT {_ROWS_PER_MOVE}"
    while db.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchall():
        db.executescript(
            f"""BEGIN; WITH moving AS (SELECT rowid AS id, * {batch}) {statement};
            DELETE FROM {table} WHERE rowid IN (SELECT rowid {batch}); COMMIT;"""
        )
    db.execute(f"DROP TABLE {table}")
