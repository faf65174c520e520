"""Brings a database of any released format to the current one, so that no other code meets old data.

`MIGRATIONS` maps each format to the script that leads to it from the one before, and a new database goes
through them all. To change the format, append a script. Never edit one that has been released. Formats 3 and
4 were never released; their numbers stay unused, so that such a database is refused rather than misread.
"""

from collections.abc import Mapping
from sqlite3 import Connection

from rca_agent.daemon.store.migrations import conversions, to_format_5
from rca_agent.daemon.store.migrations.released import RELEASED

MIGRATIONS = {1: RELEASED[0], 2: RELEASED[1], 5: to_format_5.SCRIPT}

_ROWS_PER_MOVE = 200


def migrate(db: Connection, version: int, scripts: Mapping[int, str]) -> None:
    """Runs the scripts after format `version`. If it is interrupted, the next call continues from there."""
    for function in conversions.SQL_FUNCTIONS:
        db.create_function(function.__name__, 1, function)
    for number, script in scripts.items():
        if number > version:
            db.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")
    for table, statement in to_format_5.MOVES.items():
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
