"""Messages on disk, from when they are due until long after, so that none is lost or told twice."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rca_agent.daemon.errors import Overloaded
from rca_agent.daemon.notifications.events import Event, Stance, event_between

_KEEP_SECONDS = 90 * 86_400
_SCHEMA = """
CREATE TABLE IF NOT EXISTS notification_outbox (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    incident TEXT NOT NULL,
    cause TEXT,
    body BLOB,  -- dropped once the message is no longer pending
    state TEXT NOT NULL DEFAULT 'pending',  -- pending, sent or failed
    queued_at REAL NOT NULL,
    due_at REAL NOT NULL,
    holds_channel INTEGER NOT NULL DEFAULT 0,  -- the receiver asked for silence until due_at
    attempts INTEGER NOT NULL DEFAULT 0,
    tried_at REAL,
    error TEXT
);
CREATE INDEX IF NOT EXISTS notification_by_incident ON notification_outbox (channel, incident, id);
CREATE INDEX IF NOT EXISTS notification_by_state ON notification_outbox (channel, state, due_at);
CREATE INDEX IF NOT EXISTS notification_by_attempt ON notification_outbox (channel, tried_at);
CREATE INDEX IF NOT EXISTS notification_by_age ON notification_outbox (queued_at);
CREATE TABLE IF NOT EXISTS notification_stances (  -- what a message said beside the cause
    message INTEGER PRIMARY KEY,
    likely INTEGER NOT NULL,
    standing TEXT NOT NULL
);
"""


@dataclass(frozen=True)
class Message:
    id: int
    incident: str
    body: bytes
    queued_at: float
    attempts: int
    due_at: float


@dataclass(frozen=True)
class ChannelStatus:
    channel: str
    pending: int
    failed: int  # given up on
    last_success: float | None  # Unix seconds
    last_error: str | None  # of the latest attempt


class Outbox:
    def __init__(self, database: Path) -> None:
        self._database = database
        with self._connection() as db:
            db.executescript(_SCHEMA)

    def add(
        self,
        channel: str,
        incident: str,
        stance: Stance,
        compose: Callable[[Event, str | None, int], bytes],
        now: float,
    ) -> None:
        """Queues `compose(event, previous cause, previous message)`, if the stance is news."""
        with self._connection() as db:
            db.execute("BEGIN IMMEDIATE")
            last = db.execute(
                """SELECT id, cause, coalesce(likely, 0), coalesce(standing, 'open')
                   FROM notification_outbox LEFT JOIN notification_stances ON message = id
                   WHERE channel = ? AND incident = ? ORDER BY id DESC""",
                (channel, incident),
            ).fetchone()
            told = Stance(*last[1:]) if last else None
            if (event := event_between(told, stance)) is None:
                return
            body = compose(event, told.cause if told else None, last[0] if last else 0)
            id = db.execute(
                """INSERT INTO notification_outbox (channel, incident, cause, body, queued_at, due_at)
                   VALUES (?, ?, ?, ?, ?, ?)""",
                (channel, incident, stance.cause, body, now, now),
            ).lastrowid
            db.execute(
                "REPLACE INTO notification_stances VALUES (?, ?, ?)", (id, stance.likely, stance.standing)
            )
            db.execute("DELETE FROM notification_outbox WHERE queued_at < ?", (now - _KEEP_SECONDS,))
            db.execute(
                "DELETE FROM notification_stances WHERE message < (SELECT min(id) FROM notification_outbox)"
            )

    def next(self, channel: str) -> Message | None:
        """The message due first. Those of one incident keep their order, so the last word is the newest."""
        with self._connection() as db:
            row = db.execute(
                """SELECT id, incident, body, queued_at, attempts, max(due_at, (
                       SELECT coalesce(max(due_at), 0) FROM notification_outbox
                       WHERE channel = :channel AND state = 'pending' AND holds_channel))
                   FROM notification_outbox AS message
                   WHERE channel = :channel AND state = 'pending' AND NOT EXISTS (
                       SELECT 1 FROM notification_outbox INDEXED BY notification_by_incident
                       WHERE channel = :channel AND incident = message.incident AND id < message.id
                           AND state = 'pending')
                   ORDER BY due_at, id LIMIT 1""",
                {"channel": channel},
            ).fetchone()
        return Message(*row) if row else None

    def finish(self, message: Message, error: str | None, now: float) -> None:
        """It was sent, or with an `error` given up on."""
        with self._connection() as db:
            db.execute(
                "UPDATE notification_outbox SET state = ?, body = NULL, tried_at = ?, error = ? WHERE id = ?",
                ("failed" if error else "sent", now, error, message.id),
            )

    def postpone(self, message: Message, error: str, now: float, due_at: float, holds_channel: bool) -> None:
        with self._connection() as db:
            db.execute(
                """UPDATE notification_outbox
                   SET attempts = attempts + 1, tried_at = ?, error = ?, due_at = ?, holds_channel = ?
                   WHERE id = ?""",
                (now, error, due_at, holds_channel, message.id),
            )

    def status(self, channel: str) -> ChannelStatus:
        with self._connection() as db:
            row = db.execute(
                """WITH mine AS (SELECT state, tried_at, error FROM notification_outbox WHERE channel = ?)
                   SELECT (SELECT count(*) FROM mine WHERE state = 'pending'),
                          (SELECT count(*) FROM mine WHERE state = 'failed'),
                          (SELECT max(tried_at) FROM mine WHERE state = 'sent'),
                          (SELECT error FROM mine ORDER BY tried_at DESC LIMIT 1)""",
                (channel,),
            ).fetchone()
        return ChannelStatus(channel, *row)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._database, timeout=5, isolation_level=None)) as db, db:
                yield db
        except sqlite3.DatabaseError as error:
            raise Overloaded(
                f"cannot use the messages in {self._database}: {error}. Check the file and its disk."
            ) from error
